"""Softmax over a class hierarchy. `parents` holds each class's parent, or -1 at the top."""

import math
from collections.abc import Sequence

import numpy as np
from keras import ops

from tfdet.ops import Tensor

NEVER = -1e4
"""A log-probability below any threshold."""


def log_probabilities(logits: Tensor, parents: Sequence[int]) -> Tensor:
    """Return each class's log-probability, as `(..., classes)`.

    It is the sum of the log-softmax among siblings over the class and all its ancestors.
    """
    given_parent, _ = _among_siblings(logits, parents)
    return ops.reshape(ops.transpose(_along_paths(given_parent, parents)), ops.shape(logits))


def descend(logits: Tensor, parents: Sequence[int], threshold: float) -> Tensor:
    """Return the class reached by following the likeliest child from the top of the tree.

    The descent stops when the child's probability is not above `threshold`. The first step, to a
    top-level class, is always taken.
    """
    given_parent, likeliest = _among_siblings(logits, parents)
    on_path = _along_paths(ops.where(likeliest, given_parent, NEVER), parents)
    at_top = np.less(parents, 0)[:, None]
    least = np.where(at_top | (threshold == 0), NEVER / 2, math.log(threshold or 1))
    depths = _along_paths(ops.ones((len(parents), 1), "int32"), parents)
    # Use integers, as Keras's argmax of floats does not convert to TFLite.
    reached = ops.where(on_path > least.astype("float32"), depths, 0)
    return ops.reshape(ops.argmax(reached, axis=0), ops.shape(logits)[:-1])


def _among_siblings(logits: Tensor, parents: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Return the log-softmax among siblings and a mask of its maxima, both `(classes, n)`."""
    rows = ops.transpose(ops.reshape(logits, (-1, len(parents))))
    distinct, groups = np.unique(parents, return_inverse=True)
    groups, count = groups.astype("int32"), len(distinct)
    rows = rows - ops.take(ops.segment_max(ops.stop_gradient(rows), groups, count), groups, axis=0)
    totals = ops.log(ops.segment_sum(ops.exp(rows), groups, count))
    return rows - ops.take(totals, groups, axis=0), rows >= 0


def _along_paths(rows: Tensor, parents: Sequence[int]) -> Tensor:
    """Add each class's ancestors' rows to its own. Each pass doubles the depth covered."""
    root = len(parents)
    above = np.array([*parents, -1], "int32") % (root + 1)
    rows = ops.pad(rows, [(0, 1), (0, 0)])
    while (above != root).any():
        rows, above = rows + ops.take(rows, above, axis=0), above[above]
    return rows[:root]
