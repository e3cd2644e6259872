"""The layers that only Darknet's networks have."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tfdet.layers.blocks import ConvBlock
from tfdet.ops import Tensor


@keras.saving.register_keras_serializable("tfdet")
class Reorg(keras.layers.Layer):
    """YOLOv2's passthrough layer, which halves the height and width and quadruples the channels.

    This is not `space_to_depth`. Darknet reinterprets its CHW memory with a different shape, and
    the published weights depend on the resulting order.
    """

    def call(self, x: Tensor) -> Tensor:
        batch, height, width, channels = ops.shape(x)
        # Transpose in two steps, because mobile GPUs support at most four axes.
        x = ops.swapaxes(ops.reshape(ops.transpose(x, (0, 3, 1, 2)), (batch, -1, 2)), 1, 2)
        x = ops.swapaxes(ops.reshape(x, (batch, -1, 2, width)), 1, 2)
        x = ops.reshape(x, (batch, 4 * channels, height // 2, width // 2))
        return ops.transpose(x, (0, 2, 3, 1))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, *sides, channels = input_shape
        return (batch, *(side and side // 2 for side in sides), 4 * channels)


@keras.saving.register_keras_serializable("tfdet")
class ChannelGroup(keras.layers.Layer):
    """Splits the channels into `groups` equal parts, and keeps part number `index`."""

    def __init__(self, groups: int, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.groups = groups
        self.index = index

    def call(self, x: Tensor) -> Tensor:
        return ops.split(x, self.groups, axis=3)[self.index]

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (*input_shape[:3], input_shape[3] // self.groups)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"groups": self.groups, "index": self.index}


@keras.saving.register_keras_serializable("tfdet")
class LocalBlock(ConvBlock):
    """A locally connected layer: a convolution with separate weights at each position."""

    def __init__(self, filters: int, kernel_size: int = 1, **kwargs: Any) -> None:
        kwargs["normalize"] = False
        super().__init__(filters, kernel_size, **kwargs)

    def build(self, input_shape: Sequence[int]) -> None:
        _, rows, columns, _ = self.compute_output_shape(input_shape)
        taps = (self.kernel_size, self.kernel_size, input_shape[-1])
        self.kernel = self._add_kernel((rows * columns, *taps, self.filters))
        self.bias = self.add_weight(
            (rows, columns, self.filters), "zeros", autocast=False, name="bias"
        )

    def _convolve(self, x: Tensor, kernel: Tensor) -> Tensor:
        rows, columns, _ = self.bias.shape
        patches = ops.swapaxes(ops.reshape(self._taps(x), (-1, rows * columns, self.fan_in)), 0, 1)
        x = ops.matmul(patches, ops.reshape(kernel, (-1, self.fan_in, self.filters)))
        return ops.reshape(ops.transpose(x, (1, 0, 2)), (-1, rows, columns, self.filters))
