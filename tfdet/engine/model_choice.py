"""Build or load the model to train, from `train`'s arguments."""

import os
from dataclasses import dataclass
from pathlib import Path

import keras

from tfdet.common.class_names import ANY_OBJECT, is_numbered, match_names
from tfdet.common.console import note
from tfdet.common.errors import TfdetError, check_choice
from tfdet.common.files import PathLike
from tfdet.common.word_tree import TreeSource, check_in_tree
from tfdet.data.dataset import Dataset
from tfdet.detection.detects import Detects
from tfdet.imaging.read import Size
from tfdet.models.detector import Detector
from tfdet.models.predictors import knows_a_class
from tfdet.weights.catalogue import best_published
from tfdet.zoo.builders import BUILDERS
from tfdet.zoo.initial import has_architecture, open_model
from tfdet.zoo.loading import as_model
from tfdet.zoo.names import DEFAULT_MODEL


@dataclass(frozen=True)
class ModelChoice:
    """The keywords of `train` that say which model to train."""

    model: Detects | PathLike | None
    backbone: str | keras.Model | None
    weights: PathLike | None
    tree: TreeSource | None
    size: int | str | Size | None
    resize: str | None
    freeze: str | None
    precision: str | None

    def __post_init__(self) -> None:
        check_choice("--freeze", self.freeze or "none", ("backbone", "none"))

    @property
    def is_built(self) -> bool:
        """Whether the user gave a model or its file, rather than the name of one to build."""
        return self.model is not None and not _is_name(self.model)

    @property
    def leaves_resize_open(self) -> bool:
        """Whether neither the user nor a model's file has chosen the resize rule."""
        from_file = self.weights is not None and has_architecture(Path(self.weights))
        return self.resize is None and not self.is_built and not from_file

    def open_for(self, data: Dataset, keeps_classes: bool) -> Detector:
        """Return the model, with outputs for the classes of `data`.

        Args:
            data: The training set.
            keeps_classes: Whether a trained model keeps its classes that `data` does not have.
        """
        model, weights = self.model, self.weights
        if model is None and weights is not None and has_architecture(Path(weights)):
            model, weights = open_model(Path(weights)), None
        model = DEFAULT_MODEL if model is None else model
        if self.tree is not None and model != "yolo9000":
            raise TfdetError("--tree can be used only with --model yolo9000.")
        if _is_name(model):
            detector = self._build(str(model), weights, data)
        elif not isinstance(model, Detects) and not os.path.exists(model):
            names = ", ".join(BUILDERS)
            raise TfdetError(
                f"Unknown model {str(model)!r}. Give a .keras file, or one of: {names}."
            )
        elif self.backbone is not None or weights is not None:
            raise TfdetError(
                "--backbone and --weights can be used only with a model's name. This model is "
                "already built, so leave them out."
            )
        elif isinstance(opened := as_model(model), Detector):
            detector = _with_classes_for(opened, data, keeps_classes)
        else:
            raise TfdetError(f"{model} is an export, and cannot be trained. Use the .keras file.")
        self._set_up(detector)
        return detector

    def _build(self, name: str, weights: PathLike | None, data: Dataset) -> Detector:
        return BUILDERS[name](
            class_names=data.class_names,
            backbone=self.backbone,
            weights=weights or best_published(name, self.backbone) or "imagenet",
            input_size=self.size,
            resize=self.resize,
            **({} if self.tree is None else {"tree": self.tree}),
        )

    def _set_up(self, model: Detector) -> None:
        # The training pipeline resizes with antialiasing, so inference must do the same.
        model.settings = model.settings.updated(
            antialias=True, input_size=self.size, resize=self.resize
        )
        if self.freeze == "none":
            model.unfreeze()
        elif self.freeze == "backbone":
            model.backbone.trainable = False
        if self.precision is not None:
            model.precision = self.precision


def _is_name(model: object) -> bool:
    return isinstance(model, str) and model in BUILDERS


def _with_classes_for(model: Detector, data: Dataset, keeps_classes: bool) -> Detector:
    if is_numbered(model.class_names, len(data.class_names)):
        model.settings = model.settings.updated(class_names=data.class_names)
    elif model.settings.parents:  # A class hierarchy is kept, and must cover the data's classes.
        check_in_tree(data.class_names, model.class_names)
    elif set(model.class_names) not in (set(data.class_names), {ANY_OBJECT}):
        if keeps_classes and knows_a_class(model):
            return _with_added_classes(model, data)
        return model.with_classes(data.class_names)
    return model


def _with_added_classes(model: Detector, data: Dataset) -> Detector:
    """Return the model with its own classes, followed by any new ones from `data`."""
    matches = match_names(data.class_names, model.class_names)
    has_stand_ins = is_numbered(model.class_names, len(model.class_names))
    if has_stand_ins and set(matches) == {None}:
        return model.with_classes(data.class_names)
    if absent := len(model.class_names) - len({*matches} - {None}):
        note(
            f"The model keeps {absent} classes that are not in the data, and will get worse at "
            "them. To drop them, pass its file as --weights instead, or call with_classes."
        )
    new = [name for name, match in zip(data.class_names, matches, strict=True) if match is None]
    return model.with_classes([*model.class_names, *new]) if new else model
