"""What was found in one image."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from tfdet.common.errors import TfdetError
from tfdet.imaging.draw import draw_boxes, read_at_side
from tfdet.imaging.read import ImageSource

ARRAYS = ("boxes", "scores", "labels", "names")
RESERVED_NAMES = {*ARRAYS, "box", "score", "label", "name", "x0", "y0", "x1", "y1"}
NOTEBOOK_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Detection:
    """One row of `Detections`. It also unpacks, as `box, score, label, name`."""

    box: np.ndarray
    score: float
    label: int
    name: str
    extras: dict[str, Any]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.box, self.score, self.label, self.name))


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, best first.

    Attributes:
        boxes: float32 `(n, 4)`, as `x0, y0, x1, y1` in pixels of the upright source image.
        scores: float32 `(n,)`, from 0 to 1.
        labels: int32 `(n,)`, indices into the model's `class_names`.
        names: `(n,)` class names.
        extras: Columns of your own, by name, each with a row for each box.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    names: np.ndarray
    width: int
    height: int
    source: ImageSource = field(repr=False)
    extras: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "extras", dict(self.extras))  # so that copies do not share it

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, which: int | np.integer) -> Detection: ...

    @overload
    def __getitem__(self, which: str) -> np.ndarray: ...

    @overload
    def __getitem__(self, which: slice | np.ndarray | Sequence[int]) -> Detections: ...

    def __getitem__(self, which: Any) -> Detection | np.ndarray | Detections:
        """Return one row, an extra column by its name, or the rows that `select` would."""
        if isinstance(which, str):
            return self.extras[which]
        if not isinstance(which, int | np.integer):
            return self.select(which)
        score, label, name = self.scores[which], self.labels[which], self.names[which]
        extras = {key: column[which] for key, column in self.extras.items()}
        return Detection(self.boxes[which], float(score), int(label), str(name), extras)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Add an extra column, which then follows its boxes through indexing and `to_dict`."""
        if not isinstance(name, str) or name in RESERVED_NAMES:
            raise TfdetError(f"An extra column needs a name of its own, not {name!r}.")
        if (column := np.array(values)).shape[:1] != (len(self),):
            raise TfdetError(
                f"The column {name!r} needs a row for each of the {len(self)} boxes, but its shape "
                f"is {column.shape}."
            )
        self.extras[name] = column

    def select(self, which: Any) -> Detections:
        """Return the detections that a mask, a slice or a list of indices picks."""
        extras = {name: column[which] for name, column in self.extras.items()}
        return replace(self, **{name: getattr(self, name)[which] for name in ARRAYS}, extras=extras)

    def joined(self, parts: Sequence[Detections]) -> Detections:
        """Return this image with the detections of all the `parts`, in their order."""
        arrays: Any = {name: np.concatenate([getattr(x, name) for x in parts]) for name in ARRAYS}
        extras = {name: np.concatenate([each[name] for each in parts]) for name in self.extras}
        return replace(self, **arrays, extras=extras)

    def draw(self, side: int | None = None, *, captions: bool = True) -> Image.Image:
        """Return the source image with the boxes, names and scores, resized to a longer `side`."""
        return self.draw_with([f"{score:.2f}" if captions else None for score in self.scores], side)

    def draw_with(self, remarks: Sequence[str | None], side: int | None = None) -> Image.Image:
        """As `draw`, with a remark after each name, or None for a box without a caption."""
        image, scale = read_at_side(self.source, (self.height, self.width), side)
        return draw_boxes(image, self.boxes * scale, self.labels, self.names.tolist(), remarks)

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        side = int(np.clip(max(self.width, self.height), NOTEBOOK_SIDE // 2, NOTEBOOK_SIDE))
        self.draw(side).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    def to_dict(self) -> dict[str, Any]:
        """Return what `tfdet detect --json` prints."""
        is_path = isinstance(self.source, str | os.PathLike)
        return {
            "image": str(self.source) if is_path else None,
            "width": self.width,
            "height": self.height,
            "detections": [
                {
                    "box": [round(x, 2) for x in row.box.tolist()],
                    "score": round(row.score, 5),
                    "label": row.label,
                    "name": row.name,
                    **{name: np.asarray(value).tolist() for name, value in row.extras.items()},
                }
                for row in self
            ],
        }

    def to_columns(self) -> dict[str, Any]:
        """Return `x0`, `y0`, `x1`, `y1`, `score`, `label`, `name` and the extras, for a table."""
        corners = dict(zip(("x0", "y0", "x1", "y1"), self.boxes.T, strict=True))
        extras = {name: x if x.ndim == 1 else list(x) for name, x in self.extras.items()}
        return corners | {"score": self.scores, "label": self.labels, "name": self.names} | extras
