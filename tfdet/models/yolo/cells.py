"""The decoder and the loss for YOLOv1's grid of cells."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from tfdet.models.decoder import Decoder
from tfdet.models.loss import DetectionLoss
from tfdet.ops import Tensor, replicas
from tfdet.ops.boxes import centres, from_centres, iou, sizes
from tfdet.ops.matching import gather_rows, settle_claims


class Cells(NamedTuple):
    """YOLOv1's raw output, split into its parts.

    `classes` is `(batch, cells, classes)`, because a cell's boxes share their class scores. The
    other parts are `(batch, cells, boxes, n)`.
    """

    offset: Tensor
    """The offset of the box's centre from its cell's top-left corner, in cells."""
    root_size: Tensor
    """The square roots of the width and height, as fractions of the input size."""
    confidence: Tensor
    classes: Tensor

    @property
    def side(self) -> int:
        return round(self.classes.shape[1] ** 0.5)

    @property
    def corners(self) -> np.ndarray:
        """The `(cells, 1, 2)` top-left corners of the cells, as column and row."""
        return np.indices((self.side,) * 2, "float32")[::-1].reshape(2, -1).T[:, None]


@keras.saving.register_keras_serializable("tfdet")
@dataclass(frozen=True)
class CellDecoder(Decoder):
    """Decodes YOLOv1's `(batch, side, side, boxes_per_cell * 5 + classes)` output."""

    input_side: int
    boxes_per_cell: int

    def split(self, outputs: Tensor) -> Cells:
        _, rows, columns, values = outputs.shape
        flat = ops.reshape(outputs, (-1, rows * columns, values))
        boxes, classes = ops.split(flat, [5 * self.boxes_per_cell], axis=2)
        boxes = ops.reshape(boxes, (-1, rows * columns, self.boxes_per_cell, 5))
        offset, root_size, confidence = ops.split(boxes, [2, 4], axis=3)
        return Cells(offset, root_size, confidence, classes)

    def boxes(self, raw: Cells) -> Tensor:
        centre = (raw.offset + raw.corners) / raw.side
        return from_centres(centre, ops.square(raw.root_size)) * self.input_side


@keras.saving.register_keras_serializable("tfdet")
class YoloV1Loss(DetectionLoss):
    """YOLOv1's loss: the paper's sum of squared errors, halved as in Darknet.

    Each cell is assigned the first object whose centre it contains. The cell's box with the highest
    IoU is responsible for that object, and the IoU is the target for its confidence.

    Args:
        box_weight: The weight of the errors in a responsible box's centre and in the square roots
            of its size. The paper calls it lambda_coord.
        empty_weight: The weight of the confidence error of all other boxes. The paper calls it
            lambda_noobj.
        **kwargs: Passed to `DetectionLoss`: `decoder` and `name`.

    Example:
        ```python
        model = tfdet.build_yolov1(num_classes=3, variant="tiny", input_size=128)
        model.compile(loss=tfdet.losses.YoloV1Loss(empty_weight=0.25))
        ```
    """

    part_names = ("box_loss", "objectness_loss", "class_loss")

    def __init__(self, box_weight: float = 5.0, empty_weight: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.box_weight = box_weight
        self.empty_weight = empty_weight

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Tensor) -> tuple[Tensor, ...]:
        decoder = self.required_decoder()
        raw = decoder.split(outputs)
        owners = _first_in_each_cell(boxes / decoder.input_side, labels, raw.side)
        occupied, owners = ops.cast(owners >= 0, "float32")[..., None], ops.maximum(owners, 0)
        targets = gather_rows(boxes, owners)[:, :, None] / decoder.input_side
        predicted = ops.stop_gradient(decoder.boxes(raw)) / decoder.input_side

        overlap = iou(predicted, targets)
        distance = _squared(centres(predicted) - centres(targets))
        distance += _squared(sizes(predicted) - sizes(targets))
        best = ops.argmax(ops.where(overlap > 0, overlap, -distance), axis=2)
        responsible = occupied * ops.one_hot(best, decoder.boxes_per_cell, dtype="float32")

        box_error = _squared(raw.offset - (centres(targets) * raw.side - raw.corners))
        box_error += _squared(raw.root_size - ops.sqrt(ops.relu(sizes(targets))))
        confidence_error = _squared(raw.confidence - (responsible * overlap)[..., None])
        classes = ops.one_hot(gather_rows(labels, owners), raw.classes.shape[-1], dtype="float32")
        parts = (
            self.box_weight * responsible * box_error,
            (responsible + self.empty_weight * (1 - responsible)) * confidence_error,
            occupied * ops.square(raw.classes - classes),
        )
        images = replicas.divisor(ops.shape(boxes)[0])
        return tuple(ops.sum(part) / (2 * images) for part in parts)

    def get_config(self) -> dict[str, Any]:
        weights = {"box_weight": self.box_weight, "empty_weight": self.empty_weight}
        return super().get_config() | weights


def _first_in_each_cell(boxes: Tensor, labels: Tensor, side: int) -> Tensor:
    column, row = ops.unstack(ops.clip(ops.floor(centres(boxes) * side), 0, side - 1), 2, axis=-1)
    earliness = 1 / (1 + ops.arange(ops.shape(labels)[1], dtype="float32"))
    cells = ops.cast(row * side + column, "int32")
    return settle_claims(cells, ops.where(labels >= 0, earliness, -1.0), side**2)


def _squared(errors: Tensor) -> Tensor:
    return ops.sum(ops.square(errors), axis=-1)
