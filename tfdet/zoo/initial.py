"""Build a detector and give it the initial weights that the `weights` argument asks for."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras

from tfdet.backbones.freeze import freeze_for_fine_tuning
from tfdet.common.class_names import is_numbered
from tfdet.common.errors import WeightsError
from tfdet.common.files import PathLike
from tfdet.imaging.read import Size
from tfdet.models.detector import Detector
from tfdet.models.storage import load_keras
from tfdet.models.yolo.anchored import AnchoredYolo
from tfdet.models.yolo.v1 import YoloV1
from tfdet.weights import catalogue
from tfdet.weights.darknet import file as darknet
from tfdet.weights.pytorch import checkpoint
from tfdet.weights.pytorch.torchvision import from_torchvision
from tfdet.zoo.published import convert, converted

Assemble = Callable[[Sequence[str]], Detector]
"""Builds the network for a list of classes, with random weights."""


def build_detector[Kind: Detector](
    kind: type[Kind],
    name: str,
    assemble: Assemble,
    weights: PathLike | None,
    backbone: str | keras.Model,
    class_names: Sequence[str] | None,
    anchors: Any,
    input_size: int | str | Size | None,
    resize: str | None,
    precision: str,
) -> Kind:
    """Build a model with `assemble`, load its weights and apply the options of every builder."""
    if weights in ("coco", "voc"):
        weights = converted(name, str(weights), backbone)
    model = _with_weights(name, assemble, weights, backbone, class_names, kind.published_classes)
    if not isinstance(model, kind):
        raise WeightsError(
            f"{weights} holds the model {model.name}. Use its builder, or leave out --model."
        )
    if anchors is not None:
        model.anchors = anchors
    model.settings = model.settings.updated(input_size=input_size, resize=resize)
    model.precision = precision
    return model


def _with_weights(
    name: str,
    assemble: Assemble,
    weights: PathLike | None,
    backbone: str | keras.Model,
    class_names: Sequence[str] | None,
    published: Sequence[str],
) -> Detector:
    """Return the model with `weights` loaded.

    If `class_names` is None, the model keeps the classes of the weights, or gets the `published`
    classes if the weights have none.
    """
    if weights in (None, "none", "imagenet"):
        model = assemble(published if class_names is None else class_names)
        if weights == "imagenet":
            from tfdet.weights.pytorch.timm import load_imagenet

            load_imagenet(model.backbone, backbone, getattr(model, "head", None))
            freeze_for_fine_tuning(model.backbone)
        return model
    path = Path(str(weights))
    if not path.is_file():
        raise WeightsError(
            f"{path}: no such file. The weights must be coco, voc, imagenet, none or a file."
        )
    if has_architecture(path):
        model = open_model(path)
        if class_names is not None and is_numbered(model.class_names, len(class_names)):
            model.settings = model.settings.updated(class_names=class_names)
    elif entry := catalogue.recognise(name, path):  # the catalogue has the file's anchors
        model = convert(name, entry, path)
    else:
        model = _from_darknet(assemble, path, published if class_names is None else class_names)
    own = model.class_names
    if class_names is None or list(class_names) == own or is_numbered(class_names, len(own)):
        return model
    return model.with_classes(class_names)


def has_architecture(path: Path) -> bool:
    return path.suffix.lower() in (".keras", *checkpoint.SUFFIXES)


def open_model(path: Path) -> Detector:
    """Open a `.keras` file or a torchvision checkpoint."""
    return load_keras(path) if path.suffix.lower() == ".keras" else from_torchvision(path)


def _from_darknet(assemble: Assemble, path: Path, class_names: Sequence[str]) -> Detector:
    model = assemble(class_names)
    if not isinstance(model, YoloV1 | AnchoredYolo):
        raise WeightsError(
            f"{path}: {model.name} takes a .keras file, or a torchvision checkpoint that ends in "
            f"{', '.join(checkpoint.SUFFIXES)}."
        )
    file = darknet.read_weights(path)
    classes = darknet.classes_in(file, model)
    if classes is not None and classes != len(model.class_names):
        model = assemble(darknet.names_for(classes))
    darknet.load_weights(model, file)
    return model
