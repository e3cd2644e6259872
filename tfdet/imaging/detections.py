"""What was found in one image."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from tfdet.imaging.draw import draw_boxes
from tfdet.imaging.read import ImageSource, read_image

ARRAYS = ("boxes", "scores", "labels", "names")
NOTEBOOK_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, best first.

    Attributes:
        boxes: float32 `(n, 4)`, as `x0, y0, x1, y1` in pixels of the upright source image.
        scores: float32 `(n,)`, from 0 to 1.
        labels: int32 `(n,)`, indices into the model's `class_names`.
        names: `(n,)` class names.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    names: np.ndarray
    width: int
    height: int
    source: ImageSource = field(repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, which: Any) -> Detections:
        """Return the detections that a mask, a slice or a list of indices picks."""
        return replace(self, **{name: getattr(self, name)[which] for name in ARRAYS})

    def joined(self, parts: Sequence[Detections]) -> Detections:
        """Return this image with the detections of all the `parts`, in their order."""
        arrays: Any = {name: np.concatenate([getattr(x, name) for x in parts]) for name in ARRAYS}
        return replace(self, **arrays)

    def draw(self, side: int | None = None) -> Image.Image:
        """Return the source image with the boxes, names and scores, resized to a longer `side`."""
        return self.draw_with([f"{score:.2f}" for score in self.scores], side)

    def draw_with(self, remarks: Sequence[str | None], side: int | None = None) -> Image.Image:
        """As `draw`, with a remark after each name, or None for a box without a caption."""
        scale = side / max(self.width, self.height) if side else 1
        size = max(1, round(self.height * scale)), max(1, round(self.width * scale))
        image = read_image(self.source, size if side else None)
        return draw_boxes(image, self.boxes * scale, self.labels, self.names.tolist(), remarks)

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        side = int(np.clip(max(self.width, self.height), NOTEBOOK_SIDE // 2, NOTEBOOK_SIDE))
        self.draw(side).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    def to_dict(self) -> dict[str, Any]:
        """Return what `tfdet detect --json` prints."""
        is_path = isinstance(self.source, str | os.PathLike)
        rows = zip(
            self.boxes.tolist(), self.scores.tolist(), self.labels.tolist(), self.names, strict=True
        )
        return {
            "image": str(self.source) if is_path else None,
            "width": self.width,
            "height": self.height,
            "detections": [
                {
                    "box": [round(x, 2) for x in box],
                    "score": round(score, 5),
                    "label": label,
                    "name": name,
                }
                for box, score, label, name in rows
            ],
        }
