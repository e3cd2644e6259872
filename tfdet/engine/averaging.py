"""An exponential moving average of the weights."""

from typing import Any

import keras
import tensorflow as tf

from tfdet.engine.checkpoint import State
from tfdet.engine.schedule import Schedule

UPDATES_PER_HORIZON = 20


class AverageWeights(keras.callbacks.Callback):
    """Keep an exponential moving average (EMA) of the weights, to validate and save.

    The average is swapped into the model between epochs and after the last one. At a high learning
    rate the raw weights' score is noisy, and the average's is steady. Unlike the Keras optimizers'
    EMA, this includes batch normalisation statistics, and its window scales with the run's length.

    Args:
        schedule: The schedule that tracks the run's progress.
        horizon: The length of the averaging window, as a fraction of the run.
    """

    def __init__(self, schedule: Schedule, horizon: float) -> None:
        super().__init__()
        self._schedule = schedule
        self._horizon = horizon

    def on_train_begin(self, logs: Any = None) -> None:
        self._averages = [tf.Variable(weight.numpy()) for weight in self.model.weights]
        pairs = list(zip((each.value for each in self.model.weights), self._averages, strict=True))

        def update(rate: tf.Tensor) -> None:
            for weight, average in pairs:
                average.assign_add(rate * (weight - average))

        self._update = tf.function(update, autograph=False)
        self._updated_at = 0.0
        self._in_model = False

    def get_state(self) -> State:
        """Return the averages. Call this during an epoch, when they are not swapped in."""
        return {"at": self._updated_at, "weights": [each.numpy() for each in self._averages]}

    def set_state(self, state: State) -> None:
        self._updated_at = state["at"]
        for average, value in zip(self._averages, state["weights"], strict=True):
            average.assign(value)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        progress = self._schedule.progress
        # The window is shorter early in the run, when older weights are much worse.
        horizon = min(self._horizon, progress / 4)
        if progress - self._updated_at > horizon / UPDATES_PER_HORIZON:
            self._update(tf.constant(min(1.0, (progress - self._updated_at) / horizon)))
            self._updated_at = progress

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._put_in_model(False)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._put_in_model(True)

    def on_train_end(self, logs: Any = None) -> None:
        self._put_in_model(True)

    def _put_in_model(self, wanted: bool) -> None:
        if wanted != self._in_model:
            for weight, average in zip(self.model.weights, self._averages, strict=True):
                held = weight.value.read_value()
                weight.value.assign(average)
                average.assign(held)
            self._in_model = wanted
