"""From `train`'s arguments to the datasets and the model of a run."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.class_names import ANY_OBJECT, is_numbered
from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.data.load import TRAIN_SPLITS, DatasetFiles, as_dataset
from tfdet.engine.workers import Workers
from tfdet.errors import DatasetError, TfdetError
from tfdet.files import PathLike
from tfdet.loading import as_model
from tfdet.models.detector import Detector
from tfdet.models.names import BUILDERS
from tfdet.weights.catalogue import best_published
from tfdet.weights.initial import has_architecture, open_model
from tfdet.word_tree import TreeSource, check_in_tree

HELD_OUT_SHARE = 0.1
MIN_HELD_OUT, MAX_HELD_OUT = 10, 1000
DEFAULT_MODEL = "yolov3-lite"


def choose_data(
    data: Dataset | PathLike,
    split: str | None,
    val_split: str | None,
    val_data: Dataset | PathLike | None,
    images: PathLike | None,
    seed: int,
) -> tuple[Dataset, Dataset | None]:
    """Return the training and validation sets. The test split is used only if it is named."""
    files = None if isinstance(data, Dataset) else DatasetFiles(data, images)
    training = as_dataset(files or data, split, None, TRAIN_SPLITS)
    if not any(len(sample.objects()[1]) for sample in training):
        raise DatasetError("The images to train on have no labelled objects.")
    if val_split == "none":
        return training, None
    if val_data is not None:
        return training, as_dataset(val_data, val_split, images, ("val",))
    if val_split is not None:
        return training, as_dataset(files or data, val_split, None, ())

    if files and "val" in files.splits:
        validation = files.load("val")
        if {sample.path for sample in validation} - {sample.path for sample in training}:
            return training, validation
    if len(training) * HELD_OUT_SHARE < MIN_HELD_OUT:
        note(
            "Too few images to hold some out: training on all of them, and keeping the last model."
        )
        return training, None
    training, validation = training.hold_out(
        min(HELD_OUT_SHARE, MAX_HELD_OUT / len(training)), seed
    )
    note(
        f"Holding out {len(validation)} images for validation; --val-split none trains on them too."
    )
    return training, validation


def choose_model(
    model: Detector | PathLike | None,
    data: Dataset,
    backbone: Any,
    weights: PathLike | None,
    tree: TreeSource | None,
    **settings: Any,
) -> Detector:
    """Return a model for the classes of `data`, with those of `settings` that are not None."""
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
        detector = detector.with_classes(data.class_names)
    # Augmentation antialiases, and detection must see images as training does.
    detector.settings = detector.settings.updated(antialias=True, **settings)
    return detector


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
