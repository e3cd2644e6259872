"""A depthwise network on LiteRT, which runs its many small layers in half of TensorFlow's time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdet.common.console import sparing_logging
from tfdet.common.fallback import attempt
from tfdet.runtimes.interpreters import Interpreters


def safe_iou(iou: float) -> float:
    """TFLite's NMS also drops a box at the very threshold, and relies on each to drop itself."""
    return min(max(iou, 1e-6), 1 - 1e-6)


def on_litert(graph: Any) -> Callable[..., dict[str, np.ndarray]] | None:
    """Return the traced function of an `InferenceGraph`, converted for any size, if it can be."""
    if graph.variables:  # of a backbone of the user's; converted from here, they would be NaN
        return None
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], tf.Module())
    with sparing_logging():
        interpreters = attempt(
            lambda: Interpreters(converter.convert()),
            "LiteRT for this model",
            "detect runs on TensorFlow, which is slower",
        )
    if interpreters is None:
        return None

    def detect(canvas: Any, extent: Any, score: float, iou: float, limit: int, wanted: Any) -> Any:
        return interpreters(
            canvas=canvas,
            extent=np.asarray(extent, "int32"),
            score=np.array(score, "float32"),
            iou=np.array(safe_iou(iou), "float32"),
            limit=np.array(limit, "int32"),
            wanted=wanted,
        )

    return detect
