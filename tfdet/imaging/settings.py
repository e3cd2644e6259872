"""The pre- and post-processing settings that are stored with a model in every file format."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfdet.common.errors import TfdetError, check_choice
from tfdet.imaging.read import Size
from tfdet.imaging.resize import RESIZE_RULES, Placement, round_up

MAX_SIDE = 8192
DEFAULT_SCORE = 0.25
LOWEST_SCORE = 0.001
"""The lowest score of the boxes that evaluation and exports keep."""
USUAL_DETECTIONS = 100
SAME_OBJECT_IOU = 0.7
"""Two boxes with a higher IoU than this are taken to cover the same object."""


@dataclass(frozen=True)
class Settings:
    """Everything, apart from the network, that is needed to turn an image into named boxes."""

    class_names: tuple[str, ...]
    input_size: Size
    resize: str = "letterbox"
    stride: int | None = 32
    """Inputs are padded to a multiple of this or, if None, to `input_size`."""
    iou: float = 0.45
    max_detections: int = USUAL_DETECTIONS
    """The number of boxes that `predict` and the exports return. Training sets it from the data."""
    vote: bool = False
    """Whether NMS averages each kept box with its near-duplicates (box voting)."""
    antialias: bool = True
    """Whether images are shrunk with antialiasing. torchvision's models were trained without."""
    min_side: int = 1
    max_side: int = MAX_SIDE
    """The shortest and the longest input side that the network accepts."""
    parents: tuple[int, ...] | None = None
    """In a class hierarchy, the index of each class's parent, or -1 for a top-level class."""
    canvas: Size | None = None
    """The height and width that the resized training images filled, without padding.

    It is None if portrait and landscape images were batched separately.
    """
    photo_size: Size | None = None
    """The size of the training image of median area, before resizing."""
    multi_label: bool = True
    """Whether one object may be detected as several classes. Training sets it from the data."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "class_names", tuple(self.class_names))
        for name in ("parents", "canvas", "photo_size"):  # JSON gives lists
            object.__setattr__(self, name, (value := getattr(self, name)) and tuple(value))
        object.__setattr__(self, "input_size", parse_size(self.input_size))
        check_choice("resize rule", self.resize, RESIZE_RULES)
        if not self.class_names:
            raise TfdetError("A detector needs at least one class.")
        if repeated := [name for name, n in Counter(self.class_names).items() if n > 1]:
            raise TfdetError(f"Class names must differ; repeated: {', '.join(repeated)}.")
        pads_to_fit = self.resize == "shortest-edge"
        self.check_canvas(self._rounded_up() if pads_to_fit else self.input_size)
        check_fraction("iou", self.iou)
        if self.max_detections < 1:
            raise TfdetError(f"max_detections must be at least 1, not {self.max_detections}.")

    @property
    def single_label(self) -> bool:
        """Whether an object's second classes are lowered. In a hierarchy, NMS removes them."""
        return not self.multi_label and self.parents is None and len(self.class_names) > 1

    def check_canvas(self, size: Sequence[int | None]) -> None:
        """Raise if the network cannot take this height and width. A side of None is not checked."""
        for side in filter(None, size):
            if self.min_side == self.max_side != side:
                raise TfdetError(f"This network takes only the input size {self.min_side}.")
            if side < self.min_side:
                raise TfdetError(f"The input size {tuple(size)} must be at least {self.min_side}.")
            if side % (self.stride or 1):
                raise TfdetError(
                    f"The input size {tuple(size)} must be a multiple of {self.stride}. "
                    f"Use {round_up(side, self.stride)} in place of {side}."
                )

    def updated(self, **changes: Any) -> Settings:
        """Return a copy with `changes` applied, ignoring those that are None."""
        changes = {key: value for key, value in changes.items() if value is not None}
        if changes.get("resize", self.resize) != self.resize:
            changes.setdefault("input_size", self._rounded_up())
        if "input_size" in changes:
            changes.setdefault("canvas", None)
        return replace(self, **changes)

    def place(self, size: Any, xp: Any = np) -> Placement:
        return Placement.of(size, self.input_size, self.resize, self.stride, self.antialias, xp)

    def with_fixed_canvas(self) -> Settings:
        """Return a copy that pads every image to the same input size."""
        return replace(self, input_size=self._rounded_up(self.canvas), stride=None)

    def _rounded_up(self, size: Size | None = None) -> Size:
        height, width = (round_up(side, self.stride) for side in size or self.input_size)
        return height, width


def parse_size(size: int | str | Iterable[int]) -> Size:
    """Return `(height, width)` from `416`, `"416"`, `"320x416"` or `(320, 416)`."""
    parts = size.lower().split("x") if isinstance(size, str) else np.ravel(np.array(size))
    sides = [int(part) if str(part).strip().isdecimal() else 0 for part in parts]
    if len(sides) not in (1, 2) or not all(0 < side <= MAX_SIDE for side in sides):
        raise TfdetError(f"A size is N or HEIGHTxWIDTH, from 1 to {MAX_SIDE} pixels, not {size!r}.")
    return sides[0], sides[-1]


def check_fraction(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise TfdetError(f"{name} must be from 0 to 1, not {value}.")
