"""Augment images with their boxes. Zoom, crop, flip and mosaic take only one resize together."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tfdet.imaging.boxes import areas, ious
from tfdet.imaging.read import Size
from tfdet.imaging.resize import GREY

LUMA = np.array([0.299, 0.587, 0.114])
IDENTITY = np.eye(3)
AROUND_GREY = np.cross(IDENTITY, np.full(3, 3**-0.5))
MOSAIC_TILES = 4
MIN_CROP_SIDE = 0.3
CROP_IOUS = (None, 0.0, 0.1, 0.3, 0.5, 0.7, 0.9)
CROP_TRIES = 50
SIDES = {"left", "right"}


@dataclass(frozen=True)
class Augmentation:
    """The random changes that are made to each training image and its boxes.

    Attributes:
        scale: The lowest and highest zoom. An image that is larger than the canvas, which is the
            network's input, is cropped at a random place.
        aspect: The largest factor by which the aspect ratio changes, in either direction.
        shift: How far an image may move past the edge of the canvas, as a fraction of its side.
        flip_horizontal: The probability of mirroring left to right.
        flip_vertical: The probability of mirroring top to bottom.
        mosaic: The probability that four images share the canvas.
        brightness: The largest factor by which the brightness changes, up or down.
        contrast: The largest factor by which the contrast changes.
        saturation: The largest factor by which the saturation changes.
        hue: The largest change of hue, as a fraction of the colour wheel.
        min_visible: A box is dropped if cropping leaves less than this fraction of its area.
        multi_scale: Whether to choose a new canvas size every 10 batches, from 0.75 to 1.5 times
            the model's input size.
        zoom_out: Above 1, SSD's sampling replaces `scale`, `aspect`, `shift` and `min_visible`.
            Half of the images are first padded to up to this many times their size. Then a crop
            that overlaps some object by a randomly chosen minimum IoU is stretched over the
            canvas, and keeps the objects whose centres it contains.
        stretch: The probability that an image is distorted as MediaPipe distorts a landscape or a
            portrait photo, by stretching it over the model's input. It applies only to models
            that letterbox, and `aspect=1` turns it off too.

    Example:
        ```python
        model = tfdet.load("runs/cells/model.keras")
        augment = tfdet.Augmentation(flip_vertical=0.5, mosaic=0)
        data = tfdet.load_dataset("BCCD", "train")
        batches = data.pipeline(model, training=True, augment=augment)
        ```
    """

    scale: tuple[float, float] = (0.65, 1.35)
    aspect: float = 1.15
    shift: float = 0.1
    flip_horizontal: float = 0.5
    flip_vertical: float = 0.0
    mosaic: float = 0.5
    brightness: float = 1.3
    contrast: float = 1.25
    saturation: float = 1.4
    hue: float = 0.015
    min_visible: float = 0.25
    multi_scale: bool = False
    zoom_out: float = 1.0
    stretch: float = 0.7

    def suiting(self, class_names: Sequence[str]) -> Augmentation:
        """Return a copy that does not mirror if a class is named for a side, as in "turn_left"."""
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", " ".join(class_names))
        return replace(self, flip_horizontal=0) if SIDES & {*map(str.lower, words)} else self

    @property
    def most_zoom(self) -> float:
        return 1 / MIN_CROP_SIDE if self.zoom_out > 1 else self.scale[1]


class Tile(NamedTuple):
    """A decoded image, its size on the canvas at a zoom of 1, and its boxes as fractions."""

    image: np.ndarray
    size: Size
    boxes: np.ndarray
    labels: np.ndarray


def compose(
    canvas: np.ndarray,
    tiles: Sequence[Tile],
    augment: Augmentation,
    rng: np.random.Generator,
    spare: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw one tile on the canvas, or four, and return the boxes and labels that can be seen.

    Placement uses Python numbers, and the boxes of all tiles are moved at once. Many operations on
    small arrays would hold the GIL, and cost more than the work on the pixels.

    Args:
        spare: A scratch canvas. Allocating one for each tile would add a third to the time.
    """
    height, width, _ = canvas.shape
    columns, rows = [(0, width)], [(0, height)]
    if len(tiles) == MOSAIC_TILES:
        x, y = (round(side * _between(0.25, 0.75, rng)) for side in (width, height))
        columns, rows = [(0, x), (x, width)], [(0, y), (y, height)]
    place, spans = _crop_by_iou if augment.zoom_out > 1 else _jitter, []
    regions, matrices = itertools.product(rows, columns), _colours(len(tiles), augment, rng)
    for tile, ((top, bottom), (left, right)), colours in zip(tiles, regions, matrices, strict=True):
        x, y, wide, high = place(tile, right - left, bottom - top, augment, rng)
        flip_x = rng.random() < augment.flip_horizontal
        flip_y = rng.random() < augment.flip_vertical
        across = _Span.of(left, right, x, wide, tile.image.shape[1], flip_x)
        down = _Span.of(top, bottom, y, high, tile.image.shape[0], flip_y)
        if (crop := tile.image[down.crop, across.crop]).size:
            shown = down.shown, across.shown
            _paint(canvas[shown], _resized(crop, spare[shown]), (flip_x, flip_y), colours)
        spans.append([(s.origin, s.extent, s.shown.start, s.shown.stop) for s in (across, down)])
    return _objects(tiles, np.array(spans), augment)


class _Span(NamedTuple):
    """Along one axis: the pixels of an image that are shown, and those of the canvas they fill."""

    crop: slice
    shown: slice
    origin: float
    """Where the whole image would start on the canvas."""
    extent: float
    """Its length there; negative if it is mirrored."""

    @classmethod
    def of(
        cls, low: int, high: int, corner: float, extent: float, pixels: int, mirrored: bool
    ) -> _Span:
        origin, extent = round(low + corner), max(1, round(extent))
        start, stop = max(origin, low), min(origin + extent, high)
        first, last = (round((edge - origin) * pixels / extent) for edge in (start, stop))
        if start >= stop or first >= last:
            return cls(slice(0, 0), slice(0, 0), 0, 0)
        scale = (stop - start) / (last - first)
        edge, scale = (stop, -scale) if mirrored else (start, scale)
        return cls(slice(first, last), slice(start, stop), edge - first * scale, pixels * scale)


def _objects(
    tiles: Sequence[Tile], spans: np.ndarray, augment: Augmentation
) -> tuple[np.ndarray, np.ndarray]:
    """`spans` has each tile's origin, extent, start and stop, across and then down."""
    spans = spans.repeat([len(tile.labels) for tile in tiles], axis=0)
    origin, extent, start, stop = spans.transpose(2, 0, 1)[:, :, None]
    corners = np.concatenate([tile.boxes for tile in tiles]).reshape(-1, 2, 2) * extent + origin
    corners.sort(axis=1)
    whole, boxes = corners.reshape(-1, 4), corners.clip(start, stop).reshape(-1, 4)
    seen = areas(boxes)
    if augment.zoom_out > 1:
        keep = _holds_centres(np.hstack([start[:, 0], stop[:, 0]]), whole)
    else:
        keep = seen >= augment.min_visible * areas(whole)
    keep &= seen > 0
    return boxes[keep], np.concatenate([tile.labels for tile in tiles])[keep]


def _resized(pixels: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Resize to the size of `out`. Each step halves at most, so that no pixel is skipped."""
    import cv2  # it resizes and changes colours several times as fast as Pillow

    wanted = out.shape[1::-1]
    while (sides := pixels.shape[1::-1]) != wanted:
        step = tuple(map(max, wanted, (side // 2 for side in sides), strict=True))
        pixels = cv2.resize(pixels, step, out if step == wanted else None)
    return pixels


def _paint(
    patch: np.ndarray, pixels: np.ndarray, flips: Sequence[bool], colours: np.ndarray
) -> None:
    import cv2

    cv2.transform(pixels, colours, patch)
    for axis in itertools.compress((1, 0), flips):
        cv2.flip(patch, axis, patch)


def _jitter(
    tile: Tile, width: int, height: int, augment: Augmentation, rng: np.random.Generator
) -> Sequence[float]:
    """Return the image's left, top, width and height, within a region of that size."""
    low, high = augment.scale
    zoom, stretch = low * (high / low) ** rng.random(), augment.aspect ** _between(-0.5, 0.5, rng)
    extents = tile.size[1] * zoom * stretch, tile.size[0] * zoom / stretch
    corner = (
        rng.random() * (room - extent) + _between(-1, 1, rng) * augment.shift * min(room, extent)
        for room, extent in zip((width, height), extents, strict=True)
    )
    return *corner, *extents


def _crop_by_iou(
    tile: Tile, width: int, height: int, augment: Augmentation, rng: np.random.Generator
) -> Sequence[float]:
    """Return what `_jitter` does, by SSD's sampling. It works in fractions of the image's sides."""
    side = rng.uniform(1, augment.zoom_out) if rng.random() < 0.5 else 1.0
    start = rng.random(2) * (1 - side)
    view = np.concatenate([start, start + side])
    if (least := CROP_IOUS[rng.integers(len(CROP_IOUS))]) is not None:
        sides = side * rng.uniform(MIN_CROP_SIDE, 1, (CROP_TRIES, 1, 2))
        starts = start + rng.random(sides.shape) * (side - sides)
        crops = np.concatenate([starts, starts + sides], axis=2)
        good = ((ious(crops, tile.boxes) >= least) & _holds_centres(crops, tile.boxes)).any(axis=1)
        good &= sides.max(axis=(1, 2)) <= 2 * sides.min(axis=(1, 2))
        view = crops[good][0, 0] if good.any() else view
    extent = (width, height) / (view[2:] - view[:2])
    return *(-view[:2] * extent).tolist(), *extent.tolist()


def _holds_centres(windows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.all((centres > windows[..., :2]) & (centres < windows[..., 2:]), axis=-1)


def _colours(count: int, augment: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Return that many affine maps of RGB, each for hue, saturation, contrast and brightness."""
    turn, *powers = rng.uniform(-1, 1, (4, count, 1, 1))
    limits = augment.saturation, augment.contrast, augment.brightness
    saturation, contrast, brightness = map(np.power, limits, powers, strict=True)
    angle = 2 * np.pi * augment.hue * turn
    hue = np.cos(angle) * (IDENTITY - 1 / 3) + np.sin(angle) * AROUND_GREY + 1 / 3
    linear = contrast * (saturation * IDENTITY + (1 - saturation) * LUMA) @ hue
    return brightness * np.concatenate([linear, (GREY * (1 - contrast)).repeat(3, 1)], axis=2)


def _between(low: float, high: float, rng: np.random.Generator) -> float:
    """Return a uniform random number, five times as fast as `rng.uniform` does."""
    return low + (high - low) * rng.random()
