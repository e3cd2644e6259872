"""Wrap `Batches` as the datasets that Keras and `tf.distribute` accept."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras

from tfdet.common.threads import cpu_count
from tfdet.data.pipeline import Batches, Example

PREFETCH = 2


class NumpyEpochs(keras.utils.PyDataset):
    def __init__(self, batches: Batches) -> None:
        super().__init__(workers=cpu_count())
        self._batches = batches
        self._first = 0

    def __len__(self) -> int:
        return self._batches.steps_per_epoch

    def __getitem__(self, index: int) -> Any:
        images, boxes, labels = self._batches[self._first + range(len(self))[index]]
        return images, {"boxes": boxes, "labels": labels}

    def on_epoch_end(self) -> None:
        self._first += len(self)


def epochs_of(batches: Batches) -> Any:
    """Return a dataset that yields the next epoch each time it is iterated."""
    if keras.backend.backend() != "tensorflow":
        return NumpyEpochs(batches)
    import tensorflow as tf

    epochs = itertools.count()

    def steps() -> Iterator[int]:
        first = next(epochs) * batches.steps_per_epoch
        yield from range(first, first + batches.steps_per_epoch)

    numbers = tf.data.Dataset.from_generator(steps, output_signature=tf.TensorSpec((), tf.int64))
    numbers = numbers.apply(tf.data.experimental.assert_cardinality(batches.steps_per_epoch))
    size = batches.batch_size if batches.augment else None
    return _load(numbers, batches.__getitem__, batches, size)


def steps_from(first: int, batches: Batches, strategy: Any) -> Iterator[Any]:
    """Return an endless iterator of distributed batches, starting at step `first`.

    Each worker builds only the parts of a batch that its own replicas need.
    """
    import tensorflow as tf

    def parts(worker: tf.distribute.InputContext) -> tf.data.Dataset:
        replicas = worker.num_replicas_in_sync
        own = replicas // worker.num_input_pipelines

        def part(number: int) -> Example:
            return batches.shard(
                number // own, worker.input_pipeline_id * own + number % own, replicas
            )

        size, uneven = divmod(batches.batch_size, replicas)
        return _load(tf.data.Dataset.counter(first * own), part, batches, None if uneven else size)

    return iter(strategy.distribute_datasets_from_function(parts))


def _load(numbers: Any, make: Callable[[int], Example], batches: Batches, size: int | None) -> Any:
    import tensorflow as tf

    varies = batches.augment and batches.augment.multi_scale
    canvas = (None if varies else batches.canvas) or (None, None)

    def load(number: Any) -> Any:
        images, boxes, labels = tf.numpy_function(
            lambda number: make(int(number)), [number], (tf.uint8, tf.float32, tf.int32)
        )
        return tf.ensure_shape(images, (size, *canvas, 3)), {
            "boxes": tf.ensure_shape(boxes, (size, None, 4)),
            "labels": tf.ensure_shape(labels, (size, None)),
        }

    options = tf.data.Options()
    options.autotune.enabled = False  # the autotuner takes up to a second to stop after each epoch
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    loaded = numbers.map(
        tf.autograph.experimental.do_not_convert(load), num_parallel_calls=cpu_count()
    )
    return loaded.prefetch(PREFETCH).with_options(options)
