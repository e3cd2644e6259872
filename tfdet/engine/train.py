"""`train`: a whole run, from a folder of labelled images to a saved model."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import keras

from tfdet.console import note
from tfdet.data.check import undecodable
from tfdet.data.classification import load_classification, mix
from tfdet.data.dataset import Dataset
from tfdet.data.formats.records import refuse
from tfdet.engine import setup
from tfdet.engine.anchors import choose_anchors
from tfdet.engine.fit import Limits, fit
from tfdet.engine.recipes import Recipe, choose_recipe
from tfdet.errors import TfdetError, check_choice
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.models.detector import Detector
from tfdet.word_tree import TreeSource

DEFAULT_EPOCHS = 50


def train(
    model: Detector | PathLike | None,
    data: Dataset | PathLike,
    out: PathLike,
    *,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    size: int | str | Size | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    freeze: str | None = None,
    recipe: str | Recipe = "tuned",
    flip: str | None = None,
    multi_scale: bool | None = None,
    anchors: str = "auto",
    split: str | None = None,
    val_split: str | None = None,
    val_data: Dataset | PathLike | None = None,
    images: PathLike | None = None,
    classification: Dataset | PathLike | None = None,
    tree: TreeSource | None = None,
    patience: int | None = 30,
    resize: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    started: float | None = None,
) -> Detector:
    """Train a detector and return its best state, which is also at `out/model.keras`.

    Each keyword is the `tfdet train` flag of the same name. Beyond those:

    Args:
        model: A model, a name such as "yolov3-lite", or a `.keras` file. One with other classes
            than the data's is copied, with new outputs for them. None is the model that
            `weights` holds, or else "yolov3-lite".
        data: A dataset, or its path.
        recipe: "tuned", "paper", or a `Recipe`.
        callbacks: More Keras callbacks. They see `val_AP` in the logs.
        started: The `time.monotonic()` that `minutes` counts from; by default, this call.
    """
    started = time.monotonic() if started is None else started
    for name, value in {
        "epochs": epochs,
        "minutes": minutes,
        "lr": lr,
        "patience": patience,
        "batch-size": batch_size,
    }.items():
        if value is not None and not 0 < value < math.inf:
            raise TfdetError(f"--{name} must be above 0, not {value}.")
    if not isinstance(recipe, Recipe):
        check_choice("recipe", recipe, ("tuned", "paper"))
    check_choice("--freeze", freeze or "none", ("backbone", "none"))
    check_choice("--anchors", anchors, ("auto", "fit", "keep"))
    setup.check_run_folder(Path(out), overwrite)

    training, validation = setup.choose_data(data, split, val_split, val_data, images, seed)
    if classification is not None:
        if not isinstance(classification, Dataset):
            classification = load_classification(classification)
        training = mix(training, classification)
    refuse(list(undecodable([*training, *(validation or ())]).values()))
    keras.utils.set_random_seed(seed)
    detector = setup.choose_model(
        model, training, backbone, weights, tree, input_size=size, resize=resize
    )
    chosen = choose_recipe(detector, recipe, lr, batch_size, flip, multi_scale)
    choose_anchors(detector, training, anchors, chosen, seed)
    if freeze is not None:
        detector.backbone.trainable = freeze == "none"
    if precision is not None:
        detector.precision = precision

    limits = Limits(
        epochs=DEFAULT_EPOCHS if epochs is None and minutes is None else epochs,
        deadline=None if minutes is None else started + 60 * minutes,
        patience=patience,
    )
    height, width = detector.input_size
    note(
        f"Training {detector.name} at {height}x{width} in {detector.precision} on "
        f"{len(training)} images of {len(detector.class_names)} classes."
    )
    fit(detector, training, validation, chosen, limits, Path(out), seed, callbacks)
    return detector
