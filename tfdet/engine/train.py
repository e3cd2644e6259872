"""`train`: a whole run, from a folder of labelled images to a saved model."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras
import tensorflow as tf

from tfdet.console import note
from tfdet.data.classification import load_classification, mix
from tfdet.data.dataset import Dataset
from tfdet.engine import setup
from tfdet.engine.anchors import choose_anchors
from tfdet.engine.fit import Limits, Run
from tfdet.engine.recipes import Recipe, choose_recipe
from tfdet.engine.run_folder import RunFolder, claimed, describe_run
from tfdet.engine.splits import choose_data, decodable
from tfdet.engine.strategy import choose_strategy, describe, explaining_lost_workers
from tfdet.engine.workers import Workers
from tfdet.errors import TfdetError, check_choice
from tfdet.files import PathLike
from tfdet.imaging.crowding import Crowding
from tfdet.imaging.read import Size
from tfdet.models.detector import Detector
from tfdet.models.inference import require_tensorflow
from tfdet.models.predictors import knows_a_class
from tfdet.models.storage import load_keras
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
    for name, value in {
        "epochs": epochs,
        "minutes": minutes,
        "lr": lr,
        "patience": patience,
        "batch-size": batch_size,
        "accumulate": accumulate,
        "checkpoint-minutes": checkpoint_minutes,
    }.items():
        if value is not None and not 0 < value < math.inf:
            raise TfdetError(f"--{name} must be above 0, not {value}.")
    if not isinstance(recipe, Recipe):
        check_choice("recipe", recipe, ("tuned", "paper"))
    check_choice("--freeze", freeze or "none", ("backbone", "none"))
    check_choice("--anchors", anchors, ("auto", "fit", "keep"))
    if not 0 <= seed < 2**32:
        raise TfdetError(f"--seed must be from 0 to {2**32 - 1}, not {seed}.")
    require_tensorflow("tfdet.train")
    # This also refuses the folder before the data is read.
    is_format_1 = RunFolder(Path(out), resume, overwrite).is_format_1
    devices = choose_strategy(strategy, expose_workers)

    training, validation = choose_data(data, split, val_split, val_data, images, seed, is_format_1)
    if classification is not None:
        if not isinstance(classification, Dataset):
            classification = load_classification(classification)
        training = mix(training, decodable(classification)[0])
    keras.utils.set_random_seed(seed)
    continues = setup.is_built(model) and not is_format_1
    detector = setup.choose_model(
        model, training, backbone, weights, tree, continues, input_size=size, resize=resize
    )
    steps = {"lr": lr, "batch_size": batch_size, "accumulate": accumulate}
    chosen = choose_recipe(detector, recipe, flip, multi_scale, is_format_1, **steps)
    if not (anchors == "auto" and continues and knows_a_class(detector)):
        choose_anchors(detector, training, anchors, chosen, seed)
    if freeze == "none":
        detector.unfreeze()
    elif freeze == "backbone":
        detector.backbone.trainable = False
    if precision is not None:
        detector.precision = precision

    epochs = DEFAULT_EPOCHS if epochs is None and minutes is None else epochs
    start = Path(weights).name if weights else None
    given = {"epochs": epochs, "minutes": minutes, "patience": patience, "seed": seed}
    settings = describe_run(
        detector, training, validation, chosen, weights=start, precision=precision, **given
    )
    batches = training.batches(detector, chosen.batch_size, chosen.augment, seed)
    crowding = Crowding()
    for sample in training:
        crowding.add(*sample.objects())
    detector.settings = replace(
        crowding.applied_to(detector.settings),
        canvas=batches.filled,
        photo_size=training.photo_size,
    )
    limits = Limits(epochs, minutes, started, patience)
    with explaining_lost_workers(), claimed(Path(out), workers := Workers(devices)):
        folder = RunFolder(Path(out), resume, overwrite)
        if not workers.agree_on([settings, folder.earlier]):
            raise TfdetError(
                "The workers differ in their data, their settings or the run that they see in "
                f"{out}. Give each the same command and the same folder."
            )
        folder.check_same(settings)
        if folder.earlier and folder.earlier.get("finished"):
            note(f"The run in {out} has finished already.")
            trained = load_keras(folder.model)
        else:
            _announce(detector, training, chosen, devices)
            trained = setup.on_replicas(detector, devices, seed)
            run = Run(trained, batches, validation, chosen, limits, folder, callbacks, report)
            if workers.is_chief:
                folder.start(settings, strategy=describe(devices), precision=detector.precision)
            run.fit(60 * checkpoint_minutes)
    detector.set_weights(trained.get_weights())
    return detector


def _announce(
    model: Detector, data: Dataset, recipe: Recipe, devices: tf.distribute.Strategy
) -> None:
    height, width = model.input_size
    note(
        f"Training {model.name} at {height}x{width} in {model.precision} on {len(data)} images of "
        f"{len(model.class_names)} classes. Strategy: {describe(devices)}."
    )
    if recipe.batch_size < (replicas := devices.num_replicas_in_sync):
        note(f"Batches of {recipe.batch_size} leave some of {replicas} idle; raise --batch-size.")
