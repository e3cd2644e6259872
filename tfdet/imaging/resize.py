"""Resize and pad images to the network's input (the "canvas"), and map boxes back again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfdet.imaging.read import ImageSource, Size, jpeg_reduction, read_image, read_pixels

RESIZE_RULES = ("letterbox", "stretch", "shortest-edge")
GREY = 128
ALIGNMENT = 64
"""TensorFlow copies any array whose address is not a multiple of this many bytes."""
IMAGENET_MEAN = (123.675, 116.28, 103.53)


def padding_colour(rule: str) -> tuple[float, ...]:
    return IMAGENET_MEAN if rule == "shortest-edge" else (GREY,) * 3


def round_up(length: Any, stride: int | None) -> Any:
    """Round a number, an array or a tensor up to a multiple of `stride`."""
    return (length + stride - 1) // stride * stride if stride else length


def blank(shape: Sequence[int], colour: Sequence[float], dtype: str = "uint8") -> np.ndarray:
    """Return RGB pixels of one colour. `shape` is a height and width, after any batch size."""
    length = math.prod(shape) * 3 * np.dtype(dtype).itemsize
    memory = np.empty(length + ALIGNMENT, "uint8")
    canvas = memory[-memory.ctypes.data % ALIGNMENT :][:length].view(dtype).reshape(*shape, 3)
    canvas[:] = np.tile(_as(np.array(colour), dtype), (shape[-1], 1))  # whole rows copy far faster
    return canvas


@dataclass(frozen=True)
class Placement:
    """How one image is resized and where it is placed on the network's input.

    Each size is an integer `(height, width)` array.

    Attributes:
        source: The size of the original image.
        fitted: The size of the image after resizing.
        canvas: The size of the network's input: the resized image and its padding.
        rule: One of `RESIZE_RULES`.
        antialias: Whether the image is shrunk with antialiasing.
        xp: NumPy, or TensorFlow's NumPy API, so that exported graphs use this same arithmetic.
    """

    source: Any
    fitted: Any
    canvas: Any
    rule: str = "letterbox"
    antialias: bool = True
    xp: Any = np
    fixed: bool = False
    """Whether every image has the same canvas, so the graph cannot tell padding from image."""

    @classmethod
    def of(
        cls,
        source: Any,
        limit: Size,
        rule: str,
        stride: int | None,
        antialias: bool = True,
        xp: Any = np,
    ) -> Placement:
        """Fit `source` within `limit`; pad to a multiple of `stride` or, if None, to `limit`."""
        source, full = xp.array(source, dtype="int32"), xp.array(limit, dtype="int32")
        fitted = full
        if rule == "shortest-edge" and stride:
            # torchvision's arithmetic, in which a side can round down to one pixel short.
            sides = xp.array(source, dtype="float64")
            scale = xp.minimum(min(limit) / xp.min(sides), max(limit) / xp.max(sides))
            fitted = xp.maximum(xp.array(sides * scale, dtype="int32"), 1)
        elif rule != "stretch":
            # Scale each side as if the other side filled the limit, rounding in integers.
            other = xp.flip(source, 0)
            fitted = xp.clip((2 * source * xp.flip(full, 0) + other) // (2 * other), 1, full)
        canvas = full if stride is None else round_up(fitted, stride)
        return cls(source, fitted, canvas, rule, antialias, xp, fixed=stride is None)

    @property
    def offset(self) -> Any:
        return (self.canvas - self.fitted) // 2 * int(self.rule != "shortest-edge")

    @property
    def extent(self) -> Any:
        """The part of the canvas, from its top left, that boxes are clipped to before NMS."""
        return self.fitted if self.rule == "shortest-edge" and not self.fixed else self.canvas

    @property
    def reduction(self) -> Any:
        """The factor by which a JPEG may be downscaled while decoding. It divides both sides."""
        return jpeg_reduction(self.source, self.fitted, whole_pixels=True, xp=self.xp)

    def fit(self, image: ImageSource, dtype: str = "uint8") -> np.ndarray:
        """Return the RGB pixels of `image` at the fitted size."""
        size = tuple(self.fitted.tolist())
        if self.antialias:
            return np.asarray(read_image(image, size), dtype)
        return _as(_interpolate(read_pixels(image, int(self.reduction)), size), dtype)

    def render(self, image: ImageSource, dtype: str = "uint8") -> np.ndarray:
        """Return the network's input: `image`, resized and padded."""
        if np.array_equal(self.fitted, self.canvas):
            return self.fit(image, dtype)
        canvas = blank(self.canvas, padding_colour(self.rule), dtype)
        (top, left), (bottom, right) = self.offset, self.offset + self.fitted
        canvas[top:bottom, left:right] = self.fit(image, dtype)
        return canvas

    def to_canvas(self, boxes: Any) -> Any:
        return boxes * self._xyxy(self.fitted) / self._xyxy(self.source) + self._xyxy(self.offset)

    def to_source(self, boxes: Any) -> tuple[Any, Any]:
        """Map canvas boxes to the source image, clipped. Also return which still have an area."""
        boxes = (
            (boxes - self._xyxy(self.offset)) * self._xyxy(self.source) / self._xyxy(self.fitted)
        )
        boxes = self.xp.clip(boxes, 0.0, self._xyxy(self.source))
        return boxes, self.xp.all(boxes[:, 2:] > boxes[:, :2], axis=1)

    def _xyxy(self, size: Any) -> Any:
        return self.xp.array(self.xp.tile(self.xp.flip(size, 0), [2]), dtype="float32")


def _interpolate(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Resize bilinearly without antialiasing, as PyTorch does and Pillow cannot."""
    import cv2

    return cv2.resize(pixels.astype("float32"), size[::-1])


def _as(values: np.ndarray, dtype: str) -> np.ndarray:
    return (np.rint(values) if dtype == "uint8" else values).astype(dtype, copy=False)
