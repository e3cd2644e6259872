"""A learning rate schedule that spans a number of epochs or a time limit."""

import math
import time
from collections.abc import Sequence
from typing import Any

import keras

from tfdet.common.errors import check_choice
from tfdet.engine.callback import Callback
from tfdet.engine.checkpoint import State
from tfdet.engine.workers import Workers

MAX_WARM_UP_STEPS = 1000


@keras.saving.register_keras_serializable("tfdet")
class Schedule(Callback):
    """A callback that warms the learning rate up to `lr`, then decays it until `fit` ends.

    It sets the optimizer's learning rate before each step, and adds `learning_rate` to each epoch's
    logs.

    Args:
        lr: The peak learning rate.
        decay: "cosine" for a cosine decay to 1% of `lr`. Or a sequence of fractions of the run,
            such as `(0.8, 0.9)`, at each of which the learning rate is divided by 10.
        warm_up: The fraction of the run over which the learning rate rises linearly. The warm-up
            never lasts more than 1,000 steps.
        seconds: A time limit. If the epochs would take longer, the schedule is compressed to fit
            this time, and training then stops.

    Raises:
        TfdetError: If `decay` is a string other than "cosine".

    Example:
        ```python
        # Pass it to `model.fit(..., callbacks=[schedule])`.
        schedule = tfdet.callbacks.Schedule(lr=1e-3, decay=(0.8, 0.9), seconds=600)
        ```
    """

    def __init__(
        self,
        lr: float,
        decay: str | Sequence[float] = "cosine",
        warm_up: float = 0.05,
        seconds: float | None = None,
    ) -> None:
        super().__init__(lr=lr, decay=decay, warm_up=warm_up, seconds=seconds)
        if isinstance(decay, str):
            check_choice("decay", decay, ["cosine"])
        self.lr = lr
        self.decay = decay
        self.warm_up = warm_up
        self.seconds = seconds

    def on_train_begin(self, logs: Any = None) -> None:
        self.set_state({"step": 0, "progress": 0.0})
        self._workers = Workers.of(self.model)
        self.began = self.first_step_ended = time.monotonic()

    def get_state(self) -> State:
        return {"step": self.step, "progress": self.progress}

    def set_state(self, state: State) -> None:
        """Restore the run's position. `seconds` then covers only the rest of the run."""
        self.step: int = state["step"]
        self.progress: float = state["progress"]
        """The fraction of the run that is done, from 0 to 1."""
        self._first_step, self._head_start = self.step + 1, self.progress

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        warmth = max((self.step + 1) / MAX_WARM_UP_STEPS, self.progress / max(self.warm_up, 1e-9))
        self.model.optimizer.learning_rate = self.lr * min(1, warmth) * self._decayed()

    def _decayed(self) -> float:
        if isinstance(self.decay, str):
            return 0.01 + 0.99 * (1 + math.cos(math.pi * self.progress)) / 2
        return 0.1 ** sum(self.progress >= share for share in self.decay)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step += 1
        now = time.monotonic()
        if self.step == self._first_step:  # The first step includes tracing, so it is not timed.
            self.first_step_ended = now
        progress = self.step / (self.params["epochs"] * (self.params["steps"] or math.inf))
        if self.seconds is not None:
            available = self.began + self.seconds - self.first_step_ended
            spent = self._workers.largest(
                (now - self.first_step_ended) / available if available > 0 else 1
            )
            progress = max(progress, self._head_start + (1 - self._head_start) * spent)
        self.progress = min(1.0, max(self.progress, progress))
        if self.progress == 1:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["learning_rate"] = float(self.model.optimizer.learning_rate.numpy())
