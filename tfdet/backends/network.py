"""The model interface that the inference back ends and the exporters use for every family."""

from contextlib import nullcontext
from typing import Any, Self

from tfdet.backends.replicated import Replicated
from tfdet.common.errors import check_choice
from tfdet.detection.detects import Detects
from tfdet.layers.precision import PRECISIONS, best_precision, computing_in, has_depthwise_layers
from tfdet.ops import Tensor


class Network(Detects, Replicated):
    """A Keras model that produces candidate boxes and runs NMS on them, in a chosen precision."""

    proposes = False
    """Whether the model has a region proposal stage, which runs an NMS of its own."""
    _precision = "auto"

    def candidates(self, images: Tensor, extent: Tensor = None) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def select(
        self,
        boxes: Tensor,
        scores: Tensor,
        score: Tensor,
        iou: Tensor,
        limit: Tensor,
        wanted: Tensor = None,
    ) -> dict[str, Tensor]:
        raise NotImplementedError

    def twin(self) -> Self:
        raise NotImplementedError

    @property
    def precision(self) -> str:
        """The dtype that `fit`, `predict` and `detect` compute in.

        Set it to "float32", "bfloat16", "float16" or "auto". With "auto", reading it gives the
        dtype chosen for this machine, and `inference_precision` may differ from it.
        """
        return best_precision() if self._precision == "auto" else self._precision

    @precision.setter
    def precision(self, precision: str) -> None:
        check_choice("precision", precision, PRECISIONS)
        self._precision = precision
        self._forget_graphs()

    @property
    def inference_precision(self) -> str:
        """The dtype of `predict` and `detect`. "auto" avoids bfloat16 if it would cost accuracy."""
        if (
            self._precision == "auto"
            and self.precision == "bfloat16"
            and has_depthwise_layers(self)
        ):
            return "float32"
        return self.precision

    def call(self, inputs: Tensor, training: bool | None = None, mask: Any = None) -> Any:
        self.settings.check_canvas(inputs.shape[1:3])
        with computing_in(self, self.precision, training=True) if training else nullcontext():
            return super().call(inputs, training=training, mask=mask)

    def _forget_graphs(self, training_too: bool = True) -> None:
        """Drop the traced graphs, after a change to anything that they hold as a constant."""
        self.predict_function = None
        if training_too:
            self.train_function = self.test_function = None
