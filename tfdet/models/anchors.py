"""The layer that generates anchors for a feature map, and a model's `anchors` property."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tfdet.common.errors import TfdetError
from tfdet.ops import Tensor
from tfdet.ops.boxes import from_centres

Anchors = Sequence[Sequence[float]] | np.ndarray
"""`(width, height)` pairs in input pixels."""


@keras.saving.register_keras_serializable("tfdet")
class AnchorGrid(keras.layers.Layer):
    """Generates the anchor boxes of every cell of a feature map.

    It takes `[feature map, images]` and returns `(batch, rows * columns * anchors, 4)` boxes.

    Args:
        sizes: The anchors of one cell.
        step: The distance between cells in pixels. If None, it is the image size divided by the
            feature map's size.
        centred: Whether to centre the anchors in their cells. If False, they are centred on the
            cells' top-left corners and the step is rounded down, as in torchvision's RPN.
    """

    needs_float32 = True

    def __init__(
        self, sizes: Anchors, step: int | None = None, centred: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32", "autocast": False})
        self.sizes = np.array(sizes, float)
        self.step = step
        self.centred = centred

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        (batch, rows, columns, _), (_, height, width, _) = map(ops.shape, inputs)
        image, grid = (ops.array(size, "float32") for size in ([width, height], [columns, rows]))
        step = self.step or (image / grid if self.centred else ops.floor(image / grid))
        cell = ops.arange(rows * columns, dtype="int32")
        cells = ops.cast(ops.stack([cell % columns, cell // columns], axis=1), "float32")
        points = (cells + 0.5 * self.centred) * step
        boxes = from_centres(points[:, None], self.sizes.astype("float32"))
        return ops.tile(ops.reshape(boxes, (1, -1, 4)), (batch, 1, 1))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, rows, columns, _ = input_shape[0]
        return batch, rows and columns and rows * columns * len(self.sizes), 4

    def get_config(self) -> dict[str, Any]:
        sizes = self.sizes.tolist()
        return {"name": self.name, "sizes": sizes, "step": self.step, "centred": self.centred}


def joined(outputs: Any, *keys: str) -> list[Tensor]:
    """Concatenate the levels of each named output into one `(batch, n, ...)` tensor."""
    return [ops.concatenate(outputs[key], axis=1) for key in keys]


def anchor_pairs(anchors: Anchors) -> np.ndarray:
    """Return the anchors as an `(n, 2)` array, or raise if they are not valid."""
    sizes = np.asarray(anchors, float)
    if sizes.shape[1:] != (2,) or not sizes.size or not ((sizes > 0) & np.isfinite(sizes)).all():
        raise TfdetError("Anchors must be positive (width, height) pairs.")
    return sizes


class HasAnchors:
    """Gives a model the `anchors` property, which by default reads its `AnchorGrid` layers."""

    matches_by_overlap = True
    """Whether anchors are matched to objects by IoU. If False, they are matched by shape alone."""

    @property
    def anchors(self) -> np.ndarray:
        """The anchors' `(width, height)` in input pixels, from the finest level to the coarsest."""
        return np.concatenate([np.zeros((0, 2)), *self.anchors_by_level], dtype="float32")

    @anchors.setter
    def anchors(self: Any, anchors: Anchors) -> None:
        if not (counts := [len(level) for level in self.anchors_by_level]):
            raise TfdetError("This network has no anchors, so they cannot be set.")
        if len(sizes := anchor_pairs(anchors)) != sum(counts):
            raise TfdetError(f"This network takes {sum(counts)} anchors, not {len(sizes)}.")
        self._set_anchors(np.split(sizes, np.cumsum(counts)[:-1]))
        self._forget_graphs()

    @property
    def anchors_by_level(self) -> list[np.ndarray]:
        return [grid.sizes for grid in self._grids()]

    def _set_anchors(self, levels: list[np.ndarray]) -> None:
        for grid, sizes in zip(self._grids(), levels, strict=True):
            grid.sizes = sizes

    def _grids(self: Any) -> list[AnchorGrid]:
        grids = (layer for layer in self.layers if isinstance(layer, AnchorGrid))
        return sorted(grids, key=lambda grid: grid.name)
