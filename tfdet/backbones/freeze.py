"""Which parts of a pretrained backbone stay as they are."""

import keras
import numpy as np

from tfdet.common.fallback import attempt
from tfdet.layers.blocks import ConvBlock, walk

FROZEN_UP_TO_STRIDE = 8


def allowing_unfreezing(backbone: keras.Model) -> keras.Model:
    """Return the backbone, on which `trainable = True` will now reach the frozen layers too.

    On TensorFlow, Keras skips an assignment if the attribute is that very object already. NumPy's
    true is equal to Python's, but is another object.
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
    """Train only the dense kernels beyond `up_to_stride`.

    Small batches give poor statistics, and a frozen normalisation folds away. The first layers
    and the depthwise kernels take most of a CPU's time, and gain next to nothing from training.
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
