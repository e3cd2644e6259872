"""Run a TFLite graph from any thread, without TensorFlow."""

import queue
import threading
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfdet.common.threads import cpu_count, is_worker_thread

MAX_COPIED_BYTES = 2**26
"""Each interpreter copies the weights, so a graph larger than this gets only one interpreter."""


class Interpreters:
    """A pool of TFLite interpreters for one graph.

    A single image runs on an interpreter that uses every core. When images run in parallel, each
    gets a single-threaded interpreter, because an interpreter's threads busy-wait for each other
    and slow down badly if they share cores.
    """

    def __init__(self, graph: bytes) -> None:
        self._graph = graph
        self._wide, self._lock = self._open(cpu_count()), threading.Lock()
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        if not (is_worker_thread() and len(self._graph) <= MAX_COPIED_BYTES):
            with self._lock:
                return dict(self._wide(**inputs))
        try:
            narrow = self._idle.get_nowait()
        except queue.Empty:
            narrow = self._open(1)
        outputs = dict(narrow(**inputs))
        self._idle.put(narrow)
        return outputs

    def _open(self, threads: int) -> Any:
        return Interpreter(model_content=self._graph, num_threads=threads).get_signature_runner()
