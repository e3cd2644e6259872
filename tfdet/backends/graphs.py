"""The compiled graphs behind `detect`: one trace for all image sizes and thresholds."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tfdet.backends.network import Network
from tfdet.common.errors import TfdetError
from tfdet.detection.detects import CanvasBoxes, Detects, Runner
from tfdet.imaging.read import ImageSource
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings
from tfdet.layers.precision import computing_in, gpu_capability, has_depthwise_layers
from tfdet.ops import Tensor


def require_tensorflow(what: str) -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise TfdetError(f"{what} needs KERAS_BACKEND=tensorflow, not {backend}.")


@dataclass
class InferenceGraph(Detects):
    """Runs the network, decoder and NMS on one canvas: a resized, padded image of any size."""

    settings: Settings
    function: Callable[..., Any]
    weights: Any = None
    """Keeps alive the weights that `function` reads but does not own."""

    def __call__(
        self,
        canvas: Tensor,
        extent: Tensor,
        score: float,
        iou: float,
        rows: int,
        wanted: Tensor,
        *regions: Tensor,
    ) -> dict[str, Tensor]:
        """Detect objects. `wanted` is float32, with 1 for each class to find and 0 otherwise."""
        limits = float(score), float(iou), int(rows)
        return dict(self.function(canvas, extent, *limits, wanted, *regions))

    def runner(
        self,
        settings: Settings,
        score: float,
        wanted: np.ndarray,
        regions: np.ndarray | None = None,
    ) -> Runner:
        """Return a runner. `regions` are optional `(n, 4)` proposals in source-image pixels."""
        mask = wanted.astype("float32")

        def run(image: ImageSource, place: Placement, rows: int) -> CanvasBoxes:
            placed = [] if regions is None else [place.to_canvas(regions)[None]]
            canvas = place.render(image, "float32")
            found = self(canvas, place.extent, score, settings.iou, rows, mask, *placed)
            count = int(found["count"])
            boxes, scores, labels = (
                np.asarray(found[key])[:count] for key in ("boxes", "scores", "labels")
            )
            return CanvasBoxes(boxes, scores, labels, float(found["cut"]))

        return run


def live_graph(model: Network, on_regions: bool = False, xla: bool = True) -> InferenceGraph:
    """Return a graph that always reads the model's current weights.

    On backends other than TensorFlow, it runs eagerly.

    Args:
        model: The model to run.
        on_regions: Whether the graph classifies the caller's proposals. It needs a two-stage model.
        xla: Whether to use XLA on a GPU. It compiles for each canvas size, so it only pays off over
            many images.
    """
    if keras.backend.backend() != "tensorflow":
        return InferenceGraph(model.settings, _detect_with(model, on_regions))
    precise = computing_in(model, model.inference_precision)
    return _trace(model, precise, on_regions, xla=xla and gpu_capability() is not None)


def cpu_graph(model: Network, on_regions: bool = False) -> InferenceGraph:
    """Return the fastest graph for this CPU, with a snapshot of the current weights."""
    from tfdet.backends.frozen import as_tensors, frozen
    from tfdet.backends.litert import on_litert
    from tfdet.backends.onednn import as_one_call

    precision = model.inference_precision
    if precision == "float32" and has_depthwise_layers(model) and not model.proposes:
        plain = _trace(model, frozen(model, precision, as_tensors))
        if converted := on_litert(plain.function):
            return InferenceGraph(model.settings, converted)
    return _trace(model, frozen(model, precision, as_one_call), on_regions)


def portable_graph(model: Network, precision: str) -> InferenceGraph:
    """Return a graph that can be saved and run anywhere, with a snapshot of the weights."""
    from tfdet.backends.frozen import as_variables, frozen

    return _trace(model, frozen(model, precision, as_variables))


def _trace(
    model: Network,
    weights: AbstractContextManager[Any],
    on_regions: bool = False,
    xla: bool = False,
) -> InferenceGraph:
    import tensorflow as tf

    signature = [
        tf.TensorSpec((None, None, 3)),
        tf.TensorSpec((2,), "int32"),
        *(tf.TensorSpec((), dtype) for dtype in ("float32", "float32", "int32")),
        tf.TensorSpec((len(model.class_names),)),
        *([tf.TensorSpec((1, None, 4))] if on_regions else []),
    ]
    detect = tf.function(_detect_with(model, on_regions, xla), autograph=False)
    with weights as held:
        return InferenceGraph(model.settings, detect.get_concrete_function(*signature), held)


def _detect_with(model: Network, on_regions: bool, xla: bool = False) -> Callable[..., Any]:
    candidates = model.candidates_in if on_regions else model.candidates
    if xla:  # NMS is left out, because its shapes depend on the thresholds
        import tensorflow as tf

        candidates = tf.function(candidates, jit_compile=True)

    def detect(
        canvas: Tensor,
        extent: Tensor,
        score: Tensor,
        iou: Tensor,
        limit: Tensor,
        wanted: Tensor,
        *regions: Tensor,
    ) -> dict[str, Tensor]:
        boxes, scores = candidates(ops.convert_to_tensor(canvas)[None], extent, *regions)
        return model.select(boxes[0], scores[0], score, iou, limit, wanted)

    return detect
