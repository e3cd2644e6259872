"""From `train`'s arguments to the model of a run."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.class_names import ANY_OBJECT, is_numbered, match_names
from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.engine.workers import Workers
from tfdet.errors import TfdetError
from tfdet.files import PathLike
from tfdet.loading import as_model
from tfdet.models.detector import Detector
from tfdet.models.names import BUILDERS
from tfdet.models.predictors import knows_a_class
from tfdet.weights.catalogue import best_published
from tfdet.weights.initial import has_architecture, open_model
from tfdet.word_tree import TreeSource, check_in_tree

DEFAULT_MODEL = "yolov3-lite"


def choose_model(
    model: Detector | PathLike | None,
    data: Dataset,
    backbone: Any,
    weights: PathLike | None,
    tree: TreeSource | None,
    keeps_classes: bool,
    **settings: Any,
) -> Detector:
    """Return a model for the classes of `data`, with those of `settings` that are not None.

    Args:
        keeps_classes: Whether a trained model keeps the classes that `data` lacks.
    """
    if model is None and weights is not None and has_architecture(Path(weights)):
        model, weights = open_model(Path(weights)), None
    model = DEFAULT_MODEL if model is None else model
    if tree is not None and model != "yolo9000":
        raise TfdetError("--tree goes with --model yolo9000.")
    if isinstance(model, str) and model in BUILDERS:
        weights = weights or best_published(model, backbone) or "imagenet"
        options = settings if tree is None else settings | {"tree": tree}
        detector = BUILDERS[model](
            class_names=data.class_names, backbone=backbone, weights=weights, **options
        )
    elif not isinstance(model, Detector) and not os.path.exists(model):
        raise TfdetError(
            f"Unknown model {str(model)!r}. Give a .keras file, or one of: {', '.join(BUILDERS)}."
        )
    elif backbone is not None or weights is not None:
        raise TfdetError("--backbone and --weights go with a model's name; this model has its own.")
    elif not isinstance(detector := as_model(model), Detector):
        raise TfdetError(f"{model} is an export; train from the .keras file.")
    elif is_numbered(detector.class_names, len(data.class_names)):
        settings["class_names"] = data.class_names
    elif detector.settings.parents:  # a tree has classes above and below those of any dataset
        check_in_tree(data.class_names, detector.class_names)
    elif set(detector.class_names) not in (set(data.class_names), {ANY_OBJECT}):
        keeps_classes = keeps_classes and knows_a_class(detector)
        detector = (
            _for_data(detector, data) if keeps_classes else detector.with_classes(data.class_names)
        )
    # Augmentation antialiases, and detection must see images as training does.
    detector.settings = detector.settings.updated(antialias=True, **settings)
    return detector


def _for_data(model: Detector, data: Dataset) -> Detector:
    """Return the model with the classes that it has, and then any new ones."""
    matches = match_names(data.class_names, model.class_names)
    has_stand_ins = is_numbered(model.class_names, len(model.class_names))
    if has_stand_ins and set(matches) == {None}:
        return model.with_classes(data.class_names)
    if absent := len(model.class_names) - len({*matches} - {None}):
        note(
            f"The model keeps {absent} classes that the data lacks, but will get worse at them. To "
            "drop them, give its file with --weights instead, or call with_classes."
        )
    new = [name for name, match in zip(data.class_names, matches, strict=True) if match is None]
    return model.with_classes([*model.class_names, *new]) if new else model


def is_built(model: Detector | PathLike | None) -> bool:
    """Whether this is a model or its file, rather than the name of one to build."""
    return model is not None and not (isinstance(model, str) and model in BUILDERS)


def on_replicas(detector: Detector, strategy: Any, seed: int) -> Detector:
    """Return a model to train, so that the caller's keeps its own optimizer and loss."""
    with strategy.scope():
        shares_layers = strategy.extended.variable_created_in_scope(detector.weights[0].value)
        model = detector.twin() if shares_layers else detector.copy()
    if (workers := Workers(strategy)).count > 1:  # each may have drawn other random weights
        for weight in model.weights:
            chief = workers.gather(weight.numpy() if workers.is_chief else ())
            weight.assign(chief.reshape(weight.shape))
    weights, rng = set(map(id, model.weights)), np.random.default_rng(seed)
    for generator in (each for each in model.variables if id(each) not in weights):
        generator.assign([rng.integers(2**30), 0])
    return model
