"""Match anchors or predictions to ground-truth objects.

A matcher returns "owners": for each anchor, the index of its object, `BACKGROUND` or `IGNORED`.
"""

from collections.abc import Callable

from keras import ops

from tfdet.ops import Tensor
from tfdet.ops.boxes import iou

BACKGROUND, IGNORED = -1, -2
"""The values for unmatched anchors: a negative example, and one that the loss leaves out."""
CHUNK = 16


def overlaps(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Return the IoU of every object with every anchor.

    Args:
        boxes: `(batch, objects, 4)` ground truth. Empty boxes, such as padding, have an IoU of 0.
        anchors: `(batch, anchors, 4)` boxes.

    Returns:
        `(batch, objects, anchors)` IoUs.
    """
    return iou(boxes[:, :, None], anchors[:, None])


def match_by_threshold(quality: Tensor, threshold: float) -> Tensor:
    """Match each anchor to the object with the highest IoU, if that reaches `threshold`.

    Args:
        quality: `(batch, objects, anchors)` IoUs, from `overlaps`.
        threshold: The lowest IoU of a match.

    Returns:
        `(batch, anchors)` object indices, with `BACKGROUND` for unmatched anchors.
    """
    return ops.where(ops.max(quality, axis=1) >= threshold, ops.argmax(quality, axis=1), BACKGROUND)


def match_anchors(boxes: Tensor, anchors: Tensor, low: float, high: float) -> Tensor:
    """Match anchors to objects by the rule of Faster R-CNN's RPN.

    An anchor is positive if its highest IoU reaches `high`, or if it is some object's best anchor
    (ties included). A positive anchor is matched to the object that it overlaps most.

    Args:
        boxes: `(batch, objects, 4)` ground truth, padded with empty boxes.
        anchors: `(batch, anchors, 4)` boxes.
        low: Other anchors are `BACKGROUND` below this IoU, and `IGNORED` otherwise.
        high: The IoU from which an anchor is positive.

    Returns:
        `(batch, anchors)` object indices, `BACKGROUND` or `IGNORED`. For example, with thresholds
        of 0.3 and 0.7, IoUs of `[0.8, 0.5, 0.1]` with one object give `[0, IGNORED, BACKGROUND]`.
    """

    def favourites(quality: Tensor, rows: Tensor) -> Tensor:
        bar = ops.maximum(ops.max(quality, axis=2, keepdims=True), 1e-12)
        return ops.where(ops.any(quality >= bar, axis=1), 0, BACKGROUND)

    best, owners, favoured = _scan_objects(boxes, anchors, favourites)
    unmatched = ops.where(best < low, BACKGROUND, IGNORED)
    return ops.where((favoured >= 0) | (best >= high), owners, unmatched)


def match_multibox(boxes: Tensor, anchors: Tensor, threshold: float) -> Tensor:
    """Match anchors to objects by SSD's rule.

    Each object first gets its best anchor. If two objects have the same best anchor, the later one
    gets it, as in torchvision. Every other anchor goes to the object that it overlaps most.

    Args:
        boxes: `(batch, objects, 4)` ground truth, padded with empty boxes.
        anchors: `(batch, anchors, 4)` boxes.
        threshold: The lowest IoU of a match, except for an object's best anchor.

    Returns:
        `(batch, anchors)` object indices, with `BACKGROUND` for unmatched anchors.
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
    """Compare the anchors with `CHUNK` objects at a time, as a full IoU table can take gigabytes.

    Args:
        boxes: `(batch, objects, 4)` ground truth.
        anchors: `(batch, anchors, 4)` boxes.
        mark: Takes a chunk's `(batch, CHUNK, anchors)` IoUs and `(CHUNK,)` object indices, and
            returns `(batch, anchors)` integers.

    Returns:
        Three `(batch, anchors)` tensors: each anchor's highest IoU, the index of the object with
        that IoU, and the maximum of `mark` over all chunks.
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
    """Resolve conflicts by giving each prediction to the object with the strongest claim.

    Args:
        claims: `(batch, objects, ...)` indices of the predictions that each object asks for.
        strengths: `(batch, objects, ...)` priorities. A negative one means no claim, and the later
            object wins a tie.
        predictions: The number of predictions in an image.

    Returns:
        `(batch, predictions)` object indices, with -1 for unclaimed predictions.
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
