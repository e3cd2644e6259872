"""The layers that every network is made of."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
from keras import KerasTensor, ops

from tfdet.common.fallback import attempt
from tfdet.imaging.resize import IMAGENET_MEAN
from tfdet.layers.batch_norm import BatchNorm
from tfdet.ops import Tensor, replicas

FeatureMaps = dict[int, KerasTensor]
"""Feature maps by stride."""

MIN_EPSILON = 1e-5
LEAKY_SLOPE = 0.1
IMAGENET_STD = (58.395, 57.12, 57.375)


def mish(x: Tensor) -> Tensor:
    """Return `x * tanh(softplus(x))` from one sigmoid, which cannot overflow."""
    gate = ops.sigmoid(x)
    gate = gate * (2 - gate)
    return x * gate / (2 - gate)


ACTIVATIONS = {
    "linear": lambda x: x,
    "leaky": lambda x: ops.leaky_relu(x, LEAKY_SLOPE),
    "relu": ops.relu,
    "relu6": ops.relu6,
    "hard_swish": ops.hard_silu,
    "hard_sigmoid": ops.hard_sigmoid,
    "mish": mish,
    "swish": ops.silu,
}


@keras.saving.register_keras_serializable("tfdet")
class ConvBlock(keras.layers.Layer):
    """A convolution, then batch normalisation (or a bias), then an activation.

    Padding is symmetric, as in Darknet and PyTorch, and defaults to half the dilated kernel size.
    TensorFlow's "same" padding is asymmetric at stride 2. Unless the batch normalisation is being
    trained, it is folded into the kernel.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int = 1,
        stride: int = 1,
        activation: str = "leaky",
        depthwise: bool = False,
        normalize: bool = True,
        frozen_norm: bool = False,
        epsilon: float = 1e-5,
        padding: int | None = None,
        dilation: int = 1,
        groups: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = kernel_size
        self.stride = stride
        self.activation = activation
        self.depthwise = depthwise
        self.dilation = dilation
        self.groups = groups
        self.span = dilation * (kernel_size - 1) + 1
        self.padding = self.span // 2 if padding is None else padding
        self.norm = None
        if normalize:
            # Keras's default momentum of 0.99 takes hundreds of steps to forget its initial values.
            self.norm = BatchNorm(
                momentum=0.9,
                epsilon=epsilon,
                trainable=self.trainable and not frozen_norm,
                name="norm",
            )
        self.frozen: Callable[[Tensor], Tensor] | None = None
        """If set, it is called in place of the block, with weights that were folded in advance."""

    def build(self, input_shape: Sequence[int]) -> None:
        inputs = 1 if self.depthwise else input_shape[-1] // self.groups
        self.kernel = self._add_kernel((self.kernel_size, self.kernel_size, inputs, self.filters))
        if self.norm:
            self.norm.build(self.compute_output_shape(input_shape))
        else:
            self.bias = self.add_weight((self.filters,), "zeros", autocast=False, name="bias")

    @property
    def is_plain(self) -> bool:
        """Whether this is an ordinary convolution: not depthwise, grouped, dense or local."""
        is_convolution = type(self)._convolve is ConvBlock._convolve
        return is_convolution and not self.depthwise and self.groups == 1

    def _add_kernel(self, shape: Sequence[int]) -> keras.Variable:
        self.fan_in = math.prod(shape[-4:-1])
        # Without batch normalisation, a deep network needs He initialisation to keep its signal.
        gain = 2 if self.activation in ("relu", "leaky") and not self.norm else 1 / 3
        limit = math.sqrt(3 * gain / self.fan_in)
        initializer = keras.initializers.RandomUniform(-limit, limit)
        return self.add_weight(shape, initializer, autocast=False, name="kernel")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if training and self.norm and self.norm.trainable:
            x = self.norm(self._convolve(x, ops.cast(self.kernel, x.dtype)), training=True)
            return ACTIVATIONS[self.activation](x)
        return self.frozen(x) if self.frozen else self.with_weights(*self.folded(), x)

    def with_weights(self, kernel: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](ops.add(self._convolve(x, kernel), bias))

    def folded(self) -> tuple[Tensor, Tensor]:
        """Return the kernel and bias with batch normalisation folded in, in the compute dtype."""
        if self.norm:
            # A variance that is being trained can reach 0, and an imported epsilon can also be 0.
            epsilon = max(self.norm.epsilon, MIN_EPSILON * self.norm.trainable)
            scale = self.norm.gamma * ops.rsqrt(self.norm.moving_variance + epsilon)
            kernel, bias = self.kernel * scale, self.norm.beta - self.norm.moving_mean * scale
        else:
            kernel, bias = self.kernel, self.bias
        return ops.cast(kernel, self.compute_dtype), ops.cast(bias, self.compute_dtype)

    def _convolve(self, x: Tensor, kernel: Tensor) -> Tensor:
        if self.dilation > 1:
            return self._convolve_dilated(x, kernel)
        padding = "same"
        if self.stride > 1 or 2 * self.padding + 1 != self.span:
            x, padding = pad_sides(x, self.padding), "valid"
        if self.depthwise:
            return ops.depthwise_conv(x, ops.swapaxes(kernel, 2, 3), self.stride, padding)
        if self.groups > 1:  # TensorFlow's grouped convolution has no gradient on a CPU
            pairs = zip(*(ops.split(t, self.groups, axis=3) for t in (x, kernel)), strict=True)
            return ops.concatenate([ops.conv(*pair, self.stride, padding) for pair in pairs], 3)
        return ops.conv(x, kernel, self.stride, padding)

    def _convolve_dilated(self, x: Tensor, kernel: Tensor) -> Tensor:
        """Run as a 1x1 convolution on patches, which trains 3x faster than TensorFlow's op."""
        return ops.conv(self._taps(x), ops.reshape(kernel, (1, 1, -1, self.filters)), self.stride)

    def _taps(self, x: Tensor) -> Tensor:
        """Return the input patch under the kernel at each position, stacked as channels."""
        x = pad_sides(x, self.padding)
        taps = [slice(at, at + 1 - self.span or None) for at in range(0, self.span, self.dilation)]
        return ops.concatenate([x[:, rows, columns] for rows in taps for columns in taps], 3)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, *sides, _ = input_shape
        spare = 2 * self.padding - self.span
        return (
            batch,
            *(side and (side + spare) // self.stride + 1 for side in sides),
            self.filters,
        )

    def get_config(self) -> dict[str, Any]:
        return (
            super().get_config()
            | {
                "filters": self.filters,
                "kernel_size": self.kernel_size,
                "stride": self.stride,
                "activation": self.activation,
                "depthwise": self.depthwise,
                "normalize": self.norm is not None,
                "frozen_norm": self.norm is not None and not self.norm.trainable,
                "padding": self.padding,
                "dilation": self.dilation,
                "groups": self.groups,
            }
            | ({"epsilon": self.norm.epsilon} if self.norm else {})
        )


@keras.saving.register_keras_serializable("tfdet")
class DenseBlock(ConvBlock):
    """A fully connected layer: a convolution as large as its input, run as a matrix product."""

    def __init__(self, filters: int, kernel_size: int = 1, **kwargs: Any) -> None:
        defaults: dict[str, Any] = {"activation": "relu", "normalize": False, "padding": 0}
        super().__init__(filters, kernel_size, **defaults | kwargs)

    def _convolve(self, x: Tensor, kernel: Tensor) -> Tensor:
        kernel = ops.reshape(kernel, (-1, self.filters))
        x = ops.matmul(ops.reshape(x, (-1, kernel.shape[0])), kernel)
        # Stay 2D when a bias follows, so that the addition can be fused with the matmul.
        return ops.reshape(x, (-1, 1, 1, self.filters)) if self.norm else x

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        return ops.reshape(super().call(x, training), (-1, 1, 1, self.filters))


@keras.saving.register_keras_serializable("tfdet")
class Upsample(keras.layers.Layer):
    """Double the height and width by repeating pixels."""

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        batch, height, width, channels = ops.shape(x)
        # `resize` is one TFLite op, but has no XLA gradient and needs static sizes in Keras 3.15.
        if not training and None not in x.shape[1:]:
            return ops.image.resize(x, (2 * height, 2 * width), "nearest")
        wide = ops.concatenate([x, x], axis=3)
        return ops.reshape(
            ops.concatenate([wide, wide], 2), (batch, 2 * height, 2 * width, channels)
        )

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, *sides, channels = input_shape
        return (batch, *(side and 2 * side for side in sides), channels)


@keras.saving.register_keras_serializable("tfdet")
class Dropout(keras.layers.Dropout):
    """Dropout whose mask does not depend on how many replicas share the batch.

    Keras's layer would use the same mask on every replica.
    """

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate):
            return x
        sides = zip(self.noise_shape or [None] * len(x.shape), ops.shape(x), strict=True)
        noise = replicas.uniform([side or whole for side, whole in sides], self.seed_generator)
        return x * ops.cast(noise >= self.rate, x.dtype) / (1 - self.rate)


def pad_sides(x: Tensor, amount: int) -> Tensor:
    return ops.pad(x, [(0, 0), (amount, amount), (amount, amount), (0, 0)]) if amount else x


def imagenet_normalize(images: KerasTensor) -> KerasTensor:
    scale = [1 / std for std in IMAGENET_STD]
    offset = [-mean / std for mean, std in zip(IMAGENET_MEAN, IMAGENET_STD, strict=True)]
    return keras.layers.Rescaling(scale, offset, name="normalize")(images)


def conv_blocks(model: keras.Layer) -> list[ConvBlock]:
    return [layer for layer in walk(model) if isinstance(layer, ConvBlock)]


def walk(layer: keras.Layer) -> Iterator[keras.Layer]:
    """Yield all sublayers of `layer` recursively, each before the layers that it feeds."""
    for child in _children(layer):
        yield child
        yield from walk(child)


def _children(layer: keras.Layer) -> list[keras.Layer]:
    children = attempt(
        lambda: layer._flatten_layers(include_self=False, recursive=False),
        "Keras's list of a layer's sublayers",
        "it searches each layer's attributes, which is slower",
    )
    if children is not None:
        return list(children)
    held = layer.layers if isinstance(layer, keras.Model) else list(vars(layer).values())
    return list(dict.fromkeys(x for x in keras.tree.flatten(held) if isinstance(x, keras.Layer)))
