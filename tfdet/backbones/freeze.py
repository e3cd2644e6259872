"""Freeze and unfreeze the layers of a pretrained backbone."""

import keras
import numpy as np

from tfdet.common.fallback import attempt
from tfdet.layers.blocks import ConvBlock, walk

FROZEN_UP_TO_STRIDE = 8


def allowing_unfreezing(backbone: keras.Model) -> keras.Model:
    """Return the backbone, prepared so that `trainable = True` also unfreezes its layers.

    On TensorFlow, Keras skips an assignment if the attribute already holds the same object. So a
    partly frozen layer's flag is set to `np.True_`, which equals `True` but is a different object.
    """
    trainable_parts = attempt(
        lambda: [part for part in (backbone, *walk(backbone)) if part._trainable],
        "the flag behind Keras's trainable",
        "you need model.unfreeze() to unfreeze a backbone",
    )
    for part in trainable_parts or ():
        if not all(layer.trainable for layer in walk(part)):
            part._trainable = np.True_
    return backbone


def freeze_for_fine_tuning(backbone: keras.Model, up_to_stride: int = FROZEN_UP_TO_STRIDE) -> None:
    """Freeze all but the non-depthwise convolutions at strides above `up_to_stride`.

    Batch normalisation is frozen because small batches give poor statistics, and because it can
    then be folded into the kernel. The early and depthwise layers take most of the time on a CPU,
    and gain almost nothing from training.
    """
    strides = {id(backbone.input): 1}
    for layer in backbone.layers[1:]:
        stride = max(strides[id(tensor)] for tensor in keras.tree.flatten(layer.input))
        if isinstance(layer, ConvBlock):
            stride *= layer.stride
            layer.trainable = stride > up_to_stride and not layer.depthwise
            if layer.norm:
                layer.norm.trainable = False
        elif isinstance(layer, keras.layers.MaxPooling2D):
            stride *= layer.strides[0]
        strides[id(layer.output)] = stride
