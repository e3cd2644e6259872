"""The compiled graph behind `detect`: one trace for all image sizes and thresholds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops

from tfdet.backbones.layers import ConvBlock, walk
from tfdet.errors import TfdetError
from tfdet.imaging.detect import Runner
from tfdet.imaging.read import ImageSource
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings
from tfdet.models.precision import computing_in, gpu_capability
from tfdet.ops import Tensor

if TYPE_CHECKING:
    from tfdet.models.detector import Detector


MAX_CONSTANT_SIZE = 2**23


def require_tensorflow(what: str) -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise TfdetError(f"{what} needs KERAS_BACKEND=tensorflow, not {backend}.")


@contextmanager
def frozen(model: keras.Model, precision: str, to_save: bool = False) -> Iterator[list[Any]]:
    """Have graphs traced in here hold the folded weights as they are now. Keep what this yields.

    oneDNN lays a constant kernel out for the processor once, but a variable on every call. Yet a
    constant is copied many times over, and dozens if the graph is saved and loaded.
    """
    import tensorflow as tf

    def hold(value: Tensor) -> Any:
        is_constant = not to_save and value.shape.num_elements() <= MAX_CONSTANT_SIZE
        return value.numpy() if is_constant else tf.Variable(value, trainable=False)

    blocks = [layer for layer in walk(model) if isinstance(layer, ConvBlock)]
    with computing_in(model, precision):
        held = [[hold(value) for value in block.folded()] for block in blocks]
        try:
            for block, values in zip(blocks, held, strict=True):
                block.frozen = partial(map, tf.convert_to_tensor, values)
            yield held
        finally:
            for block in blocks:
                block.frozen = None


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
            *regions: Tensor,
        ) -> dict[str, Tensor]:
            boxes, scores = candidates(canvas[None], extent, *regions)
            return model.select(boxes[0], scores[0], score, iou, limit)

        self._detect: Callable[..., Any] = detect
        if keras.backend.backend() != "tensorflow":
            return
        import tensorflow as tf

        if precision is None and gpu_capability() is not None:  # on a CPU, oneDNN is the faster
            candidates = tf.function(candidates, jit_compile=True)
        signature = [
            tf.TensorSpec((None, None, 3)),
            tf.TensorSpec((2,), "int32"),
            *(tf.TensorSpec((), dtype) for dtype in ("float32", "float32", "int32")),
            *([tf.TensorSpec((1, None, 4))] if on_regions else []),
        ]
        to_save, precision = precision is not None, precision or model.inference_precision
        with (
            frozen(model, precision, to_save) if freeze else computing_in(model, precision) as held
        ):
            self._held = held
            self._detect = tf.function(detect, autograph=False).get_concrete_function(*signature)

    def __call__(
        self, canvas: Tensor, extent: Tensor, settings: Settings, score: float, *regions: Tensor
    ) -> dict[str, Tensor]:
        limits = float(score), float(settings.iou), int(settings.max_detections)
        canvas, extent, *rest = map(ops.convert_to_tensor, (canvas, extent, *regions))
        return dict(self._detect(canvas, extent, *limits, *rest))

    def runner(self, settings: Settings, score: float, *regions: np.ndarray) -> Runner:
        """`regions`, if the graph takes them, are `(n, 4)` in pixels of the source image."""

        def run(image: ImageSource, place: Placement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            placed = (place.to_canvas(boxes)[None] for boxes in regions)
            found = self(place.render(image, "float32"), place.extent, settings, score, *placed)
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
        self._buffers: list[np.ndarray] = []

    def get(self, model: "Detector", on_regions: bool = False) -> InferenceGraph:
        if keras.backend.backend() != "tensorflow":
            return InferenceGraph(model, False, None, on_regions)
        import tensorflow as tf

        if not self._graphs:
            self._freeze = gpu_capability() is None
            watched = [weight.value for weight in model.weights] if self._freeze else []
            read = tf.function(lambda: [variable.value() for variable in watched], autograph=False)
            self._read = read.get_concrete_function()
        # TensorFlow copies on write: while we hold a view of a variable, any change to the
        # variable moves it to new memory. So this check is exact, and reads no weights.
        buffers = [np.asarray(memoryview(value)) for value in self._read()]
        if not all(map(np.may_share_memory, buffers, self._buffers)):
            self._graphs.clear()
        self._buffers = buffers
        if on_regions not in self._graphs:
            self._graphs[on_regions] = InferenceGraph(model, self._freeze, None, on_regions)
        return self._graphs[on_regions]
