"""`train`: a whole run, from a folder of labelled images to a saved model."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfdet.backends.graphs import require_tensorflow
from tfdet.common.console import note
from tfdet.common.errors import TfdetError
from tfdet.common.files import PathLike
from tfdet.common.word_tree import TreeSource
from tfdet.data.dataset import Dataset
from tfdet.detection.detects import Detects
from tfdet.engine.data_choice import DataChoice
from tfdet.engine.model_choice import ModelChoice
from tfdet.engine.plan import Limits, Plan, make_plan
from tfdet.engine.recipes import Recipe, RecipeChoice
from tfdet.engine.run import Run
from tfdet.engine.run_folder import RunFolder, claimed
from tfdet.engine.strategy import choose_strategy, describe, explaining_lost_workers
from tfdet.engine.workers import Workers
from tfdet.imaging.read import Size
from tfdet.models.detector import Detector
from tfdet.models.storage import load_keras

DEFAULT_EPOCHS = 50


def train(
    model: Detects | PathLike | None,
    data: Dataset | PathLike,
    out: PathLike,
    *,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    size: int | str | Size | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    accumulate: int | None = None,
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
    strategy: str | tf.distribute.Strategy = "auto",
    expose_workers: bool = False,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    checkpoint_minutes: float = 5,
    report: bool = True,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    started: float | None = None,
) -> Detector:
    """Train a detector and return its best state, which is also at `out/model.keras`.

    Each keyword is the `tfdet train` flag of the same name. Beyond those:

    Args:
        model: A model, a name such as "yolov3-lite", or a `.keras` file. A trained one keeps
            its classes and its anchors, and is copied if the data adds classes. None is the model
            that `weights` holds, or else "yolov3-lite"; these get the data's classes alone.
        data: A dataset, or its path.
        recipe: "tuned", "paper", or a `Recipe`.
        strategy: "auto", "single", "mirrored", "multi-worker", or a `tf.distribute.Strategy`.
        callbacks: More Keras callbacks. They see `val_AP` in the logs.
        started: The `time.monotonic()` that `minutes` counts from; by default, this call.
    """
    started = time.monotonic() if started is None else started
    if epochs is None and minutes is None:
        epochs = DEFAULT_EPOCHS
    limits = Limits(epochs, minutes, started, patience, checkpoint_minutes)
    data_choice = DataChoice(data, split, val_split, val_data, images, classification)
    model_choice = ModelChoice(model, backbone, weights, tree, size, resize, freeze, precision)
    recipe_choice = RecipeChoice(recipe, anchors, flip, multi_scale, lr, batch_size, accumulate)
    if not 0 <= seed < 2**32:
        raise TfdetError(f"--seed must be from 0 to {2**32 - 1}, not {seed}.")
    require_tensorflow("tfdet.train")
    open_folder = partial(RunFolder, Path(out), resume, overwrite)
    is_format_1 = open_folder().is_format_1  # this also refuses the folder before any data is read
    devices = choose_strategy(strategy, expose_workers)

    plan = make_plan(data_choice, model_choice, recipe_choice, limits, seed, is_format_1)
    with explaining_lost_workers(), claimed(Path(out), Workers(devices)):
        trained = _carry_out(plan, open_folder(), devices, callbacks, report)
    plan.model.set_weights(trained.get_weights())
    return plan.model


def _carry_out(
    plan: Plan,
    folder: RunFolder,
    devices: tf.distribute.Strategy,
    callbacks: Sequence[keras.callbacks.Callback],
    report: bool,
) -> Detector:
    """Start or resume the run in the folder, and return its trained model."""
    workers = Workers(devices)
    if not workers.agree_on([plan.record, folder.earlier]):
        raise TfdetError(
            "The workers differ in their data, their settings or the run that they see in "
            f"{folder.path}. Give each the same command and the same folder."
        )
    folder.check_same(plan.record)
    if folder.earlier and folder.earlier.get("finished"):
        note(f"The run in {folder.path} has finished already.")
        return load_keras(folder.model)
    _announce(plan, devices)
    run = Run(_on_replicas(plan.model, devices, plan.seed), plan, folder, callbacks, report)
    if workers.is_chief:
        folder.start(plan.record, strategy=describe(devices), precision=plan.model.precision)
    run.fit()
    return run.model


def _announce(plan: Plan, devices: tf.distribute.Strategy) -> None:
    model, data, recipe = plan.model, plan.batches.samples, plan.recipe
    height, width = model.input_size
    note(
        f"Training {model.name} at {height}x{width} in {model.precision} on {len(data)} images of "
        f"{len(model.class_names)} classes. Strategy: {describe(devices)}."
    )
    if recipe.batch_size < (replicas := devices.num_replicas_in_sync):
        note(f"Batches of {recipe.batch_size} leave some of {replicas} idle; raise --batch-size.")


def _on_replicas(detector: Detector, strategy: tf.distribute.Strategy, seed: int) -> Detector:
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
