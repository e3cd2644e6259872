"""The compiled graph behind `detect`: one trace for all image sizes and thresholds."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops

from tfdet.errors import TfdetError
from tfdet.imaging.detect import Runner
from tfdet.imaging.read import ImageSource
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings
from tfdet.models.precision import computing_in, gpu_capability, is_delicate
from tfdet.ops import Tensor

if TYPE_CHECKING:
    from tfdet.models.detector import Detector


def require_tensorflow(what: str) -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise TfdetError(f"{what} needs KERAS_BACKEND=tensorflow, not {backend}.")


class InferenceGraph:
    """Network, decoder and NMS for one canvas of any size. On other backends, it runs op by op.

    Args:
        freeze: Take the weights as they are now, rather than follow them.
        precision: If given, the graph is to be saved for any machine; if not, it is for this one.
        on_regions: Classify regions that the caller supplies, as a two-stage model can.
    """

    def __init__(
        self,
        model: "Detector",
        freeze: bool,
        precision: str | None = None,
        on_regions: bool = False,
    ) -> None:
        candidates = model.candidates_in if on_regions else model.candidates

        def detect(
            canvas: Tensor,
            extent: Tensor,
            score: Tensor,
            iou: Tensor,
            limit: Tensor,
            wanted: Tensor,
            *regions: Tensor,
        ) -> dict[str, Tensor]:
            boxes, scores = candidates(canvas[None], extent, *regions)
            return model.select(boxes[0], scores[0] * wanted, score, iou, limit)

        self._detect: Callable[..., Any] = lambda canvas, *rest: detect(ops.array(canvas), *rest)
        if keras.backend.backend() != "tensorflow":
            return
        import tensorflow as tf

        from tfdet.models.frozen import as_tensors, as_variables, frozen
        from tfdet.models.litert import on_litert
        from tfdet.models.onednn import as_one_call

        def trace(weights: AbstractContextManager[Any]) -> Any:
            signature = [
                tf.TensorSpec((None, None, 3)),
                tf.TensorSpec((2,), "int32"),
                *(tf.TensorSpec((), dtype) for dtype in ("float32", "float32", "int32")),
                tf.TensorSpec((len(model.class_names),)),
                *([tf.TensorSpec((1, None, 4))] if on_regions else []),
            ]
            with weights as self._held:
                return tf.function(detect, autograph=False).get_concrete_function(*signature)

        to_save, precision = precision is not None, precision or model.inference_precision
        if not to_save and gpu_capability() is not None:  # on a CPU, oneDNN is the faster
            candidates = tf.function(candidates, jit_compile=True)
        if not freeze:
            self._detect = trace(computing_in(model, precision))
        elif to_save:
            self._detect = trace(frozen(model, precision, as_variables))
        else:
            is_light = (
                precision == "float32" and is_delicate(model) and model.family != "faster-rcnn"
            )
            converted = is_light and on_litert(trace(frozen(model, precision, as_tensors)))
            self._detect = converted or trace(frozen(model, precision, as_one_call))

    def __call__(
        self,
        canvas: Tensor,
        extent: Tensor,
        settings: Settings,
        score: float,
        wanted: np.ndarray | bool = True,
        *regions: Tensor,
    ) -> dict[str, Tensor]:
        limits = float(score), float(settings.iou), int(settings.max_detections)
        classes = np.full(len(settings.class_names), wanted, "float32")
        return dict(self._detect(canvas, extent, *limits, classes, *regions))

    def runner(
        self,
        settings: Settings,
        score: float,
        wanted: np.ndarray | bool = True,
        *regions: np.ndarray,
    ) -> Runner:
        """`regions`, if the graph takes them, are `(n, 4)` in pixels of the source image."""

        def run(image: ImageSource, place: Placement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            placed = (place.to_canvas(boxes)[None] for boxes in regions)
            canvas = place.render(image, "float32")
            found = self(canvas, place.extent, settings, score, wanted, *placed)
            count = int(found["count"])
            boxes, scores, labels = (
                np.asarray(found[key])[:count] for key in ("boxes", "scores", "labels")
            )
            return boxes, scores, labels

        return run


class InferenceCache:
    """Keeps a model's graphs for as long as its weights stay the same."""

    def __init__(self) -> None:
        self._graphs: dict[bool, InferenceGraph] = {}
        self._views: list[np.ndarray] = []

    def get(self, model: "Detector", on_regions: bool = False) -> InferenceGraph:
        if keras.backend.backend() != "tensorflow":
            return InferenceGraph(model, False, None, on_regions)
        if not self._graphs:
            self._freeze = gpu_capability() is None
            self._read = _reader(model.weights if self._freeze else [])
        # TensorFlow copies on write: while we hold a view of a variable, any change to the
        # variable moves it to new memory. So this check is exact, and reads no weights.
        values = self._read()
        if not (self._graphs and all(map(np.may_share_memory, values, self._views))):
            self._graphs.clear()
            self._views = [np.asarray(memoryview(value)) for value in values]
        if on_regions not in self._graphs:
            self._graphs[on_regions] = InferenceGraph(model, self._freeze, None, on_regions)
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
