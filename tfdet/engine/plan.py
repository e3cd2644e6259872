"""Turn `train`'s arguments into a complete plan for the run, before any file is written."""

import hashlib
import json
import math
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfdet.common.console import note
from tfdet.common.errors import check_positive
from tfdet.data.dataset import Dataset
from tfdet.data.pipeline import Batches
from tfdet.engine.data_choice import DataChoice
from tfdet.engine.model_choice import ModelChoice
from tfdet.engine.recipes import Recipe, RecipeChoice
from tfdet.engine.refit import choose_anchors
from tfdet.models.detector import Detector
from tfdet.models.predictors import knows_a_class

MOST_DISTORTION = 1.15
"""A change of aspect ratio up to this factor costs no accuracy, as augmentation covers it."""
MOST_DISTORTED_SHARE = 0.1


@dataclass(frozen=True)
class Limits:
    """When a run stops and saves. It stops at the first of its three limits that it reaches.

    Attributes:
        epochs: The most passes over the data.
        minutes: The wall-clock budget from `started`, including the final validation and saving.
        started: A `time.monotonic()` value.
        patience: The most validations in a row without a better AP.
        checkpoint_minutes: The longest time between two checkpoints.
    """

    epochs: int | None
    minutes: float | None
    started: float
    patience: int | None
    checkpoint_minutes: float

    def __post_init__(self) -> None:
        check_positive(epochs=self.epochs, minutes=self.minutes, patience=self.patience)
        check_positive(checkpoint_minutes=self.checkpoint_minutes)


@dataclass(frozen=True)
class Plan:
    model: Detector
    batches: Batches
    validation: Dataset | None
    recipe: Recipe
    limits: Limits
    seed: int
    record: dict[str, Any]
    """The settings in `run.json`, which must be the same for the run to resume."""


def make_plan(
    data: DataChoice,
    model: ModelChoice,
    recipe: RecipeChoice,
    limits: Limits,
    seed: int,
    is_format_1: bool,
) -> Plan:
    """Load the data and the model, and adapt the recipe and the model's settings to the data.

    `is_format_1` is true when resuming a run whose `run.json` has format version 1. The validation
    images, classes, anchors and augmentation are then chosen by that version's rules.
    """
    training, validation = data.load(seed, at_random=is_format_1)
    keras.utils.set_random_seed(seed)
    continues = model.is_built and not is_format_1
    detector = model.open_for(training, keeps_classes=continues)
    chosen = recipe.for_model(detector, is_format_1)
    if chosen.augment.stretch and model.leaves_resize_open:
        _choose_resize(detector, training)
    if not (recipe.anchors == "auto" and continues and knows_a_class(detector)):
        choose_anchors(detector, training, recipe.anchors, chosen, seed)
    batches = training.batches(detector, chosen.batch_size, chosen.augment, seed)
    _fit_settings(detector, training, batches)
    given = {
        "weights": Path(model.weights).name if model.weights else None,
        "precision": model.precision,
        "epochs": limits.epochs,
        "minutes": limits.minutes,
        "patience": limits.patience,
        "seed": seed,
    }
    record = _describe(detector, training, validation, chosen, **given)
    if is_format_1:
        del record["stretch"]  # that format had no such setting
    return Plan(detector, batches, validation, chosen, limits, seed, record)


def _choose_resize(model: Detector, data: Dataset) -> None:
    """Have the model stretch its images if their shapes vary, because MediaPipe will.

    Images of one shape fill a TFLite file's input with no distortion, so they stay letterboxed.
    """
    if model.settings.resize != "letterbox":
        return
    counts = Counter(sample.size for sample in data)
    fitted = np.array([model.settings.place(size).fitted for size in counts])
    factors = fitted.max(axis=0) / fitted
    is_distorted = factors.max(axis=1) > MOST_DISTORTION * factors.min(axis=1)
    if np.average(is_distorted, weights=list(counts.values())) > MOST_DISTORTED_SHARE:
        model.settings = model.settings.updated(resize="stretch")
        note(
            "The images vary in shape, so the model will stretch them over its input, as MediaPipe "
            "does. To keep their proportions, pass --resize letterbox."
        )


def _fit_settings(model: Detector, data: Dataset, batches: Batches) -> None:
    """Store in the model what detection and export need to know about its training images."""
    settings = data.crowding().applied_to(model.settings)
    model.settings = replace(settings, canvas=batches.filled, photo_size=data.photo_size)


def _describe(
    model: Detector, training: Dataset, validation: Dataset | None, recipe: Recipe, **rest: Any
) -> dict[str, Any]:
    """Return every setting that affects what the run learns, after a round trip through JSON."""
    fields = asdict(recipe)
    settings = {
        "model": model.name,
        "parameters": model.count_params(),
        "trained_parameters": sum(math.prod(weight.shape) for weight in model.trainable_weights),
        "classes": model.class_names,
        "size": model.input_size,
        "resize": model.settings.resize,
        "anchors": model.anchors.astype(float).round(1).tolist(),
        "training_data": _fingerprint(training),
        "validation_data": validation and _fingerprint(validation),
        "recipe": fields.pop("name"),
        **fields.pop("augment"),
    }
    text = json.dumps(settings | fields | rest, default=lambda numbers: numbers.tolist())
    return dict(json.loads(text, parse_constant=str))


def _fingerprint(data: Dataset) -> str:
    """Hash the files' names, sizes and labels. Paths are left out, so the dataset can be moved."""
    digest = hashlib.sha256()
    for sample in data:
        length = sample.path.stat().st_size if sample.embedded is None else 0
        names = [data.class_names[label] for label in sample.labels]
        digest.update(json.dumps([sample.path.name, length, names]).encode())
        digest.update(sample.boxes.tobytes() + sample.crowd.tobytes())
    boxes = sum(len(sample.labels) for sample in data)
    return f"{len(data)} images with {boxes} boxes ({digest.hexdigest()[:12]})"
