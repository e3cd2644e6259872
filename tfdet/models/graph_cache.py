"""Keep a model's inference graphs for as long as its weights stay the same."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import keras
import numpy as np

from tfdet.models.inference import InferenceGraph, cpu_graph, live_graph
from tfdet.models.precision import gpu_capability
from tfdet.ops import Tensor

if TYPE_CHECKING:
    from tfdet.models.detector import Detector


class GraphCache:
    def __init__(self) -> None:
        self._graphs: dict[bool, InferenceGraph] = {}
        self._views: list[np.ndarray] = []

    def get(self, model: Detector, on_regions: bool = False) -> InferenceGraph:
        if keras.backend.backend() != "tensorflow":
            return live_graph(model, on_regions)
        if not self._graphs:
            on_cpu = gpu_capability() is None
            self._build = cpu_graph if on_cpu else live_graph
            self._read = _reader(model.weights if on_cpu else [])
        # TensorFlow copies on write: while we hold a view of a variable, any change to the
        # variable moves it to new memory. So this check is exact, and reads no weights.
        values = self._read()
        if not (self._graphs and all(map(np.may_share_memory, values, self._views, strict=True))):
            self._graphs.clear()
            self._views = [np.asarray(memoryview(value)) for value in values]
        if on_regions not in self._graphs:
            self._graphs[on_regions] = self._build(model, on_regions)
        return self._graphs[on_regions]


def _reader(weights: list[keras.Variable]) -> Callable[[], list[Tensor]]:
    """Read them all in one op. A traced function takes a tenth as long as all of SSDLite."""
    import tensorflow as tf
    from tensorflow.python.eager import context, execute

    copies = tf.distribute.get_strategy().experimental_local_results
    handles = [copies(weight.value)[0].handle for weight in weights]
    types = [tf.as_dtype(weight.dtype).as_datatype_enum for weight in weights]
    op = "_ReadVariablesOp", len(handles), handles, ("N", len(handles), "dtypes", types)
    return lambda: execute.quick_execute(*op, context.context()) if handles else []
