"""The objects that a model detected in one image."""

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
    """One detected object: a row of `Detections`. It unpacks as `box, score, label, name`.

    Attributes:
        box: The corners `x0, y0, x1, y1`, in pixels of the source image.
        score: The confidence, from 0 to 1.
        label: The index of the class in the model's `class_names`.
        name: The name of the class.
        extras: This row's value in each extra column, by column name.

    Example:
        ```python
        found = tfdet.load("runs/cells/model.keras").detect("photo.jpg")
        for detection in found:
            print(detection.name, detection.score, detection.box)
        ```
    """

    box: np.ndarray
    score: float
    label: int
    name: str
    extras: dict[str, Any]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.box, self.score, self.label, self.name))


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects detected in one image, sorted from the highest score to the lowest.

    An integer index gives one `Detection`, and a mask, slice or list of indices gives a subset.
    Assigning to a string key, as in `found["area"] = areas`, adds an extra column.

    Attributes:
        boxes: A float32 `(n, 4)` array of `x0, y0, x1, y1`, in pixels of the source image after any
            EXIF rotation.
        scores: A float32 `(n,)` array of confidences, from 0 to 1.
        labels: An int32 `(n,)` array of indices into the model's `class_names`.
        names: An `(n,)` array of class names.
        width: The width of the source image in pixels.
        height: The height of the source image in pixels.
        source: The image as it was passed to `detect`. `draw` reads it again.
        extras: Your own columns, by name. Each has one row for each box.

    Example:
        ```python
        found = tfdet.load("runs/cells/model.keras").detect("photo.jpg")
        found["box_width"] = found.boxes[:, 2] - found.boxes[:, 0]
        print(len(found), found[found.scores > 0.5].names)
        ```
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
        """Return one row for an integer, an extra column for a string, and otherwise a subset."""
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
            raise TfdetError(
                f"{name!r} cannot name an extra column. Use a string that is not the name of a "
                "built-in column."
            )
        if (column := np.array(values)).shape[:1] != (len(self),):
            raise TfdetError(
                f"The column {name!r} needs a row for each of the {len(self)} boxes, but its shape "
                f"is {column.shape}."
            )
        self.extras[name] = column

    def select(self, which: Any) -> Detections:
        """Return a subset of the detections.

        Args:
            which: A boolean mask, a slice or a list of indices.

        Returns:
            A new `Detections` for the same image, with the chosen rows of every column.

        Example:
            ```python
            found = tfdet.load("runs/cells/model.keras").detect("photo.jpg")
            red_cells = found.select(found.names == "RBC")
            ```
        """
        extras = {name: column[which] for name, column in self.extras.items()}
        return replace(self, **{name: getattr(self, name)[which] for name in ARRAYS}, extras=extras)

    def joined(self, parts: Sequence[Detections]) -> Detections:
        """Return a copy for the same image whose rows are those of `parts`, concatenated."""
        arrays: Any = {name: np.concatenate([getattr(x, name) for x in parts]) for name in ARRAYS}
        extras = {name: np.concatenate([each[name] for each in parts]) for name in self.extras}
        return replace(self, **arrays, extras=extras)

    def draw(self, side: int | None = None, *, captions: bool = True) -> Image.Image:
        """Draw the boxes on a copy of the source image.

        Args:
            side: The length in pixels of the result's longer side. By default, the image keeps its
                size.
            captions: Whether to write the class name and score beside each box.

        Returns:
            A PIL image.

        Raises:
            ImageError: The source image can no longer be read.
            TfdetError: `side` is less than 1.

        Example:
            ```python
            found = tfdet.load("runs/cells/model.keras").detect("photo.jpg")
            found.draw(side=640).save("boxes.jpg")
            ```
        """
        return self.draw_with([f"{score:.2f}" if captions else None for score in self.scores], side)

    def draw_with(self, remarks: Sequence[str | None], side: int | None = None) -> Image.Image:
        """Draw the boxes with a remark after each name. A remark of None hides the caption."""
        image, scale = read_at_side(self.source, (self.height, self.width), side)
        return draw_boxes(image, self.boxes * scale, self.labels, self.names.tolist(), remarks)

    def _repr_jpeg_(self) -> bytes:
        """Return the image that a notebook displays."""
        side = int(np.clip(max(self.width, self.height), NOTEBOOK_SIDE // 2, NOTEBOOK_SIDE))
        self.draw(side).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    def to_dict(self) -> dict[str, Any]:
        """Return the detections as plain Python values, as `tfdet detect --json` prints them.

        Returns:
            A dict with `image` (the path, or None), `width`, `height` and `detections`. The last is
            a list of dicts, each with `box`, `score`, `label`, `name` and any extra columns.

        Example:
            ```python
            found = tfdet.load("runs/cells/model.keras").detect("photo.jpg")
            print(found.to_dict()["detections"])
            ```
        """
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
        """Return the detections as columns, for a table such as a `pandas.DataFrame`.

        Returns:
            A dict of the columns `x0`, `y0`, `x1`, `y1`, `score`, `label` and `name`, and any extra
            columns.

        Example:
            ```python
            found = tfdet.load("runs/cells/model.keras").detect("photo.jpg")
            print(found.to_columns()["score"])
            ```
        """
        corners = dict(zip(("x0", "y0", "x1", "y1"), self.boxes.T, strict=True))
        extras = {name: x if x.ndim == 1 else list(x) for name, x in self.extras.items()}
        return corners | {"score": self.scores, "label": self.labels, "name": self.names} | extras
