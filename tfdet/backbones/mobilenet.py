"""MobileNetV2 and MobileNetV3-Large, with layers named after timm's."""

import math
from typing import NamedTuple

from keras import KerasTensor, layers

from tfdet.layers.blocks import ConvBlock, FeatureMaps, imagenet_normalize


class Stage(NamedTuple):
    filters: int
    stride: int
    expansions: tuple[int, ...]
    """The inner width of each block."""
    activation: str = "relu6"
    kernel_size: int = 3
    excite: bool = False


V2_STAGES = (
    Stage(16, 1, (32,)),
    Stage(24, 2, (96, 144)),
    Stage(32, 2, (144, 192, 192)),
    Stage(64, 2, (192, 384, 384, 384)),
    Stage(96, 1, (384, 576, 576)),
    Stage(160, 2, (576, 960, 960)),
    Stage(320, 1, (960,)),
)
V3_STAGES = (
    Stage(16, 1, (16,), "relu"),
    Stage(24, 2, (64, 72), "relu"),
    Stage(40, 2, (72, 120, 120), "relu", 5, excite=True),
    Stage(80, 2, (240, 200, 184, 184), "hard_swish"),
    Stage(112, 1, (480, 672), "hard_swish", excite=True),
    Stage(160, 2, (672, 960, 960), "hard_swish", 5, excite=True),
)
V3_REDUCED_TAIL = V3_STAGES[-1]._replace(filters=80, expansions=(672, 480, 480))


def mobilenet_v2(images: KerasTensor) -> FeatureMaps:
    """Return the stride 2 to 32 maps of MobileNetV2."""
    x = ConvBlock(32, 3, 2, "relu6", name="conv_stem")(imagenet_normalize(images))
    return mobilenet_stages(x, V2_STAGES)


def mobilenet_v3(images: KerasTensor, reduced_tail: bool = False) -> FeatureMaps:
    """Return the stride 2 to 32 maps of MobileNetV3-Large. `reduced_tail` halves the last width."""
    x = ConvBlock(16, 3, 2, "hard_swish", name="conv_stem")(imagenet_normalize(images))
    stages = (*V3_STAGES[:-1], V3_REDUCED_TAIL) if reduced_tail else V3_STAGES
    maps = mobilenet_stages(x, stages)
    last = ConvBlock(6 * stages[-1].filters, 1, 1, "hard_swish", name="blocks-6-0-conv")
    return maps | {32: last(maps[32])}


def mobilenet_stages(x: KerasTensor, stages: tuple[Stage, ...]) -> FeatureMaps:
    maps, total_stride = {}, 2
    for index, stage in enumerate(stages):
        for block, width in enumerate(stage.expansions):
            stride = stage.stride if block == 0 else 1
            x = inverted_residual(x, stage, width, stride, f"blocks-{index}-{block}")
        total_stride *= stage.stride
        maps[total_stride] = x
    return maps


def inverted_residual(
    x: KerasTensor, stage: Stage, width: int, stride: int, name: str
) -> KerasTensor:
    expands = width != x.shape[-1]
    y = ConvBlock(width, 1, 1, stage.activation, name=f"{name}-conv_pw")(x) if expands else x
    y = ConvBlock(
        width, stage.kernel_size, stride, stage.activation, depthwise=True, name=f"{name}-conv_dw"
    )(y)
    if stage.excite:
        y = squeeze_excite(y, f"{name}-se")
    projection = "conv_pwl" if expands else "conv_pw"
    y = ConvBlock(stage.filters, 1, 1, "linear", name=f"{name}-{projection}")(y)
    if stride == 1 and x.shape[-1] == stage.filters:
        return layers.Add(name=f"{name}-add")([y, x])
    return y


def squeeze_excite(x: KerasTensor, name: str) -> KerasTensor:
    width = x.shape[-1]
    squeezed = 8 * math.ceil(width / 4 / 8)
    y = layers.GlobalAveragePooling2D(keepdims=True, name=f"{name}-pool")(x)
    y = ConvBlock(squeezed, activation="relu", normalize=False, name=f"{name}-conv_reduce")(y)
    y = ConvBlock(width, activation="hard_sigmoid", normalize=False, name=f"{name}-conv_expand")(y)
    return layers.Multiply(name=f"{name}-scale")([x, y])
