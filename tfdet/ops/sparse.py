"""Weighted sums of a table's rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import keras
from keras import ops

from tfdet.common.fallback import attempt
from tfdet.ops import Tensor

_plain = ContextVar("plain", default=False)


@contextmanager
def plain_ops_only() -> Iterator[None]:
    """Avoid the sparse kernel in graphs traced inside this context, as TFLite lacks it."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


def weighted_rows(table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Return `sum(table[indices[:, k]] * weights[:, k])` over the taps `k`."""
    taps = indices.shape[1]
    if _has_sparse_kernel():
        return _sparse_product(table, indices, weights)
    columns = zip(ops.unstack(indices, taps, axis=1), ops.split(weights, taps, axis=1), strict=True)
    return sum(ops.take(table, rows, axis=0) * weight for rows, weight in columns)


def _sparse_product(table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Use a sparse matmul. It is much faster on a CPU, as it never stores the gathered rows."""
    import tensorflow as tf

    outputs, taps = tf.shape(indices)[0], indices.shape[1]
    places = tf.stack([tf.repeat(tf.range(outputs), taps), tf.reshape(indices, [-1])], axis=1)
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=tf.cast(places, tf.int64),
        values=tf.stop_gradient(tf.reshape(weights, [-1])),
        dense_shape=tf.cast([outputs, tf.shape(table)[0]], tf.int64),
    )

    def backward(gradient: Tensor) -> Tensor:
        # The op's own gradient sums in thread order, so training would not be reproducible.
        turned = tf.raw_ops.SparseMatrixTranspose(input=matrix, type=table.dtype)
        return tf.raw_ops.SparseMatrixMatMul(a=turned, b=gradient)

    forward = tf.custom_gradient(lambda b: (tf.raw_ops.SparseMatrixMatMul(a=matrix, b=b), backward))
    return forward(table)


def _has_sparse_kernel() -> bool:
    if keras.backend.backend() != "tensorflow" or _plain.get():
        return False
    import tensorflow as tf

    is_outside_xla = attempt(
        lambda: tf.__internal__.get_enclosing_xla_context() is None,
        "TensorFlow's test for XLA compilation",
        "RoIAlign runs more slowly, without its sparse kernel",
    )
    return bool(is_outside_xla)
