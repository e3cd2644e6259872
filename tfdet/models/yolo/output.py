"""The last layers of the YOLO networks."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from tfdet.layers.blocks import DenseBlock
from tfdet.models.predictors import Predictor
from tfdet.ops import Tensor

OBJECT_PRIOR = 0.01


@keras.saving.register_keras_serializable("tfdet")
class YoloOutput(Predictor):
    """Predicts x, y, width, height, objectness and the class logits for each anchor."""

    def __init__(self, anchors: int, classes: int, **kwargs: Any) -> None:
        super().__init__(anchors, 5 + classes, **kwargs)
        self.classes = classes

    def build(self, input_shape: Sequence[int]) -> None:
        super().build(input_shape)
        # Start with low objectness, or the first steps are spent suppressing false positives.
        bias = [0, 0, 0, 0, _logit(OBJECT_PRIOR)] + [_logit(0.9 / self.classes)] * self.classes
        self.bias.assign(np.tile(bias, self.anchors))

    def for_classes(self, sources: Sequence[int | None]) -> Self:
        kept = {5 + new: 5 + old for new, old in enumerate(sources) if old is not None}
        return self._remade({i: i for i in range(5)} | kept, classes=len(sources))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"classes": self.classes}


@keras.saving.register_keras_serializable("tfdet")
class CellOutput(Predictor, DenseBlock):
    """YOLOv1's last dense layer, as `(batch, side, side, boxes * 5 + classes)`.

    Its units are in Darknet's order: every cell's classes, then confidences, then boxes.
    """

    def __init__(
        self, side: int, boxes: int, classes: int, kernel_size: int = 1, **kwargs: Any
    ) -> None:
        values = side**2 * (classes + 5 * boxes)
        super().__init__(values=values, kernel_size=kernel_size, **kwargs | {"anchors": 1})
        self.side = side
        self.boxes = boxes
        self.classes = classes

    def build(self, input_shape: Sequence[int]) -> None:
        super().build(input_shape)
        # Start with boxes centred in their cells, and give a cell's boxes different sizes.
        self.kernel.assign(self.kernel * 0.1)
        boxes = [[0.5, 0.5, root, root] for root in np.linspace(0.4, 0.6, self.boxes)]
        bias = np.tile(np.ravel(boxes), self.side**2)
        self.bias.assign(np.pad(bias, (self.filters - len(bias), 0)))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        cells = self.side**2
        flat = ops.reshape(super().call(x), (-1, self.filters))
        classes, confidences, boxes = ops.split(
            flat, [cells * self.classes, cells * (self.classes + self.boxes)], axis=1
        )
        boxes = ops.concatenate([ops.reshape(boxes, (-1, 4)), ops.reshape(confidences, (-1, 1))], 1)
        grid = (-1, self.side, self.side)
        parts = (
            ops.reshape(boxes, (*grid, 5 * self.boxes)),
            ops.reshape(classes, (*grid, self.classes)),
        )
        return ops.concatenate(parts, axis=3)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return input_shape[0], self.side, self.side, 5 * self.boxes + self.classes

    def for_classes(self, sources: Sequence[int | None]) -> Self:
        cells, classes = self.side**2, len(sources)
        kept = {
            cell * classes + new: cell * self.classes + old
            for cell in range(cells)
            for new, old in enumerate(sources)
            if old is not None
        }
        rest = {
            cells * classes + i: cells * self.classes + i for i in range(cells * 5 * self.boxes)
        }
        return self._remade(kept | rest, classes=classes)

    def get_config(self) -> dict[str, Any]:
        names = ("side", "boxes", "classes", "kernel_size")
        return super().get_config() | {name: getattr(self, name) for name in names}


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
