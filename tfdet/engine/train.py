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
    """Train a detector on labelled images, and save the best model as `out/model.keras`.

    The `tfdet train` command calls this function, and its flags have the same names. Training stops
    at the first of `epochs`, `minutes` and `patience` that it reaches.

    Args:
        model: A name such as "yolov3-lite", a `.keras` file, or a `Detector`. A trained model keeps
            its classes and anchors, and gains any new classes in the data. A `Detector` is trained
            in place, unless its classes have to change, in which case it is copied. None means the
            model stored in `weights`, or else "yolov3-lite". A model from a name or from None gets
            only the data's classes.
        data: A `Dataset`, or the path of a dataset's folder or annotation file.
        out: The folder for the model, the log, the checkpoint and the report.
        backbone: For a model given by name, a backbone to use instead of its default: a name such
            as "resnet18" or "mobilenetv2", or a Keras model.
        weights: For a model given by name or as None, the initial weights: "coco", "voc",
            "imagenet" (the backbone only), "none" (random), or a Darknet, torchvision or `.keras`
            file. The default is the first of "coco", "voc" and "imagenet" that is published for the
            model.
        size: The input size, as `N`, `(height, width)` or "HxW". The default is the model's own.
        epochs: The most passes over the data. The default is 50, or no limit if `minutes` is set.
        minutes: A wall-clock budget for the whole call, including loading and saving. The learning
            rate schedule is fitted to it.
        batch_size: The number of images in a step, over all devices. The default is the recipe's.
        accumulate: The number of steps whose gradients are averaged for each weight update, to
            imitate a larger batch. The default is the recipe's.
        lr: The peak learning rate. The default is the recipe's.
        freeze: "backbone" to freeze the whole backbone, or "none" to train every layer. The default
            leaves the model as it is; a pretrained backbone starts with its first layers frozen.
        recipe: The optimizer, schedule, augmentation and loss settings: "tuned" for small datasets
            and short runs, "paper" for the published ones, or your own `Recipe`.
        flip: The random flips: "horizontal", "both" (horizontal and vertical) or "none". The
            built-in recipes flip horizontally, unless a class name has the word "left" or "right".
        multi_scale: Whether to pick a new input size every 10 batches. By default, only the "paper"
            recipes of YOLOv2, YOLO9000 and YOLOv3 do.
        anchors: "fit" to fit the anchors to the data by k-means, "keep" to leave them, or "auto" to
            let the recipe refit an untrained model's anchors if they match the data poorly.
        split: The split to train on. The default is "train", else "trainval", or every image if the
            dataset has no splits.
        val_split: The split to validate on, or "none" for no validation. The default is "val".
            Without that split, a tenth of the training images (at most 1,000) is held out, provided
            that there are at least 100.
        val_data: A separate `Dataset`, or its path, to validate on. `val_split` then refers to it.
        images: The folder of images, if it is not with the annotations.
        classification: For YOLO9000, extra images with a class but no boxes: a `Dataset`, or a
            folder with a subfolder for each class.
        tree: For "yolo9000", the class hierarchy: a Darknet tree file, a JSON file, or nested dicts
            and lists.
        patience: Stop after this many validations in a row without a better AP. None turns early
            stopping off.
        resize: How images are fitted to the input: "letterbox", "stretch" or "shortest-edge". The
            default is the model's own, but a new YOLO stretches photos that vary in shape.
        precision: "float32", "bfloat16", "float16", or "auto" to choose by the hardware. The
            default is the model's setting, which starts as "auto".
        strategy: The devices to train on: "single", "mirrored" (this machine's GPUs),
            "multi-worker" (the cluster in `TF_CONFIG`), "auto" to choose among those, or a
            `tf.distribute.Strategy`.
        expose_workers: Let workers that are all on this machine listen on every network interface,
            rather than accept only local connections.
        seed: The seed for the initial weights, the held-out images, shuffling and augmentation.
        resume: Continue the run in `out` from its checkpoint. The data and settings must be the
            same. If there is no run, one is started; if it has finished, its model is returned.
        overwrite: Replace an earlier run in `out`.
        checkpoint_minutes: The longest time between two checkpoints.
        report: Whether to write `out/report.html`, on the model's scores and errors, at the end.
        callbacks: Extra Keras callbacks. After each validation their logs include `val_AP` and
            `val_AP50`.
        started: The `time.monotonic()` value from which `minutes` counts. The default is now.

    Returns:
        The model, with the weights that had the best validation AP, or with the final weights if
        there was no validation.

    Raises:
        DatasetError: If the dataset cannot be read, or has no labelled objects.
        WeightsError: If the initial weights or the checkpoint cannot be loaded.
        TfdetError: If an option is invalid, `out` holds an earlier run or is in use, a resumed
            run's settings differ, or training diverges.

    Example:
        ```python
        model = tfdet.train("runs/cells/model.keras", "BCCD", "runs/fine-tuned", epochs=1)
        print(model.detect("photo.jpg"))
        ```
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
    # Opening the folder now also reports any problem with it before the data is read.
    is_format_1 = open_folder().is_format_1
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
        note(
            f"A batch size of {recipe.batch_size} leaves some of the {replicas} replicas idle. "
            "Increase --batch-size."
        )


def _on_replicas(detector: Detector, strategy: tf.distribute.Strategy, seed: int) -> Detector:
    """Return a separate model object to train, with its variables created under `strategy`.

    The caller's model keeps its own optimizer and loss. The two share layers where they can.
    """
    with strategy.scope():
        shares_layers = strategy.extended.variable_created_in_scope(detector.weights[0].value)
        model = detector.twin() if shares_layers else detector.copy()
    if (workers := Workers(strategy)).count > 1:  # Their random initial weights may differ.
        for weight in model.weights:
            chief = workers.gather(weight.numpy() if workers.is_chief else ())
            weight.assign(chief.reshape(weight.shape))
    weights, rng = set(map(id, model.weights)), np.random.default_rng(seed)
    for generator in (each for each in model.variables if id(each) not in weights):
        generator.assign([rng.integers(2**30), 0])
    return model
