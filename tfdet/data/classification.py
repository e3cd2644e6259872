"""Load classification images, and mix them into a detection dataset for joint training."""

import math
from pathlib import Path

import numpy as np

from tfdet.common.class_names import match_names
from tfdet.common.errors import DatasetError
from tfdet.common.files import PathLike
from tfdet.data.dataset import Dataset
from tfdet.data.formats.folders import list_files
from tfdet.data.formats.records import Findings, UnreadableError, refuse
from tfdet.data.sample import Sample
from tfdet.imaging.read import IMAGE_SUFFIXES, read_header

MOST_PER_BOXED_IMAGE = 4
"""The YOLO9000 paper oversamples COCO until ImageNet is only this many times larger."""


def load_classification(path: PathLike) -> Dataset:
    """Read a classification dataset: a folder with one subfolder of images for each class.

    Use it to train a classifier, or to train YOLO9000 on classes that have no boxes.

    Args:
        path: The folder. The names of its subfolders become the class names, in sorted order.

    Returns:
        A `Dataset` in which each sample has one label and an all-zero box.

    Raises:
        DatasetError: If the folder is missing or its subfolders are not classes, or if an image is
            unreadable or outside the class folders.

    Example:
        ```python
        data = tfdet.load_classification("shapes")
        print(data.class_names, data[0].names)
        ```
    """
    root = Path(path)
    if not root.is_dir():
        raise DatasetError(f"{root}: no such folder.")
    files = [file for file in list_files(root) if file.suffix.lower() in IMAGE_SUFFIXES]
    folders = [file.relative_to(root).parts[:-1] for file in files]
    names = sorted({parts[0] for parts in folders if parts})
    if not names:
        raise DatasetError(f"{root} must hold a folder of images for each class.")
    if "train" in names and any(len(parts) > 1 for parts in folders):
        raise DatasetError(f"{root} holds splits, not classes. Give {root / 'train'} instead.")

    labels = {name: label for label, name in enumerate(names)}
    samples, findings, no = [], Findings(), np.zeros(1, bool)
    for file, parts in zip(files, folders, strict=True):
        with findings.about(file):
            if not parts:
                raise UnreadableError("it is in no class's folder; move it into one")
            label, nowhere = np.array([labels[parts[0]]], "int32"), np.zeros((1, 4), "float32")
            size, _ = read_header(file)
            samples.append(Sample(file, size, nowhere, label, no, no, np.zeros(1), None, names))
    refuse(findings.problems)
    return Dataset(samples, names)


def mix(detection: Dataset, classification: Dataset) -> Dataset:
    """Merge the datasets, matching classes by name and oversampling the detection images."""
    matches = match_names(classification.class_names, detection.class_names)
    new = (
        name for name, old in zip(classification.class_names, matches, strict=True) if old is None
    )
    names = [*detection.class_names, *new]
    repeats = math.ceil(len(classification) / (MOST_PER_BOXED_IMAGE * len(detection)))
    return Dataset(detection.samples * repeats + classification.for_classes(names).samples, names)
