"""Box geometry. Boxes are `(..., 4)` as `x0, y0, x1, y1`. Functions of two boxes broadcast."""

import math

from keras import ops

from tfdet.ops import Tensor

EPSILON = 1e-9


def corners(boxes: Tensor) -> list[Tensor]:
    # Split rather than slice, because each slice's gradient would be a full-size tensor.
    return ops.split(boxes, 2, axis=-1)


def centres(boxes: Tensor) -> Tensor:
    low, high = corners(boxes)
    return (low + high) / 2


def sizes(boxes: Tensor) -> Tensor:
    """Return widths and heights."""
    low, high = corners(boxes)
    return high - low


def from_centres(centre: Tensor, size: Tensor) -> Tensor:
    return ops.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def clip(boxes: Tensor, height: Tensor, width: Tensor) -> Tensor:
    limits = ops.cast(ops.stack([width, height, width, height]), "float32")
    return ops.minimum(ops.relu(boxes), limits)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the intersection over union, which is 0 for empty boxes."""
    # One coordinate at a time: broadcasting over a last axis of 2 is several times slower.
    ax0, ay0, ax1, ay1 = ops.unstack(a, 4, axis=-1)
    bx0, by0, bx1, by1 = ops.unstack(b, 4, axis=-1)
    width = ops.relu(ops.minimum(ax1, bx1) - ops.maximum(ax0, bx0))
    height = ops.relu(ops.minimum(ay1, by1) - ops.maximum(ay0, by0))
    overlap = width * height
    return overlap / ((ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - overlap + EPSILON)


def shape_iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU of `(..., 2)` widths and heights, as if the boxes had the same centre."""
    return iou(from_centres(0.0, a), from_centres(0.0, b))


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """Return CIoU: the IoU minus penalties for centre distance and aspect ratio difference."""
    (a_low, a_high), (b_low, b_high) = corners(a), corners(b)
    hull = ops.maximum(a_high, b_high) - ops.minimum(a_low, b_low)
    distance = _squared_length(centres(a) - centres(b)) / (_squared_length(hull) + EPSILON)
    aspect = ops.square((_slope(a) - _slope(b)) * (2 / math.pi))
    overlap = iou(a, b)
    return overlap - distance - aspect * ops.stop_gradient(aspect / (1 - overlap + aspect + 1e-6))


def _squared_length(vectors: Tensor) -> Tensor:
    return ops.sum(ops.square(vectors), axis=-1)


def _slope(boxes: Tensor) -> Tensor:
    width, height = ops.unstack(sizes(boxes), 2, axis=-1)
    return ops.arctan(width / (height + 1e-4))
