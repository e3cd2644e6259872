"""Box geometry in NumPy, for what runs without Keras. Pairs of `(..., 4)` boxes broadcast."""

import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.asarray(sides.clip(0).prod(axis=-1))


def ious(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = shared_areas(a, b)
    return np.asarray(shared / (areas(a) + areas(b) - shared))
