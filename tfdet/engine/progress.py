"""A progress bar for the whole run, and a line for each epoch."""

import math
from typing import Any

import keras
import numpy as np

from tfdet.common.console import note, progress_bar
from tfdet.common.errors import TfdetError
from tfdet.engine.schedule import Schedule


class ProgressBar(keras.callbacks.Callback):
    """Show the run's progress, and print each epoch's losses and scores.

    Train inside `with bar.display`, so that the terminal is restored after an error or Ctrl-C.
    """

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self._schedule = schedule
        self.display = progress_bar()
        self._task = self.display.add_task("starting", total=1)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch + 1

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        description = f"epoch {self._epoch}  loss {logs['loss']:.3f}"
        self.display.update(self._task, completed=self._schedule.progress, description=description)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        parts = ", ".join(
            f"{key.removesuffix('_loss')} {value:.3f}"
            for key, value in logs.items()
            if key.endswith("_loss")
        )
        scores = (
            f"  val AP {logs['val_AP']:.3f}  AP50 {logs['val_AP50']:.3f}"
            if "val_AP" in logs
            else ""
        )
        position = f"{self._schedule.progress:4.0%}  epoch {epoch + 1:<3}"
        note(f"{position}  loss {logs['loss']:.3f} ({parts}){scores}")


class StopIfNotFinite(keras.callbacks.Callback):
    """Raise if the loss or a weight is NaN or infinite, before it can overwrite a good model."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            self.check_weights()
            name = next(
                key for key in sorted(logs, key="loss".__eq__) if not math.isfinite(logs[key])
            )
            self._stop(f"the {name.replace('_', ' ')} is {logs[name]}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.check_weights()

    def check_weights(self) -> None:
        for weight in self.model.weights:
            if not np.isfinite(weight.numpy()).all():
                self._stop(f"the weight {weight.path} is not finite")

    def _stop(self, cause: str) -> None:
        step = self.model.optimizer.iterations.numpy()
        raise TfdetError(
            f"Training diverged: {cause} at step {step}. Earlier saved files are unchanged. "
            "Try a lower --lr, or --precision float32."
        )
