"""Darknet-19 and Darknet-53 as classifiers, for pre-training a detector's backbone."""

from pathlib import Path

import keras

from tfdet.backbones.build import build_backbone, image_input
from tfdet.backbones.layers import ConvBlock
from tfdet.files import PathLike

IMAGENET_CLASSES = 1000


def build_darknet19(
    num_classes: int = IMAGENET_CLASSES, weights: PathLike | None = None
) -> keras.Model:
    """Return a model from RGB 0-255 images of any size to class logits.

    Args:
        weights: A Darknet file, of the whole classifier or of its backbone.
    """
    return _classifier("darknet19", num_classes, weights)


def build_darknet53(
    num_classes: int = IMAGENET_CLASSES, weights: PathLike | None = None
) -> keras.Model:
    """As `build_darknet19`, for YOLOv3's backbone."""
    return _classifier("darknet53", num_classes, weights)


def _classifier(name: str, classes: int, weights: PathLike | None) -> keras.Model:
    images = image_input()
    (x,) = keras.tree.flatten(build_backbone(name, [32])(images))
    # darknet19.cfg pools after the last convolution, which is linear: the same, but slower.
    x = keras.layers.GlobalAveragePooling2D(keepdims=True, name="pool")(x)
    x = ConvBlock(classes, activation="linear", normalize=False, dtype="float32", name="logits")(x)
    model = keras.Model(images, keras.layers.Flatten(dtype="float32", name="flat")(x), name=name)
    if weights is not None:
        from tfdet.weights.darknet import load_weights, read_weights

        load_weights(model, read_weights(Path(weights)))
    return model
