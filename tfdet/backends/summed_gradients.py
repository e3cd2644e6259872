"""Make an optimizer on several replicas take the step that it would take on one device.

Keras sums the replicas' gradients last. As a result, it clips each replica's gradients separately,
checks only the first replica's for overflow, and cannot accumulate gradients.
"""

from functools import partial
from typing import Any

import keras

from tfdet.common.errors import TfdetError
from tfdet.common.fallback import attempt
from tfdet.ops import Tensor, replicas

LOCAL_UPDATES = (
    "_apply_weight_decay",
    "_backend_increment_gradient_accumulators",
    "_backend_update_step",
)
"""The methods in which Keras's TensorFlow optimizers communicate with the other replicas."""


def sum_gradients_first(optimizer: keras.Optimizer) -> None:
    """Patch the optimizer to sum gradients first, then update each replica's weights locally."""
    import tensorflow as tf

    local_methods = attempt(
        partial(_local_methods, optimizer),
        "the update steps inside Keras's optimizers",
        "replicas exchange their gradients twice, which is slower",
    )
    for owner, name, method in local_methods or ():
        setattr(owner, name, method)
    if not local_methods and any(x.gradient_accumulation_steps for x in _nested(optimizer)):
        raise TfdetError(
            "With this version of Keras, gradients cannot be accumulated on several replicas. "
            "Turn gradient accumulation off, or train on one device."
        )

    def apply(gradients: list[Tensor], variables: Any = None) -> None:
        present = [tf.convert_to_tensor(each) for each in gradients if each is not None]
        sums = tf.distribute.get_replica_context().all_reduce("SUM", present)
        if not local_methods:  # Keras sums these again, so clip them now and divide
            sums = [each / replicas.count() for each in _clipped(sums, optimizer)]
        summed = iter(sums)
        gradients = [None if each is None else next(summed) for each in gradients]
        type(optimizer).apply(optimizer, gradients, variables)

    optimizer.apply = apply


def _local_methods(optimizer: keras.Optimizer) -> list[tuple[keras.Optimizer, str, Any]]:
    """Return `(optimizer, name, method)` replacements that do no cross-replica communication."""
    from keras.src.optimizers.base_optimizer import BaseOptimizer

    local = {name: getattr(BaseOptimizer, name) for name in LOCAL_UPDATES}
    local["_all_reduce_sum_gradients"] = lambda _, pairs: list(pairs)
    return [
        (each, name, partial(method, each))
        for each in _nested(optimizer)
        for name, method in local.items()
        # An optimizer that overrides one of these methods, as Nadam does, keeps its version.
        if getattr(type(each), name) is getattr(keras.optimizers.Optimizer, name)
    ]


def _nested(optimizer: keras.Optimizer) -> list[keras.Optimizer]:
    """Return the optimizer, and those that it wraps."""
    held = keras.tree.flatten(list(vars(optimizer).values()))
    wrapped = dict.fromkeys(each for each in held if isinstance(each, keras.Optimizer))
    return [optimizer, *(inner for each in wrapped for inner in _nested(each))]


def _clipped(gradients: list[Tensor], optimizer: keras.Optimizer) -> list[Tensor]:
    import tensorflow as tf

    inner, scale = _nested(optimizer)[-1], optimizer.scale_loss(tf.constant(1.0))
    if inner.global_clipnorm:
        return tf.clip_by_global_norm(gradients, scale * inner.global_clipnorm)[0]
    if inner.clipnorm:
        return [tf.clip_by_norm(each, scale * inner.clipnorm) for each in gradients]
    if limit := inner.clipvalue:
        return [tf.clip_by_value(each, -scale * limit, scale * limit) for each in gradients]
    return gradients
