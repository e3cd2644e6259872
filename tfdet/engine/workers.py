"""Communication between a run's workers. Each call is collective: every worker must make it."""

import functools
import json
import zlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from tfdet.backends.replicated import worker_count


class Workers:
    """The processes that train a model together. Without a strategy, there is only this one."""

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self.count = worker_count(self._strategy) if self._strategy else 1
        self.index = _index(self._strategy) if self.count > 1 else 0

    @classmethod
    def of(cls, model: keras.Model) -> Workers:
        return cls(getattr(model, "distribute_strategy", None))

    @property
    def is_chief(self) -> bool:
        """Whether this is worker 0, the only one that writes files."""
        return self.index == 0

    def gather(self, values: Any) -> np.ndarray:
        """Return every worker's values, concatenated into a flat array."""
        flat = np.asarray(values, float).ravel()
        return flat if self.count == 1 else _gatherer(self._strategy)(flat).numpy()

    def agree_on(self, value: Any) -> bool:
        """Return whether every worker has the same `value`, compared as JSON."""
        return len(set(self.gather(zlib.crc32(json.dumps(value).encode())))) == 1

    def largest(self, value: float) -> float:
        """Return the maximum over the workers, so that clocks and signals lead to one decision."""
        return float(self.gather(value).max())


@functools.cache
def _index(strategy: Any) -> int:
    ids = strategy.experimental_distribute_values_from_function(
        lambda c: c.replica_id_in_sync_group
    )
    own = strategy.experimental_local_results(ids)
    return int(own[0]) // len(own)


@functools.cache
def _gatherer(strategy: Any) -> Callable[[np.ndarray], Any]:
    import tensorflow as tf

    def once(values: tf.Tensor) -> tf.Tensor:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        is_first = replica % len(strategy.extended.worker_devices) == 0
        return values[: tf.size(values) * tf.cast(is_first, tf.int32)]

    def gather(values: tf.Tensor) -> tf.Tensor:
        return strategy.gather(strategy.run(once, (values,)), axis=0)

    return tf.function(gather, [tf.TensorSpec((None,), tf.float64)], autograph=False)
