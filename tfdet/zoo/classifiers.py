"""The public builders of Darknet's classifiers, for pre-training a detector's backbone."""

from pathlib import Path

import keras

from tfdet.common.files import PathLike
from tfdet.models.classifier import IMAGENET_CLASSES, assemble_classifier
from tfdet.weights.darknet.file import load_weights, read_weights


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
    model = assemble_classifier(name, classes)
    if weights is not None:
        load_weights(model, read_weights(Path(weights)))
    return model
