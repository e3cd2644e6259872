"""Non-maximum suppression (NMS): from one image's candidate boxes to its final detections."""

import keras
from keras import ops

from tfdet.detection.second_classes import second_class_cap
from tfdet.imaging.settings import LOWEST_SCORE, SAME_OBJECT_IOU
from tfdet.ops import Tensor
from tfdet.ops.boxes import iou, sizes

CANDIDATES_PER_DETECTION = 30
MIN_CANDIDATES, MAX_CANDIDATES = 3000, 20_000


def select_detections(
    boxes: Tensor,
    scores: Tensor,
    min_score: Tensor,
    max_iou: Tensor,
    limit: Tensor,
    vote: bool = False,
    within_class: bool = True,
    single_label: bool = False,
    wanted: Tensor = None,
) -> dict[str, Tensor]:
    """Run NMS on one image's candidates. One box may be kept for several classes.

    Args:
        boxes: `(n, 4)`, or `(n, classes, 4)` if each class has its own box. Coordinates must not be
            negative.
        scores: `(n, classes)` class scores.
        min_score: Only scores above this are kept.
        max_iou: A box is suppressed if its IoU with a better box is above this.
        limit: The number of rows in the result.
        vote: Whether to move each kept box to the score-weighted mean of its near-duplicates.
        within_class: Whether a box suppresses only boxes of its own class.
        single_label: Whether to lower an object's other classes to below the default threshold.
        wanted: `(classes,)`, with a 1 for each class to keep and a 0 for the others.

    Returns:
        A dict of `boxes` `(limit, 4)`, `scores` `(limit,)` and `labels` `(limit,)`, best first, and
        two scalars. `count` is the number of real rows, and the rest are zeros with the label -1.
        `cut` is the lowest score kept if NMS reached `limit` with candidates left, and otherwise
        -1.
    """
    classes = scores.shape[1]
    if single_label:
        scores = _demoted(scores, scores < ops.max(scores, axis=1, keepdims=True))
    if wanted is not None:
        scores = scores * wanted
    budget = _smaller(CANDIDATES_PER_DETECTION * limit, MAX_CANDIDATES)
    budget = _larger(budget, _larger(limit, MIN_CANDIDATES))
    # The best (box, class) pairs all belong to the best boxes, so only those pairs need sorting.
    floor = ops.minimum(min_score, LOWEST_SCORE) if vote else min_score
    _, rows = _best_above(floor, ops.max(scores, axis=1), budget)
    scores, pairs = _best_above(floor, ops.reshape(_rows(scores, rows), (-1,)), budget)
    rows, labels = _rows(rows, pairs // classes), pairs % classes
    if len(boxes.shape) == 3:
        boxes, rows = ops.reshape(boxes, (-1, 4)), rows * boxes.shape[1] + labels
    boxes = _rows(boxes, rows)

    apart = set_apart(boxes, labels) if within_class else boxes
    kept, count = nms(apart, scores, min_score, max_iou, limit)
    winners = _rows(boxes, kept)
    if vote:
        near = ops.cast(iou(_rows(apart, kept)[:, None], apart) > SAME_OBJECT_IOU, "float32")
        weights = near * ops.where(scores > floor, scores, 0.0)
        winners = ops.matmul(weights, boxes) / ops.maximum(
            ops.sum(weights, 1, keepdims=True), 1e-20
        )
        winners = ops.minimum(winners, ops.max(boxes, axis=0))  # undo rounding past the edge
    ranks = ops.arange(limit, dtype="int32")
    real = ranks < count
    is_full = (count >= limit) & (ops.shape(scores)[0] > count)
    scores, labels = ops.where(real, _rows(scores, kept), -1.0), _rows(labels, kept)
    cut = ops.where(is_full, ops.min(scores), -1.0)
    if single_label:  # neighbouring cells may each favour another class for one object
        rivals = (iou(winners[:, None], winners) > SAME_OBJECT_IOU) & (labels[:, None] != labels)
        is_second = ops.any(rivals & (ranks < ranks[:, None]), axis=1)
        scores, order = ops.top_k(_demoted(scores, is_second), limit)
        winners, labels, real = _rows(winners, order), _rows(labels, order), scores > min_score
        count = ops.sum(ops.cast(real, "int32"))
    return {
        "boxes": winners * ops.cast(real, "float32")[:, None],
        "scores": ops.where(real, scores, 0.0),
        "labels": ops.where(real, labels, -1),
        "count": count,
        "cut": cut,
    }


def _demoted(scores: Tensor, is_second: Tensor) -> Tensor:
    """Bring the scores of second classes below the default threshold, keeping their order."""
    return ops.where(is_second, ops.minimum(scores, second_class_cap(scores)), scores)


def nms(
    boxes: Tensor, scores: Tensor, min_score: Tensor, max_iou: Tensor, limit: Tensor
) -> tuple[Tensor, Tensor]:
    """Run class-agnostic NMS on `(n, 4)` boxes and `(n,)` scores. Empty boxes are never kept.

    Returns:
        The `(limit,)` indices of the kept boxes, best first and padded with zeros, and their count.
    """
    # TFLite's kernel would fill every remaining row with the first empty box that it keeps.
    scores = ops.where(ops.min(sizes(boxes), axis=1) > 0, scores, -1.0)
    if keras.backend.backend() != "tensorflow":
        return portable_nms(boxes, scores, min_score, max_iou, limit)
    import tensorflow as tf

    # This is the only NMS op that is correct both under XLA and as a TFLite builtin.
    kept, count = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=scores,
        max_output_size=limit,
        iou_threshold=max_iou,
        score_threshold=min_score,
        pad_to_max_output_size=True,
    )
    return kept, count


def portable_nms(
    boxes: Tensor, scores: Tensor, min_score: Tensor, max_iou: Tensor, limit: Tensor
) -> tuple[Tensor, Tensor]:
    def keep_best(slot: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        alive, kept, count = state
        top = ops.argmax(ops.where(alive, scores, -1.0))
        found = ops.any(alive)
        kept = ops.where(found & (ops.arange(limit) == slot), top, kept)
        spared = (iou(boxes, boxes[top]) <= max_iou) & (ops.arange(ops.shape(scores)[0]) != top)
        return alive & spared, kept, count + ops.cast(found, "int32")

    start = scores > min_score, ops.zeros((limit,), "int32"), ops.zeros((), "int32")
    _, kept, count = ops.fori_loop(0, limit, keep_best, start)
    return kept, count


def set_apart(boxes: Tensor, labels: Tensor) -> Tensor:
    """Shift the boxes so that different labels never overlap, which makes one NMS per-class.

    The offsets form a grid, because offsets along one line would grow too large for float32.
    """
    column, row = ops.cast(labels % 32, "float32"), ops.cast(labels // 32, "float32")
    return boxes + ops.stack([column, row, column, row], axis=1) * (ops.max(boxes) + 1)


def best(values: Tensor, most: Tensor) -> tuple[Tensor, Tensor]:
    """Return up to `most` of the largest values along the last axis, and their indices."""
    available = ops.shape(values)[-1]
    return ops.top_k(values, _smaller(available, most))


def _best_above(floor: Tensor, values: Tensor, most: Tensor) -> tuple[Tensor, Tensor]:
    """Return the top values and their indices, as `best` does.

    If `most` is a tensor, the shape is dynamic anyway, so values up to `floor` are dropped first to
    save sorting them.
    """
    if isinstance(most, int):
        return best(values, most)
    import tensorflow as tf  # only TF graphs get here, and TFLite lacks `ops.nonzero`

    places = tf.cast(tf.where(values[1:] > floor), "int32")[:, 0] + 1
    places = tf.concat([[0], places], axis=0)  # never empty, as NMS pads with this index
    values, order = best(_rows(values, places), most)
    return values, _rows(places, order)


def _larger(a: Tensor, b: Tensor) -> Tensor:
    """Return the maximum, as a Python integer if both are, so that shapes stay static."""
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else ops.maximum(a, b)


def _smaller(a: Tensor, b: Tensor) -> Tensor:
    return a + b - _larger(a, b)


def _rows(values: Tensor, indices: Tensor) -> Tensor:
    return ops.take(values, indices, axis=0)
