"""Assign the predictions of YOLOv2 and YOLOv3 to ground-truth objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from tfdet.models.yolo.decoder import YoloDecoder
from tfdet.ops import Tensor
from tfdet.ops.boxes import centres, iou, shape_iou, sizes
from tfdet.ops.matching import gather_rows, settle_claims

MAX_ANCHOR_RATIO = 4.0
NEAREST_CELLS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], "float32")
MATCHES_PER_OBJECT = 9


class Nearby(NamedTuple):
    """The predictions of every anchor in the four cells nearest to each object's centre.

    Each tensor is `(batch, objects, 4, anchors)`.
    """

    index: Tensor
    responsible: Tensor
    """Whether this is the paper's match: the best-shaped anchor in the cell with the centre."""
    reachable: Tensor
    """Whether a box predicted by this cell can be centred on the object."""


def assign_one(
    decoder: YoloDecoder,
    outputs: Sequence[Tensor],
    boxes: Tensor,
    labels: Tensor,
    predicted: Tensor,
) -> Tensor:
    """Match each object to one prediction, as the papers do.

    The prediction belongs to the cell that contains the object's centre, and to the anchor with the
    most similar shape.

    Args:
        decoder: The model's strides and anchors.
        outputs: The raw `(batch, rows, columns, channels)` output of each scale.
        boxes: `(batch, objects, 4)` ground-truth boxes.
        labels: `(batch, objects)` labels, with -1 for padding.
        predicted: `(batch, predictions, 4)` decoded boxes.

    Returns:
        `(batch, predictions)` object indices, with -1 for unmatched predictions.
    """
    nearby = _nearby(decoder, outputs, boxes)
    return _settle(nearby, ops.where(nearby.responsible, 1.0, -1.0), labels, predicted)


def assign_several(
    decoder: YoloDecoder,
    outputs: Sequence[Tensor],
    boxes: Tensor,
    labels: Tensor,
    predicted: Tensor,
) -> Tensor:
    """Match each object to the paper's prediction and to the best of those nearby.

    The candidates are in cells that can reach the object's centre, and have anchors within a factor
    of `MAX_ANCHOR_RATIO` of its width and height. The `MATCHES_PER_OBJECT` with the highest IoU are
    matched. The arguments and result have the same shapes as in `assign_one`.
    """
    nearby = _nearby(decoder, outputs, boxes)
    ratios = sizes(boxes)[:, :, None, None] / _all_anchors(decoder)
    alike = ops.all((ratios < MAX_ANCHOR_RATIO) & (ratios > 1 / MAX_ANCHOR_RATIO), axis=-1)
    overlap = iou(gather_rows(predicted, nearby.index), boxes[:, :, None, None])
    strengths = ops.where(nearby.reachable & alike, overlap, -1.0)
    batch, objects, cells, anchors = ops.shape(strengths)
    flat = ops.reshape(strengths, (batch, objects, cells * anchors))
    best, _ = ops.top_k(flat, min(MATCHES_PER_OBJECT, cells * anchors))
    strengths = ops.where(strengths >= best[..., -1, None, None], strengths, -1.0)
    # Adding 1 stops a neighbour's extra match from taking an object's responsible prediction.
    return _settle(nearby, ops.where(nearby.responsible, 1 + overlap, strengths), labels, predicted)


def _nearby(decoder: YoloDecoder, outputs: Sequence[Tensor], boxes: Tensor) -> Nearby:
    scales, start = [], 0
    for output, (stride, anchors, reach) in zip(outputs, decoder.scales, strict=True):
        _, rows, columns, _ = ops.shape(output)
        last = ops.cast(ops.stack([columns - 1, rows - 1]), "float32")
        centre = centres(boxes)[:, :, None] / stride
        cells = ops.clip(ops.floor(centre - 0.5) + NEAREST_CELLS, 0.0, last)
        own = ops.all(cells == ops.clip(ops.floor(centre), 0.0, last), axis=-1, keepdims=True)
        near = ops.all(ops.abs(cells + 0.5 - centre) < reach / 2, axis=-1, keepdims=True)
        column, row = ops.split(ops.cast(cells, "int32"), 2, axis=-1)
        index = (
            start
            + (row * columns + column) * len(anchors)
            + ops.arange(len(anchors), dtype="int32")
        )
        scales.append(
            (index, *(ops.tile(mask, (1, 1, 1, len(anchors))) for mask in (own, own | near)))
        )
        start += rows * columns * len(anchors)
    index, own, reachable = (ops.concatenate(parts, axis=-1) for parts in zip(*scales, strict=True))
    priors = _all_anchors(decoder)
    best = ops.argmax(shape_iou(sizes(boxes)[:, :, None, None], priors), axis=-1, keepdims=True)
    return Nearby(index, own & (best == ops.arange(len(priors), dtype="int32")), reachable)


def _settle(nearby: Nearby, strengths: Tensor, labels: Tensor, predicted: Tensor) -> Tensor:
    strengths = ops.where(labels[..., None, None] >= 0, strengths, -1.0)
    return settle_claims(nearby.index, strengths, ops.shape(predicted)[1])


def _all_anchors(decoder: YoloDecoder) -> np.ndarray:
    return np.concatenate(decoder.anchors, dtype="float32")
