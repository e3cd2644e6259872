"""Batch normalisation that trains with one kernel, or else over all the replicas."""

from typing import Any

import keras
from keras import ops

from tfdet.ops import Tensor, replicas


class BatchNorm(keras.layers.BatchNormalization):
    def call(self, inputs: Tensor, training: bool = False, mask: Any = None) -> Tensor:
        alone = replicas.count() == 1
        # One value has no variance, as on SSDLite's last map with a batch of one image.
        if not (training and self.trainable) or (alone and tuple(inputs.shape[:-1]) == (1, 1, 1)):
            return super().call(inputs, training=False, mask=mask)
        fuses = alone and keras.backend.backend() == "tensorflow"
        outputs, mean, variance = (self._fused if fuses else self._synchronised)(inputs)
        # The first batch replaces the initial values, so that even a short run leaves usable ones.
        momentum = ops.where(ops.all(self.moving_variance == 1), 0.0, self.momentum)
        for moving, current in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(momentum * moving + (1 - momentum) * current)
        return outputs

    def _fused(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Keras's layer takes a dozen passes over its input; this kernel is 3-5x faster."""
        import tensorflow as tf

        return tf.compat.v1.nn.fused_batch_norm(inputs, self.gamma, self.beta, epsilon=self.epsilon)

    def _synchronised(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the outputs, the mean and, as the kernel does, the unbiased variance."""
        x, axes = ops.cast(inputs, "float32"), tuple(range(len(inputs.shape) - 1))
        size = ops.cast(ops.size(x) // x.shape[-1], "float32")
        own_mean = ops.mean(x, axes)
        own_squares = ops.sum(ops.square(x - own_mean), axes)
        # Each replica's figures arrive apart, in one exchange: sums of squares would lose digits.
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
    """Whether this layer's statistics or bias have left the values that they start from."""
    if isinstance(layer, keras.layers.BatchNormalization):
        return bool(ops.any(layer.moving_variance != 1))
    bias = getattr(layer, "bias", None)
    return bias is not None and bool(ops.any(bias != 0))
