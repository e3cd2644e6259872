"""Choose the training and validation images from `train`'s arguments."""

from dataclasses import dataclass

import numpy as np

from tfdet.common.console import note
from tfdet.common.errors import DatasetError
from tfdet.common.files import PathLike
from tfdet.data.classification import load_classification, mix
from tfdet.data.dataset import Dataset
from tfdet.data.load import TRAIN_SPLITS, DatasetFiles, as_dataset
from tfdet.data.near_duplicates import hold_out_apart
from tfdet.data.thumbnails import decodable

HELD_OUT_SHARE = 0.1
MIN_HELD_OUT, MAX_HELD_OUT = 10, 1000


@dataclass(frozen=True)
class DataChoice:
    """The keywords of `train` that say which images to train and to validate on."""

    data: Dataset | PathLike
    split: str | None = None
    val_split: str | None = None
    val_data: Dataset | PathLike | None = None
    images: PathLike | None = None
    classification: Dataset | PathLike | None = None

    def load(self, seed: int, at_random: bool = False) -> tuple[Dataset, Dataset | None]:
        """Return the training and validation sets. The test split is used only if it is named.

        Args:
            seed: The seed for holding out validation images, if the data has none.
            at_random: Hold out images without keeping near-duplicates together. This is needed to
                resume a run whose `run.json` has format version 1.
        """
        data = self.data if isinstance(self.data, Dataset) else DatasetFiles(self.data, self.images)
        training, thumbnails = decodable(as_dataset(data, self.split, None, TRAIN_SPLITS))
        if not any(len(sample.objects()[1]) for sample in training):
            raise DatasetError("The images to train on have no labelled objects.")
        validation = None
        if self.val_split != "none" and (validation := self._validation(data, training)) is None:
            training, validation = _hold_out(training, thumbnails, seed, at_random)
        if (unboxed := self.classification) is not None:
            unboxed = unboxed if isinstance(unboxed, Dataset) else load_classification(unboxed)
            training = mix(training, decodable(unboxed)[0])
        return training, validation

    def _validation(self, data: Dataset | DatasetFiles, training: Dataset) -> Dataset | None:
        """Return the validation set that the user named, or else the `val` split, or None.

        A `val` split that has only training images is not used.
        """
        if self.val_data is not None:
            return decodable(as_dataset(self.val_data, self.val_split, self.images, ("val",)))[0]
        if self.val_split is not None:
            return decodable(as_dataset(data, self.val_split, None, ()))[0]
        if isinstance(data, DatasetFiles) and "val" in data.splits:
            validation, _ = decodable(data.load("val"))
            if {sample.path for sample in validation} - {sample.path for sample in training}:
                return validation
        return None


def _hold_out(
    data: Dataset, thumbnails: np.ndarray, seed: int, at_random: bool
) -> tuple[Dataset, Dataset | None]:
    if len(data) * HELD_OUT_SHARE < MIN_HELD_OUT:
        note(
            "There are too few images to hold some out for validation. Training uses all of them, "
            "and keeps the last epoch's model."
        )
        return data, None
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(data))
    if at_random:
        training, validation = data.hold_out(share, seed)
    else:
        labels, wanted = [sample.labels for sample in data], round(share * len(data))
        held = hold_out_apart(thumbnails, labels, wanted, MAX_HELD_OUT, seed)
        if not held.any():  # every class has too few images to spare one
            return data, None
        training, validation = data.split_by_mask(held)
    note(
        f"Holding out {len(validation)} images for validation. To train on them too, pass "
        "--val-split none."
    )
    return training, validation
