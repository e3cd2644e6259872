"""Darknet-19 and Darknet-53 as classifiers, for pre-training a detector's backbone."""

import keras

from tfdet.backbones.build import build_backbone, image_input
from tfdet.layers.blocks import ConvBlock

IMAGENET_CLASSES = 1000


def assemble_classifier(name: str, classes: int) -> keras.Model:
    """Return the named backbone with a classification head and random weights."""
    images = image_input()
    (x,) = keras.tree.flatten(build_backbone(name, [32])(images))
    # darknet19.cfg pools after the last convolution. That is linear, so pooling first gives the
    # same result faster.
    x = keras.layers.GlobalAveragePooling2D(keepdims=True, name="pool")(x)
    x = ConvBlock(classes, activation="linear", normalize=False, dtype="float32", name="logits")(x)
    return keras.Model(images, keras.layers.Flatten(dtype="float32", name="flat")(x), name=name)
