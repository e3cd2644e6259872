"""Run depthwise networks on LiteRT, which is twice as fast as TensorFlow on their small layers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdet.common.console import keeping_logging_config
from tfdet.common.fallback import attempt
from tfdet.runtimes.interpreters import Interpreters


def safe_iou(iou: float) -> float:
    """Keep the IoU threshold strictly between 0 and 1.

    TFLite's NMS also suppresses a box whose IoU equals the threshold, and it relies on each kept
    box suppressing itself.
    """
    return min(max(iou, 1e-6), 1 - 1e-6)


def on_litert(graph: Any) -> Callable[..., dict[str, np.ndarray]] | None:
    """Convert an `InferenceGraph`'s function to LiteRT for any size. Return None on failure."""
    if graph.variables:  # a custom backbone's variables would become NaN in the conversion
        return None
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], tf.Module())
    with keeping_logging_config():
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
