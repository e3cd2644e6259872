"""Corrections that make Keras's `fit` give the right results under a `tf.distribute` strategy."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from tfdet.backends.summed_gradients import sum_gradients_first
from tfdet.common.fallback import attempt
from tfdet.layers.blocks import walk
from tfdet.ops import Tensor, replicas


class Replicated(keras.Model):
    @property
    def has_one_replica(self) -> bool:
        """Whether the model runs on a single replica."""
        return getattr(getattr(self, "distribute_strategy", None), "num_replicas_in_sync", 1) == 1

    def compile(self, optimizer: keras.Optimizer, **options: Any) -> None:
        super().compile(optimizer=optimizer, **options)
        if not self.has_one_replica:
            sum_gradients_first(self.optimizer)
            _weigh_by_whole_batches(next(each for each in self.metrics if each.name == "loss"))
            attempt(
                lambda: keras.Model._maybe_symbolic_build,
                "Keras's hook for building a model on its replicas",
                "fit needs a first batch that divides evenly among the replicas",
            )
            for layer in walk(self):  # only a custom backbone has Keras's own batch normalisation
                if type(layer) is keras.layers.BatchNormalization:
                    layer.synchronized = True

    def train_step(self, *arguments: Any) -> Any:
        return self._on_replica(super().train_step, *arguments)

    def test_step(self, *arguments: Any) -> Any:
        return self._on_replica(super().test_step, *arguments)

    def _on_replica(self, step: Callable[..., Any], *arguments: Any) -> Any:
        if replicas.count() == 1:
            return step(*arguments)
        ((images, truth, *rest),) = arguments
        truth = {key: at_least_one(x, -1 if key == "labels" else 0) for key, x in truth.items()}
        with replicas.counting(ops.shape(images)[0] > 0):
            logs = step((at_least_one(images), truth, *rest))
        # With several workers, Keras averages each log along its first axis, so add one.
        spread = worker_count(self.distribute_strategy) > 1
        return {name: value[None] if spread else value for name, value in logs.items()}

    def _maybe_symbolic_build(self, *arguments: Any, **options: Any) -> None:
        """Build only the optimizer, as Keras's version fails on an unevenly split batch."""
        if keras.backend.backend() != "tensorflow":
            super()._maybe_symbolic_build(*arguments, **options)
        elif self.optimizer is not None and not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_variables)


def worker_count(strategy: Any) -> int:
    replicas = strategy.num_replicas_in_sync
    return 1 if replicas == 1 else int(replicas // len(strategy.extended.worker_devices))


def at_least_one(batch: Tensor, blank: int = 0) -> Tensor:
    """Pad an empty batch, which no network can run, to one row."""
    if batch.shape[0]:
        return batch
    missing = ops.cast(ops.shape(batch)[0] == 0, "int32")
    padded = ops.pad(batch, [(0, missing)] + [(0, 0)] * (len(batch.shape) - 1), "constant", blank)
    padded.set_shape((None, *batch.shape[1:]))
    return padded


def _weigh_by_whole_batches(tracker: keras.metrics.Mean) -> None:
    """Weight the logged loss by the global batch size, not by this replica's share of it.

    Every replica reports the loss of the whole batch.
    """

    def update_state(loss: Tensor, sample_weight: Tensor) -> None:
        type(tracker).update_state(
            tracker, loss, replicas.total(ops.cast(sample_weight, "float32"))
        )

    tracker.update_state = update_state
