"""Fit anchors to a dataset by k-means on box shapes, with 1 - IoU as the distance."""

from collections.abc import Sequence

import numpy as np

from tfdet.common.errors import DatasetError
from tfdet.common.files import PathLike
from tfdet.data.dataset import Dataset
from tfdet.data.load import TRAIN_SPLITS, as_dataset
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings, parse_size

RESTARTS = 8
MAX_ITERATIONS = 100
MAX_BOXES = 20_000
MIN_BOXES_PER_ANCHOR = 2
MAX_CELLS_A_SIDE = 9


def fit_anchors(
    data: Dataset | PathLike,
    k: int = 9,
    size: int | str | Size = 416,
    *,
    resize: str = "letterbox",
    split: str | None = None,
    images: PathLike | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Fit anchors to a dataset's boxes by k-means, with 1 - IoU as the distance.

    This is the "dimension clusters" method of "YOLO9000: Better, Faster, Stronger" (Redmon and
    Farhadi, 2017).

    Args:
        data: A `Dataset`, or the path of a dataset's folder or annotation file.
        k: The number of anchors.
        size: The network's input size: one side, `(height, width)` or "HEIGHTxWIDTH".
        resize: How images are fitted to that size: "letterbox", "stretch" or "shortest-edge".
        split: The split to read if `data` is a path. By default it is "train" or "trainval", or
            every image if the dataset has no splits.
        images: The image folder, if `data` is a path and its images are stored elsewhere.
        seed: The seed for initialising k-means, and for sampling the boxes of a large dataset.

    Returns:
        A float32 `(k, 2)` array of widths and heights in input pixels, smallest area first.

    Raises:
        DatasetError: If the dataset cannot be read, or `k` is not from 1 to the number of boxes.
        TfdetError: If `size` or `resize` is invalid.

    Example:
        ```python
        anchors = tfdet.fit_anchors("BCCD", k=3, size=416)
        print(anchors.round())
        ```
    """
    return cluster(shapes_in(data, size, resize, split, images), k, seed)


def shapes_in(
    data: Dataset | PathLike,
    size: int | str | Size,
    resize: str,
    split: str | None,
    images: PathLike | None,
) -> np.ndarray:
    data = as_dataset(data, split, images, TRAIN_SPLITS)
    return box_shapes(data, Settings(("any",), parse_size(size), resize, stride=1))


def cluster(shapes: np.ndarray, k: int, seed: int) -> np.ndarray:
    if not 0 < k <= len(shapes):
        raise DatasetError(f"Cannot fit {k} anchors to {len(shapes)} boxes.")
    rng = np.random.default_rng(seed)
    shapes = rng.permutation(shapes)[:MAX_BOXES]
    tries = [_k_means(shapes, k, rng) for _ in range(RESTARTS)]
    best = max(tries, key=lambda anchors: best_ious(shapes, anchors).mean())
    return best[np.argsort(best.prod(axis=1))].astype("float32")


def cluster_by_level(
    shapes: np.ndarray, levels: Sequence[np.ndarray], steps: Sequence[float], seed: int
) -> np.ndarray:
    """Assign each box shape to the finest feature level that covers it, and cluster each level.

    Clustering all shapes together could give small anchors to levels with a large stride. A level
    that is assigned too few shapes keeps its anchors.

    Args:
        levels: The current anchors of each level, finest level first.
        steps: The stride of each level, in pixels.
    """
    reaches = MAX_CELLS_A_SIDE * np.array(steps[:-1])
    homes = np.searchsorted(reaches, np.sqrt(shapes.prod(axis=1)))
    fitted = []
    for level, anchors in enumerate(levels):
        own = shapes[homes == level]
        enough = len(own) >= MIN_BOXES_PER_ANCHOR * len(anchors)
        fitted.append(cluster(own, len(anchors), seed) if enough else anchors)
    return np.concatenate(fitted)


def box_shapes(data: Dataset, settings: Settings) -> np.ndarray:
    """Return the width and height of every object, in pixels of the network's input."""
    boxes = [
        settings.place(sample.size).to_canvas(sample.objects()[0])
        for sample in data
        if sample.located
    ]
    corners = np.concatenate([np.zeros((0, 4)), *boxes])
    return corners[:, 2:] - corners[:, :2]


def best_ious(shapes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Return each shape's IoU with the anchor that fits it best."""
    return np.asarray(_ious(shapes, anchors).max(axis=1))


def _k_means(shapes: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    anchors = shapes[rng.integers(len(shapes), size=1)]
    while len(anchors) < k:  # k-means++
        weights = (1 - best_ious(shapes, anchors)) ** 2 + 1e-12
        anchors = np.vstack([anchors, rng.choice(shapes, p=weights / weights.sum())])
    for _ in range(MAX_ITERATIONS):
        nearest = _ious(shapes, anchors).argmax(axis=1)
        previous = anchors.copy()
        for cluster in np.unique(nearest):
            anchors[cluster] = np.median(shapes[nearest == cluster], axis=0)
        if np.array_equal(anchors, previous):
            break
    return anchors


def _ious(shapes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    overlap = np.minimum(shapes[:, :1], anchors[:, 0]) * np.minimum(shapes[:, 1:], anchors[:, 1])
    return np.asarray(
        overlap / (shapes.prod(axis=1, keepdims=True) + anchors.prod(axis=1) - overlap)
    )
