"""The region proposal network and the three published box heads."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import KerasTensor

from tfdet.layers.blocks import ConvBlock, DenseBlock, Dropout
from tfdet.models.predictors import AnchorOutput, SlotOutput
from tfdet.ops.roi import BINS

RATIOS = (0.5, 1.0, 2.0)
"""The anchors' aspect ratios, as height over width."""


def anchor_sizes(scales: Sequence[float]) -> list[list[float]]:
    """Return a `(width, height)` for each ratio and scale, rounded to even pixels."""
    sizes = [(scale / ratio**0.5, scale * ratio**0.5) for ratio in RATIOS for scale in scales]
    return list((2 * np.rint(np.array(sizes) / 2)).tolist())


def build_rpn(maps: Sequence[KerasTensor], anchors: int, depth: int) -> keras.Model:
    """Return a model from feature maps to every level's objectness, then every level's deltas."""
    width = maps[0].shape[-1]
    hidden = [
        ConvBlock(width, 3, 1, "relu", normalize=False, name=f"conv{i}") for i in range(depth)
    ]
    objectness = AnchorOutput(anchors, 1, name="objectness")
    deltas = AnchorOutput(anchors, 4, name="deltas")
    inputs = levels = [keras.Input((None, None, width)) for _ in maps]
    for layer in hidden:
        levels = [layer(x) for x in levels]
    return keras.Model(inputs, [*map(objectness, levels), *map(deltas, levels)], name="rpn")


def build_head(
    body: Callable[[KerasTensor], KerasTensor], channels: int, slots: int
) -> keras.Model:
    """Return a model from pooled regions to their class logits, and box deltas for each slot."""
    pooled = keras.Input((BINS, BINS, channels), name="regions")
    x = body(pooled)
    outputs = [SlotOutput(1, slots, name="logits")(x), SlotOutput(1, slots, 4, name="deltas")(x)]
    return keras.Model(pooled, outputs, name="head")


def dense_body(x: KerasTensor, width: int, dropout: float = 0.0) -> KerasTensor:
    for name in ("fc6", "fc7"):
        x = DenseBlock(width, x.shape[1], name=name)(x)
        if dropout:
            x = Dropout(dropout, name=f"{name}_dropout")(x)
    return x


def convolutional_body(x: KerasTensor, width: int) -> KerasTensor:
    for index in range(4):
        x = ConvBlock(x.shape[-1], 3, 1, "relu", name=f"conv{index}")(x)
    return DenseBlock(width, BINS, name="fc6")(x)
