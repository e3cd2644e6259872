"""Batch normalisation that trains with a fused kernel, or synchronised across replicas."""

from typing import Any

import keras
from keras import ops

from tfdet.ops import Tensor, replicas


class BatchNorm(keras.layers.BatchNormalization):
    def call(self, inputs: Tensor, training: bool = False, mask: Any = None) -> Tensor:
        alone = replicas.count() == 1
        # A single value has no variance. That happens on SSDLite's 1x1 map with a batch size of 1.
        if not (training and self.trainable) or (alone and tuple(inputs.shape[:-1]) == (1, 1, 1)):
            return super().call(inputs, training=False, mask=mask)
        fuses = alone and keras.backend.backend() == "tensorflow"
        outputs, mean, variance = (self._fused if fuses else self._synchronised)(inputs)
        # The first batch overwrites the initial statistics, so they are usable after a short run.
        momentum = ops.where(ops.all(self.moving_variance == 1), 0.0, self.momentum)
        for moving, current in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(momentum * moving + (1 - momentum) * current)
        return outputs

    def _fused(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Use TensorFlow's fused kernel, which is 3-5x faster than Keras's separate ops."""
        import tensorflow as tf

        return tf.compat.v1.nn.fused_batch_norm(inputs, self.gamma, self.beta, epsilon=self.epsilon)

    def _synchronised(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the outputs, mean and unbiased variance, computed over all replicas."""
        x, axes = ops.cast(inputs, "float32"), tuple(range(len(inputs.shape) - 1))
        size = ops.cast(ops.size(x) // x.shape[-1], "float32")
        own_mean = ops.mean(x, axes)
        own_squares = ops.sum(ops.square(x - own_mean), axes)
        # Gather each replica's statistics in one exchange and combine them here. Summing raw
        # squares across the replicas would lose precision.
        sizes, means, squares = ops.unstack(
            replicas.stacked(ops.stack([size * ops.ones_like(own_mean), own_mean, own_squares])),
            3,
            1,
        )
        size = ops.sum(sizes, 0)
        mean = ops.sum(sizes * means, 0) / size
        squares = ops.sum(squares + sizes * ops.square(means - mean), 0)
        scale = self.gamma * ops.rsqrt(squares / size + self.epsilon)
        outputs = ops.cast((x - mean) * scale + self.beta, inputs.dtype)
        return outputs, mean, squares / ops.maximum(size - 1, 1.0)


def has_learnt(layer: keras.Layer) -> bool:
    """Return whether the layer's moving variance or bias has changed from its initial value."""
    if isinstance(layer, keras.layers.BatchNormalization):
        return bool(ops.any(layer.moving_variance != 1))
    bias = getattr(layer, "bias", None)
    return bias is not None and bool(ops.any(bias != 0))
