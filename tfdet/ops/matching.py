"""Decide which object each prediction answers for."""

from collections.abc import Callable

from keras import ops

from tfdet.ops import Tensor
from tfdet.ops.boxes import iou

BACKGROUND, IGNORED = -1, -2
"""The owners of a prediction that answers for no object."""
CHUNK = 16


def overlaps(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Return the `(batch, objects, anchors)` IoU. Empty boxes, as padding is, match nothing."""
    return iou(boxes[:, :, None], anchors[:, None])


def match_by_threshold(quality: Tensor, threshold: float) -> Tensor:
    """From `overlaps`, return each anchor's best object, or background if that is too poor."""
    return ops.where(ops.max(quality, axis=1) >= threshold, ops.argmax(quality, axis=1), BACKGROUND)


def match_anchors(boxes: Tensor, anchors: Tensor, low: float, high: float) -> Tensor:
    """Match each anchor from IoU `high`, or if it is some object's best; ignore it from `low`."""

    def favourites(quality: Tensor, rows: Tensor) -> Tensor:
        bar = ops.maximum(ops.max(quality, axis=2, keepdims=True), 1e-12)
        return ops.where(ops.any(quality >= bar, axis=1), 0, BACKGROUND)

    best, owners, favoured = _scan_objects(boxes, anchors, favourites)
    unmatched = ops.where(best < low, BACKGROUND, IGNORED)
    return ops.where((favoured >= 0) | (best >= high), owners, unmatched)


def match_multibox(boxes: Tensor, anchors: Tensor, threshold: float) -> Tensor:
    """Give each object its best anchor, and any other anchor to an object within `threshold`.

    Of two objects with one best anchor, the later gets it, as in torchvision.
    """

    def claims(quality: Tensor, rows: Tensor) -> Tensor:
        present = ops.where(ops.max(quality, axis=2) > 0, 1.0, -1.0)
        winners = settle_claims(ops.argmax(quality, axis=2), present, ops.shape(quality)[2])
        return ops.where(winners >= 0, ops.take(rows, ops.maximum(winners, 0)), BACKGROUND)

    best, owners, forced = _scan_objects(boxes, anchors, claims)
    return ops.where(forced >= 0, forced, ops.where(best >= threshold, owners, BACKGROUND))


def _scan_objects(
    boxes: Tensor, anchors: Tensor, mark: Callable[[Tensor, Tensor], Tensor]
) -> tuple[Tensor, ...]:
    """Return each anchor's best IoU, the object that has it, and the highest mark that it got.

    Objects go a few at a time, as a full table of overlaps can take gigabytes.

    Args:
        mark: From some objects' `overlaps` and their indices to an integer for each anchor.
    """
    objects = ops.shape(boxes)[1]

    def take_in(chunk: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        best, owners, marks = state
        rows = ops.minimum(chunk * CHUNK + ops.arange(CHUNK, dtype="int32"), objects - 1)
        quality = overlaps(ops.take(boxes, rows, axis=1), anchors)
        top = ops.max(quality, axis=1)
        updated = (
            ops.maximum(best, top),
            ops.where(top > best, chunk * CHUNK + ops.argmax(quality, axis=1), owners),
            ops.maximum(marks, mark(quality, rows)),
        )
        # A loop's state must keep its static shape.
        return tuple(
            ops.reshape(new, ops.shape(old)) for new, old in zip(updated, state, strict=True)
        )

    best, owners = (ops.zeros_like(anchors[..., 0], dtype) for dtype in ("float32", "int32"))
    start = best, owners, owners + BACKGROUND
    return tuple(ops.fori_loop(0, (objects + CHUNK - 1) // CHUNK, take_in, start))


def gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Return `values[b, indices[b]]` for `(batch, n, ...)` values and `(batch, ...)` indices."""
    flat = ops.reshape(values, (-1, *values.shape[2:]))
    return ops.take(flat, _flatten_indices(indices, ops.shape(values)[1]), axis=0)


def settle_claims(claims: Tensor, strengths: Tensor, predictions: Tensor) -> Tensor:
    """Give each prediction to the object with the strongest claim on it.

    Args:
        claims: `(batch, objects, ...)` indices of predictions.
        strengths: `(batch, objects, ...)`; a negative strength is no claim.
        predictions: How many there are in an image.

    Returns:
        `(batch, predictions)` indices of objects, and -1 where no object claims.
    """
    batch, objects, *rest = ops.shape(claims)
    slots = _flatten_indices(claims, predictions)

    def best_by_slot(values: Tensor) -> Tensor:
        return ops.segment_max(ops.ravel(values), ops.ravel(slots), batch * predictions)

    wins = (strengths >= 0) & (strengths >= ops.take(best_by_slot(strengths), slots))
    claimants = ops.reshape(ops.arange(objects, dtype="int32"), (-1,) + (1,) * len(rest))
    owners = best_by_slot(ops.where(wins, claimants, -1))
    return ops.reshape(ops.maximum(owners, -1), (batch, predictions))


def _flatten_indices(indices: Tensor, row_length: Tensor) -> Tensor:
    starts = ops.arange(ops.shape(indices)[0], dtype="int32") * row_length
    return indices + ops.reshape(starts, (-1,) + (1,) * (len(indices.shape) - 1))
