"""The public builders of Darknet's classifiers, for pre-training a detector's backbone."""

from pathlib import Path

import keras

from tfdet.common.files import PathLike
from tfdet.models.classifier import IMAGENET_CLASSES, assemble_classifier
from tfdet.weights.darknet.file import load_weights, read_weights


def build_darknet19(
    num_classes: int = IMAGENET_CLASSES, weights: PathLike | None = None
) -> keras.Model:
    """Build the Darknet-19 classifier, whose convolutions are YOLOv2's backbone.

    Paper: Redmon and Farhadi, "YOLO9000: Better, Faster, Stronger" (2017).

    Args:
        num_classes: The number of classes. The default is ImageNet's 1,000.
        weights: The path of a Darknet file that holds the whole classifier or only its backbone, or
            None for random weights.

    Returns:
        A Keras model that maps RGB images of any size, in the range 0-255, to class logits.

    Raises:
        WeightsError: The file is missing or does not fit the network.

    Example:
        ```python
        classifier = tfdet.build_darknet19(num_classes=3)
        print(classifier.output_shape)
        ```
    """
    return _classifier("darknet19", num_classes, weights)


def build_darknet53(
    num_classes: int = IMAGENET_CLASSES, weights: PathLike | None = None
) -> keras.Model:
    """Build the Darknet-53 classifier, whose convolutions are YOLOv3's backbone.

    Paper: Redmon and Farhadi, "YOLOv3: An Incremental Improvement" (2018).

    Args:
        num_classes: The number of classes. The default is ImageNet's 1,000.
        weights: The path of a Darknet file that holds the whole classifier or only its backbone, or
            None for random weights.

    Returns:
        A Keras model that maps RGB images of any size, in the range 0-255, to class logits.

    Raises:
        WeightsError: The file is missing or does not fit the network.

    Example:
        ```python
        classifier = tfdet.build_darknet53(num_classes=3)
        print(classifier.output_shape)
        ```
    """
    return _classifier("darknet53", num_classes, weights)


def _classifier(name: str, classes: int, weights: PathLike | None) -> keras.Model:
    model = assemble_classifier(name, classes)
    if weights is not None:
        load_weights(model, read_weights(Path(weights)))
    return model
