"""SSD's extra feature maps, prediction heads and backbone variants."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
from keras import KerasTensor, ops

from tfdet.backbones.build import BACKBONES, Backbones
from tfdet.backbones.mobilenet import mobilenet_v2, mobilenet_v3
from tfdet.backbones.vgg import atrous_vgg16
from tfdet.layers.blocks import ConvBlock, FeatureMaps
from tfdet.models.predictors import AnchorOutput, SlotOutput
from tfdet.ops import Tensor

# Each extra level is (filters, kernel size, stride, padding).
EXTRAS_300 = ((512, 3, 2, 1), (256, 3, 2, 1), (256, 3, 1, 0), (256, 3, 1, 0))
EXTRAS_512 = ((512, 3, 2, 1), (256, 3, 2, 1), (256, 3, 2, 1), (256, 3, 2, 1), (256, 4, 1, 1))
LITE_WIDTHS = (512, 256, 256, 128)

relu_conv = partial(ConvBlock, activation="relu", normalize=False)
lite_conv = partial(ConvBlock, activation="relu6", epsilon=1e-3)


@keras.saving.register_keras_serializable("tfdet")
class L2Normalize(keras.layers.Layer):
    """Scales each cell's features to unit length, then by a learnt factor for each channel."""

    def build(self, input_shape: Sequence[Any]) -> None:
        initial = keras.initializers.Constant(20.0)
        self.scale = self.add_weight(input_shape[-1:], initial, autocast=False, name="scale")

    def call(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")  # the squares overflow float16
        squared_length = ops.sum(ops.square(x), axis=-1, keepdims=True)
        return x * ops.rsqrt(ops.maximum(squared_length, 1e-12)) * self.scale

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


def ssd_maps(base: Sequence[KerasTensor], extras: Sequence[Sequence[int]]) -> list[KerasTensor]:
    maps = [L2Normalize(name="l2_norm")(base[0]), base[1]]
    for level, (width, kernel_size, stride, padding) in enumerate(extras, start=2):
        x = relu_conv(width // 2, name=f"extra{level}_reduce")(maps[-1])
        maps.append(relu_conv(width, kernel_size, stride, padding=padding, name=f"extra{level}")(x))
    return maps


def lite_maps(base: Sequence[KerasTensor]) -> list[KerasTensor]:
    maps = list(base)
    for level, width in enumerate(LITE_WIDTHS, start=2):
        x = lite_conv(width // 2, name=f"extra{level}_reduce")(maps[-1])
        x = lite_conv(width // 2, 3, 2, depthwise=True, name=f"extra{level}_depthwise")(x)
        maps.append(lite_conv(width, name=f"extra{level}")(x))
    return maps


def predictions(
    x: KerasTensor, anchors: int, slots: int, separable: bool, level: int
) -> tuple[KerasTensor, KerasTensor]:
    """Return one level's class logits and box deltas, each from a 3x3 convolution."""

    def spatial(name: str) -> KerasTensor:
        if not separable:
            return x
        return lite_conv(x.shape[-1], 3, depthwise=True, name=f"{name}{level}_depthwise")(x)

    size = 1 if separable else 3
    return (
        SlotOutput(anchors, slots, kernel_size=size, name=f"logits{level}")(spatial("logits")),
        AnchorOutput(anchors, 4, kernel_size=size, name=f"deltas{level}")(spatial("deltas")),
    )


def lite_v2(images: KerasTensor) -> FeatureMaps:
    last = ConvBlock(1280, activation="relu6", name="conv_head")(mobilenet_v2(images)[32])
    return _tapped(images, last)


def lite_v3(images: KerasTensor, reduced_tail: bool = False) -> FeatureMaps:
    return _tapped(images, mobilenet_v3(images, reduced_tail)[32])


def _tapped(images: KerasTensor, last: KerasTensor) -> FeatureMaps:
    """Return SSDLite's two maps. The first is the expansion layer of the first stride-32 block."""
    return {16: keras.Model(images, last).get_layer("blocks-5-0-conv_pw").output, 32: last}


SSD_BACKBONES: Backbones = {**BACKBONES, "vgg16": atrous_vgg16}
LITE_BACKBONES: Backbones = {
    **BACKBONES,
    "mobilenetv2": lite_v2,
    "mobilenetv3": lite_v3,
    "mobilenetv3-reduced": partial(lite_v3, reduced_tail=True),
}
