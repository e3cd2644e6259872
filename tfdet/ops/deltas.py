"""Encode boxes as offsets (deltas) from reference boxes, as SSD and Faster R-CNN predict them."""

import math

from keras import ops

from tfdet.ops import Tensor
from tfdet.ops.boxes import centres, corners, from_centres, sizes

Weights = tuple[float, float]
"""The scale factors for the centre offsets and for the log size ratios."""

PLAIN: Weights = (1.0, 1.0)
MAGNIFIED: Weights = (10.0, 5.0)
MAX_LOG_GROWTH = math.log(1000 / 16)
MIN_SIDE = 1e-3  # keeps the deltas of padding finite


def encode(boxes: Tensor, references: Tensor, weights: Weights) -> Tensor:
    reference_size = ops.maximum(sizes(references), MIN_SIDE)
    shift = (centres(boxes) - centres(references)) / reference_size
    growth = ops.log(ops.maximum(sizes(boxes), MIN_SIDE) / reference_size)
    return ops.concatenate([weights[0] * shift, weights[1] * growth], axis=-1)


def decode(deltas: Tensor, references: Tensor, weights: Weights) -> Tensor:
    shift, growth = corners(deltas)
    size = sizes(references)
    return from_centres(
        centres(references) + shift / weights[0] * size,
        ops.exp(ops.minimum(growth / weights[1], MAX_LOG_GROWTH)) * size,
    )


def smooth_l1(deltas: Tensor, targets: Tensor, beta: float) -> Tensor:
    """Return each box's smooth L1 loss, which is quadratic up to `beta` and linear beyond."""
    error = ops.abs(deltas - targets)
    near = ops.minimum(error, beta)
    return ops.sum(ops.square(near) / (2 * beta) + error - near, axis=-1)
