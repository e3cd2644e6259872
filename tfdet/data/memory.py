"""`make_dataset`: build a dataset from arrays and lists."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.common.errors import DatasetError
from tfdet.data.dataset import Dataset
from tfdet.data.formats.records import Annotation, Index, Record, UnreadableError
from tfdet.data.load import accept
from tfdet.data.repair import to_samples
from tfdet.imaging.read import ImageSource


def make_dataset(
    images: Sequence[ImageSource],
    boxes: Sequence[Any] | np.ndarray,
    labels: Sequence[Sequence[str | int] | np.ndarray] | np.ndarray,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    """Build a dataset from images, boxes and labels that are in memory.

    The boxes are checked and repaired in the same way as those from annotation files.

    Args:
        images: The images, of any sizes: paths, encoded bytes, PIL images or RGB arrays with values
            from 0 to 255.
        boxes: For each image, an `(n, 4)` array or list of `x0, y0, x1, y1`, in pixels of the
            upright image (after its EXIF orientation is applied).
        labels: For each image, `n` class names or indices into `class_names`. A box with the index
            -1 is padding, and is skipped.
        class_names: The classes, in order. It is required if the labels are indices. By default it
            is the names in `labels`, sorted.

    Returns:
        A `Dataset` with one sample for each image.

    Raises:
        DatasetError: If the lengths differ, an image cannot be read, a label is unknown, or a box
            cannot be repaired.

    Example:
        ```python
        data = tfdet.make_dataset(
            ["a.jpg", "b.png"], boxes=[[[10, 10, 50, 40]], []], labels=[["cat"], []]
        )
        ```
    """
    if not len(images) == len(boxes) == len(labels):
        raise DatasetError(
            f"{len(images)} images have {len(boxes)} lists of boxes, and {len(labels)} of labels. "
            "Give one list of each for every image."
        )
    index, names = Index(), None if class_names is None else list(class_names)
    for at, image in enumerate(images):
        is_file = isinstance(image, str | os.PathLike)
        path = Path(image if is_file else f"image-{at}")  # type: ignore[arg-type]
        with index.about(path):
            annotations = _annotations(boxes[at], labels[at], names)
            index.records.append(
                Record(path, path, path.name, annotations, embedded=None if is_file else image)
            )
    index.add_classes(names or [])
    return Dataset(
        accept(index, to_samples(index.records, index.class_names, index)), index.class_names
    )


def _annotations(boxes: Any, labels: Any, names: list[str] | None) -> list[Annotation]:
    corners, labels = np.asarray(boxes, float), np.asarray(labels).tolist()
    if corners.shape != (len(labels), 4) and (corners.size or labels):
        raise UnreadableError(f"its {len(labels)} labels need boxes of shape ({len(labels)}, 4)")
    annotations = []
    for box, label in zip(corners.tolist(), labels, strict=True):
        if isinstance(label, str) and (names is None or label in names):
            annotations.append(Annotation(label, box))
        elif names and label in range(len(names)):
            annotations.append(Annotation(names[int(label)], box))
        elif label != -1:
            raise UnreadableError(f"the label {label!r} is not in class_names")
    return annotations
