"""`make_dataset`: samples from arrays and lists, checked as those from files are."""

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
    """Return a dataset of what is in memory. Each argument but the last has an entry an image.

    Args:
        images: Paths, encoded bytes, PIL images or RGB 0-255 arrays, of any sizes.
        boxes: `(n, 4)`, as `x0, y0, x1, y1` in pixels of the upright image.
        labels: `n` class names, or indices into `class_names`. An index of -1 is padding.
        class_names: By default, the names that are used, in alphabetical order.
    """
    if not len(images) == len(boxes) == len(labels):
        raise DatasetError(
            f"{len(images)} images have {len(boxes)} lists of boxes, and {len(labels)} of labels."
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
