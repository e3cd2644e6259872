"""Keras's `fit`, with a recipe's optimizer and the callbacks of a run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import keras

from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.engine.averaging import AverageWeights
from tfdet.engine.optimizers import make_optimizer
from tfdet.engine.progress import ProgressBar, StopIfNotFinite
from tfdet.engine.recipes import Recipe
from tfdet.engine.schedule import Schedule
from tfdet.engine.setup import start_run_folder
from tfdet.engine.validation import KeepBest, MeanAveragePrecision
from tfdet.models.detector import Detector

UNLIMITED_EPOCHS = 10**6
VALIDATION_SHARE = 0.05
EXIT_SECONDS = 4.0
SAVED_PARAMETERS_A_SECOND = 30e6


@dataclass(frozen=True)
class Limits:
    """A run ends at whichever of these comes first."""

    epochs: int | None
    deadline: float | None
    """In `time.monotonic()`, for everything to be finished."""
    patience: int | None


def fit(
    detector: Detector,
    training: Dataset,
    validation: Dataset | None,
    recipe: Recipe,
    limits: Limits,
    out: Path,
    seed: int,
    extra_callbacks: Sequence[keras.callbacks.Callback],
) -> None:
    batches = training.batches(detector, recipe.batch_size, recipe.augment, seed)
    detector.settings = replace(detector.settings, canvas=batches.canvas)
    model = detector.twin()  # so that the caller's model keeps its own optimizer and loss
    optimizer = make_optimizer(recipe, model, batches.steps_per_epoch)
    model.compile(optimizer, model.default_loss(recipe.name))

    start_run_folder(out)
    scoring = [] if validation is None else [MeanAveragePrecision(validation)]
    seconds = (
        None if limits.deadline is None else _seconds_to_train(model, scoring, limits.deadline)
    )
    schedule = Schedule(recipe.lr, recipe.decay, recipe.warm_up, seconds)
    epochs = limits.epochs or UNLIMITED_EPOCHS
    # By step where that is known, so that prefetching cannot change a seeded run.
    batches.mosaic_steps = recipe.mosaic_until * epochs * batches.steps_per_epoch

    def end_mosaics_in_time(batch: int, logs: object) -> None:
        if seconds is not None and schedule.progress >= recipe.mosaic_until:
            batches.mosaic_steps = 0

    logs = [
        keras.callbacks.CSVLogger(out / "log.csv"),
        keras.callbacks.TensorBoard(out / "tensorboard", write_graph=False),
    ]
    keep_best = KeepBest(out / "model.keras", limits.patience)
    bar = ProgressBar(schedule)
    with bar.display:
        model.fit(
            batches.to_tf_data(),
            epochs=epochs,
            callbacks=[
                StopIfNotFinite(),
                schedule,
                keras.callbacks.LambdaCallback(on_train_batch_end=end_mosaics_in_time),
                *([AverageWeights(schedule, recipe.average)] if recipe.average else []),
                *scoring,
                keep_best,
                bar,
                *logs,
                *extra_callbacks,
            ],
            shuffle=False,
            verbose=0,
        )
    if best := keep_best.best:
        early = "Stopped early. " if schedule.progress < 1 else ""
        scores = f"val AP {best['val_AP']:.3f}, AP50 {best['val_AP50']:.3f}"
        note(f"{early}Kept epoch {best['epoch']}: {scores}.")


def _seconds_to_train(
    model: Detector, scoring: list[MeanAveragePrecision], deadline: float
) -> float:
    """Leave time before the deadline to score the model, save it and exit."""
    closing = EXIT_SECONDS + model.count_params() / SAVED_PARAMETERS_A_SECOND
    for callback in scoring:
        callback.set_model(model)
        # Twice: time may run out during one validation, and the end needs another.
        closing += 2 * callback.limit_to(VALIDATION_SHARE, deadline - time.monotonic())
    return deadline - closing - time.monotonic()
