"""Keep a model's inference graphs for as long as its weights stay the same."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from tfdet.backends.graphs import InferenceGraph, cpu_graph, live_graph
from tfdet.backends.network import Network
from tfdet.common.fallback import attempt
from tfdet.layers.precision import gpu_capability
from tfdet.ops import Tensor


class GraphCache:
    def __init__(self) -> None:
        self._graphs: dict[bool, InferenceGraph] = {}
        self._views: list[np.ndarray] = []

    def get(self, model: Network, on_regions: bool = False) -> InferenceGraph:
        if keras.backend.backend() != "tensorflow":
            return live_graph(model, on_regions)
        if not self._graphs:
            on_cpu = gpu_capability() is None
            self._build = cpu_graph if on_cpu else live_graph
            self._read = _reader(model.weights if on_cpu else [])
            self._views = list(map(_view, self._read()))
        elif self._weights_have_changed():
            self._graphs.clear()
        if on_regions not in self._graphs:
            self._graphs[on_regions] = self._build(model, on_regions)
        return self._graphs[on_regions]

    def _weights_have_changed(self) -> bool:
        """Return whether any weight has changed since the last call.

        TensorFlow copies on write: while we hold a view of a variable, any change moves the
        variable to new memory. So only the weights that have moved need to be compared. Moving
        alone proves nothing, as a variable that `tf.gather` has read moves on every read.
        """
        changed = False
        for index, (value, before) in enumerate(zip(self._read(), self._views, strict=True)):
            if not np.may_share_memory(value, before):
                self._views[index] = now = _view(value)
                changed = changed or not np.array_equal(now, before)
        return changed


def _view(value: Tensor) -> np.ndarray:
    return np.asarray(memoryview(value))


def _reader(weights: list[keras.Variable]) -> Callable[[], list[Tensor]]:
    import tensorflow as tf

    copies = tf.distribute.get_strategy().experimental_local_results
    variables = [copies(weight.value)[0] for weight in weights]
    if not variables:
        return list
    in_one_op = attempt(
        lambda: _reading_in_one_op(variables),
        "TensorFlow's op that reads many variables at once",
        "each call of detect takes longer to check the weights",
    )
    return in_one_op or (lambda: [variable.value() for variable in variables])


def _reading_in_one_op(variables: list[Any]) -> Callable[[], list[Tensor]]:
    """Return a one-op reader. A `tf.function` would add a tenth to SSDLite's inference time."""
    from tensorflow.python.eager import context, execute

    handles = [variable.handle for variable in variables]
    types = [variable.dtype.as_datatype_enum for variable in variables]
    op = "_ReadVariablesOp", len(handles), handles, ("N", len(handles), "dtypes", types)

    def read() -> list[Tensor]:
        return execute.quick_execute(*op, context.context())

    read()  # fail now, while `attempt` can catch the error
    return read
