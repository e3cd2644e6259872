"""From `train`'s arguments to the images that a run learns from, and those it is scored on."""

import numpy as np

from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.data.formats.records import refuse
from tfdet.data.load import TRAIN_SPLITS, DatasetFiles, as_dataset
from tfdet.data.near_duplicates import hold_out_apart
from tfdet.data.thumbnails import read_thumbnails
from tfdet.errors import DatasetError
from tfdet.files import PathLike

HELD_OUT_SHARE = 0.1
MIN_HELD_OUT, MAX_HELD_OUT = 10, 1000


def choose_data(
    data: Dataset | PathLike,
    split: str | None,
    val_split: str | None,
    val_data: Dataset | PathLike | None,
    images: PathLike | None,
    seed: int,
    at_random: bool = False,
) -> tuple[Dataset, Dataset | None]:
    """Return the training and validation sets. The test split is used only if it is named.

    Args:
        at_random: Hold images out with no regard to near-duplicates, as runs of format 1 did.
    """
    files = None if isinstance(data, Dataset) else DatasetFiles(data, images)
    training, thumbnails = decodable(as_dataset(files or data, split, None, TRAIN_SPLITS))
    if not any(len(sample.objects()[1]) for sample in training):
        raise DatasetError("The images to train on have no labelled objects.")
    if val_split == "none":
        return training, None
    if val_data is not None:
        return training, decodable(as_dataset(val_data, val_split, images, ("val",)))[0]
    if val_split is not None:
        return training, decodable(as_dataset(files or data, val_split, None, ()))[0]

    if files and "val" in files.splits:
        validation, _ = decodable(files.load("val"))
        if {sample.path for sample in validation} - {sample.path for sample in training}:
            return training, validation
    if len(training) * HELD_OUT_SHARE < MIN_HELD_OUT:
        note(
            "Too few images to hold some out: training on all of them, and keeping the last model."
        )
        return training, None
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(training))
    if at_random:
        training, validation = training.hold_out(share, seed)
    else:
        training, validation = training.parted(hold_out_apart(thumbnails, share, seed))
    note(
        f"Holding out {len(validation)} images for validation; --val-split none trains on them too."
    )
    return training, validation


def decodable(data: Dataset) -> tuple[Dataset, np.ndarray]:
    """Return the images that can be decoded and their thumbnails, and name the others."""
    thumbnails, damaged = read_thumbnails(data.samples)
    if len(damaged) > len(thumbnails):
        refuse(list(damaged.values()))
    for finding in damaged.values():
        note(f"Skipping {finding}.")
    sound = [sample for sample in data if sample not in damaged]
    return Dataset(sound, data.class_names), np.array([thumbnails[sample] for sample in sound])
