"""Decode the raw outputs of YOLOv2 and YOLOv3 into boxes and class scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from tfdet.models.decoder import Decoder
from tfdet.ops import Tensor, tree
from tfdet.ops.boxes import from_centres

MAX_LOG_SIZE = 10.0  # keeps areas finite, and still allows boxes larger than any image


class Logits(NamedTuple):
    """The raw outputs as `(batch, predictions, n)`, ordered by scale, row, column and anchor."""

    centre: Tensor
    size: Tensor
    objectness: Tensor
    classes: Tensor


class Grid(NamedTuple):
    """Each prediction's cell (column and row), stride, anchor and reach, as `(predictions, 2)`."""

    cells: Tensor
    strides: Tensor
    anchors: Tensor
    reaches: Tensor


@keras.saving.register_keras_serializable("tfdet")
@dataclass(frozen=True)
class YoloDecoder(Decoder):
    """Decodes one `(batch, rows, columns, anchors * (5 + classes))` tensor for each scale.

    Attributes:
        strides: The stride of each scale, in the order of the outputs.
        anchors: Each scale's anchors, as `(width, height)` in input pixels.
        reach: The side, in cells, of the square in which a cell can place a box's centre. It is one
            number for all scales, or one for each. Darknet calls it `scale_x_y`.
    """

    strides: Sequence[int]
    anchors: Sequence[Sequence[Sequence[float]]]
    reach: float | Sequence[float] = 1.0

    @property
    def scales(self) -> list[tuple[int, Sequence[Sequence[float]], float]]:
        """The stride, anchors and reach of each scale."""
        reaches = np.broadcast_to(self.reach, len(self.strides)).tolist()
        return list(zip(self.strides, self.anchors, reaches, strict=True))

    def __call__(self, outputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        outputs = keras.tree.flatten(outputs)  # Keras unwraps a list of one output
        raw = self.flatten(outputs)
        scores = ops.sigmoid(raw.objectness) * self.class_scores(raw.classes)
        return self.boxes(raw, self.grid(outputs)), scores

    def class_scores(self, logits: Tensor) -> Tensor:
        return ops.sigmoid(logits)

    def flatten(self, outputs: Sequence[Tensor]) -> Logits:
        scales = [
            ops.reshape(output, (ops.shape(output)[0], -1, output.shape[-1] // len(anchors)))
            for output, anchors in zip(outputs, self.anchors, strict=True)
        ]
        return Logits(*ops.split(ops.concatenate(scales, axis=1), [2, 4, 5], axis=2))

    def grid(self, outputs: Sequence[Tensor]) -> Grid:
        scales = []
        for output, (stride, anchors, reach) in zip(outputs, self.scales, strict=True):
            _, rows, columns, _ = ops.shape(output)
            index = ops.arange(rows * columns * len(anchors), dtype="int32")
            cell = index // len(anchors)
            cells = ops.cast(ops.stack([cell % columns, cell // columns], axis=1), "float32")
            priors = ops.take(np.array(anchors, "float32"), index % len(anchors), axis=0)
            ones = ops.ones_like(cells)
            scales.append((cells, ones * stride, priors, ones * reach))
        return Grid(*(ops.concatenate(parts, axis=0) for parts in zip(*scales, strict=True)))

    def offsets(self, raw: Logits, grid: Grid) -> Tensor:
        """Return each centre's distance, in cells, from its cell's corner."""
        return (ops.sigmoid(raw.centre) - 0.5) * grid.reaches + 0.5

    def boxes(self, raw: Logits, grid: Grid) -> Tensor:
        size = ops.exp(ops.minimum(raw.size, MAX_LOG_SIZE)) * grid.anchors
        return from_centres((grid.cells + self.offsets(raw, grid)) * grid.strides, size)


@keras.saving.register_keras_serializable("tfdet")
@dataclass(frozen=True)
class SoftmaxDecoder(YoloDecoder):
    """A `YoloDecoder` for mutually exclusive classes, like Darknet's `[region]` layer.

    Attributes:
        parents: Each class's parent, if the classes form a tree. Each box then gets a single class,
            found by descending the tree, and its score is its objectness.
        threshold: The descent stops when the next class's probability is not above this.
    """

    parents: Sequence[int] | None = None
    threshold: float = 0.5

    def class_scores(self, logits: Tensor) -> Tensor:
        if self.parents is None:
            return ops.softmax(logits) if logits.shape[-1] > 1 else ops.ones_like(logits)
        labels = tree.descend(logits, self.parents, self.threshold)
        return ops.cast(labels[..., None] == np.arange(len(self.parents), dtype="int32"), "float32")

    def log_probabilities(self, logits: Tensor) -> Tensor:
        if self.parents is None:
            return ops.log_softmax(logits)
        return tree.log_probabilities(logits, self.parents)
