"""Decode every image as a thumbnail, to find damaged images and near-duplicates."""

import itertools
from collections.abc import Sequence

import numpy as np

from tfdet.common.console import note
from tfdet.common.errors import ImageError
from tfdet.common.threads import in_threads
from tfdet.data.dataset import Dataset
from tfdet.data.formats.records import Finding, refuse
from tfdet.data.sample import Sample
from tfdet.imaging.read import read_image

SIDE = 16
IMAGES_A_TASK = 32


def read_thumbnails(
    samples: Sequence[Sample],
) -> tuple[dict[Sample, np.ndarray], dict[Sample, Finding]]:
    """Return a grey thumbnail of each image that decodes, and the problem with each other image."""
    thumbnails, damaged = {}, {}
    batches = list(itertools.batched(samples, IMAGES_A_TASK, strict=False))
    results = in_threads(lambda batch: list(map(_thumbnail, batch)), batches)
    for sample, result in zip(samples, itertools.chain.from_iterable(results), strict=True):
        if isinstance(result, Finding):
            damaged[sample] = result
        else:
            thumbnails[sample] = result
    return thumbnails, damaged


def _thumbnail(sample: Sample) -> np.ndarray | Finding:
    try:
        return np.asarray(read_image(sample.source, (SIDE, SIDE)).convert("L"))
    except ImageError as error:
        return Finding(sample.path, str(error).removeprefix(f"{sample.path}: ").rstrip("."))


def decodable(data: Dataset) -> tuple[Dataset, np.ndarray]:
    """Return the decodable images and their thumbnails, and print a note for each other one."""
    thumbnails, damaged = read_thumbnails(data.samples)
    if len(damaged) > len(thumbnails):
        refuse(list(damaged.values()))
    for finding in damaged.values():
        note(f"Skipping {finding}.")
    sound = [sample for sample in data if sample not in damaged]
    return Dataset(sound, data.class_names), np.array([thumbnails[sample] for sample in sound])
