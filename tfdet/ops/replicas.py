"""Sums and random numbers over a whole batch that `tf.distribute` splits among replicas."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

from tfdet.ops import Tensor

_weight: ContextVar[Tensor] = ContextVar("weight", default=1.0)


def count() -> int:
    """Return how many replicas run the calling code."""
    return int(getattr(_context(), "num_replicas_in_sync", 1))


def total(x: Tensor) -> Tensor:
    """Return the sum over the replicas of a float32 tensor. Gradients flow back to each."""
    return x if count() == 1 else _context().all_reduce("SUM", weighted(x))


def stacked(x: Tensor) -> Tensor:
    """Return every replica's float32 tensor, along a new first axis."""
    if count() == 1:
        return x[None]
    own = ops.one_hot(_context().replica_id_in_sync_group, count(), dtype="float32")
    return total(ops.reshape(own, (-1,) + (1,) * len(x.shape)) * x)


def divisor(items: Tensor) -> Tensor:
    """Return the divisor that makes the mean of the replicas' sums a mean over all items.

    `items` is this replica's own count, for example of images or of matched anchors.
    """
    return ops.maximum(total(ops.cast(items, "float32")), 1.0) / count()


def uniform(shape: Sequence[Tensor], seeds: keras.random.SeedGenerator | None) -> Tensor:
    """Return this replica's rows of the random numbers that one device would draw for the batch."""
    if count() == 1:
        return keras.random.uniform(shape, dtype="float32", seed=seeds)
    sizes = ops.cast(stacked(ops.cast(shape[0], "float32")), "int32")
    noise = keras.random.uniform((ops.sum(sizes), *shape[1:]), dtype="float32", seed=seeds)
    own = ops.sum(sizes[: _context().replica_id_in_sync_group]) + ops.arange(
        shape[0], dtype="int32"
    )
    return ops.take(noise, own % ops.sum(sizes), axis=0)


def weighted(x: Tensor) -> Tensor:
    """Return `x`, or zero if this replica's batch is a placeholder (see `counting`)."""
    return x * _weight.get()


@contextmanager
def counting(real: Tensor) -> Iterator[None]:
    """Leave this replica out of all totals if `real` is False, as its batch is a placeholder."""
    token = _weight.set(ops.cast(real, "float32"))
    try:
        yield
    finally:
        _weight.reset(token)


def _context() -> Any:
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow as tf

    return tf.distribute.get_replica_context()
