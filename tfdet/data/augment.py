"""Box-aware augmentation. Scale, crop, flip and mosaic together cost one resize of each pixel."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfdet.imaging.boxes import areas, ious
from tfdet.imaging.read import Size
from tfdet.imaging.resize import GREY, blank

LUMA = np.array([0.299, 0.587, 0.114])
IDENTITY = np.eye(3)
AROUND_GREY = np.cross(IDENTITY, np.full(3, 3**-0.5))
XYXY = [0, 1, 0, 1]
MOSAIC_TILES = 4
MIN_CROP_SIDE = 0.3
CROP_IOUS = (None, 0.0, 0.1, 0.3, 0.5, 0.7, 0.9)
CROP_TRIES = 50


@dataclass(frozen=True)
class Augmentation:
    """How training images vary.

    Attributes:
        scale: The range of zoom. An image that outgrows the canvas is cropped at random.
        aspect: The most that width is stretched against height, or the reverse.
        shift: How far, as a share of the canvas, an image may slide past its edge.
        flip_horizontal: The chance of mirroring left to right.
        flip_vertical: The chance of mirroring top to bottom.
        mosaic: The chance that four images share the canvas.
        brightness: The largest factor, up or down; likewise `contrast` and `saturation`.
        hue: The largest turn of the colour wheel, as a share of the circle.
        min_visible: A box is dropped if cropping leaves less than this share of it.
        multi_scale: Draw a new canvas size every 10 batches, from 0.75 to 1.5 times the model's.
        zoom_out: Above 1, SSD's sampling takes the place of `scale`, `aspect`, `shift` and
            `min_visible`. Half of the images are put on a canvas up to this many times their size.
            Then a crop that overlaps some object by a randomly chosen minimum IoU is stretched
            over the input, and keeps the objects whose centres it holds.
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

    @property
    def most_zoom(self) -> float:
        return 1 / MIN_CROP_SIDE if self.zoom_out > 1 else self.scale[1]


class Tile(NamedTuple):
    """An image, the size that it has at a zoom of 1, and its boxes as shares of its sides."""

    image: np.ndarray
    size: Size
    boxes: np.ndarray
    labels: np.ndarray


def compose(
    tiles: Sequence[Tile],
    size: Size,
    augment: Augmentation,
    rng: np.random.Generator,
    colour: Sequence[float] = (GREY,) * 3,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pixels, boxes and labels of a canvas made from one tile, or from four."""
    height, width = size
    regions = [(0, 0, width, height)]
    if len(tiles) == MOSAIC_TILES:
        x, y = (round(side * rng.uniform(0.25, 0.75)) for side in (width, height))
        regions = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    canvas = blank(size, colour)
    pasted = [
        _paste(canvas, tile, np.array(region), augment, rng)
        for tile, region in zip(tiles, regions, strict=True)
    ]
    boxes, labels = map(np.concatenate, zip(*pasted, strict=True))
    return canvas, boxes, labels


def _paste(
    canvas: np.ndarray,
    tile: Tile,
    region: np.ndarray,
    augment: Augmentation,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the tile in `region` of the canvas, and return the objects that can be seen."""
    place = _crop_by_iou if augment.zoom_out > 1 else _jitter
    corner, extent = place(tile, region[2:] - region[:2], augment, rng)
    height, width, _ = tile.image.shape
    across = _Span.of(region[0], region[2], corner[0], extent[0], width)
    down = _Span.of(region[1], region[3], corner[1], extent[1], height)
    if across is None or down is None:
        return tile.boxes[:0], tile.labels[:0]

    window = np.array([across.shown.start, down.shown.start, across.shown.stop, down.shown.stop])
    whole = tile.boxes * ((across.extent, down.extent) * 2) + (across.origin, down.origin) * 2
    boxes = np.minimum(np.maximum(whole, window[XYXY]), window[2:][XYXY])
    seen = areas(boxes)
    if augment.zoom_out > 1:
        keep = _holds_centres(window, whole)
    else:
        keep = seen >= augment.min_visible * areas(whole)
    keep &= seen > 0

    flips = [rng.random() < chance for chance in (augment.flip_horizontal, augment.flip_vertical)]
    for axis in itertools.compress((0, 1), flips):
        boxes[:, axis::2] = window[axis] + window[axis + 2] - boxes[:, axis::2][:, ::-1]
    crop, colours = tile.image[down.crop, across.crop], _colour_matrix(augment, rng)
    _paint(canvas[down.shown, across.shown], crop, flips, colours)
    return boxes[keep], tile.labels[keep]


class _Span(NamedTuple):
    """Along one axis: the pixels of an image that are shown, and those of the canvas they fill."""

    crop: slice
    shown: slice
    origin: float
    """Where the whole image would start on the canvas, and `extent` its length there."""
    extent: float

    @classmethod
    def of(cls, low: int, high: int, corner: float, extent: float, pixels: int) -> "_Span | None":
        origin, extent = round(float(low + corner)), max(1, round(float(extent)))
        start, stop = max(origin, int(low)), min(origin + extent, int(high))
        first, last = (round((edge - origin) * pixels / extent) for edge in (start, stop))
        if start >= stop or first >= last:
            return None
        scale = (stop - start) / (last - first)
        return cls(slice(first, last), slice(start, stop), start - first * scale, pixels * scale)


def _paint(patch: np.ndarray, pixels: np.ndarray, flips: list[bool], colours: np.ndarray) -> None:
    import cv2  # several times as fast as Pillow at each of these, but slow to import

    sides = patch.shape[1::-1]
    while pixels.shape[1::-1] != sides:  # by halves at most, or some pixels would be skipped
        pixels = cv2.resize(pixels, [*map(max, sides, (side // 2 for side in pixels.shape[1::-1]))])
    for axis in itertools.compress((1, 0), flips):
        pixels = cv2.flip(pixels, axis)
    cv2.transform(pixels, colours, patch)


def _jitter(
    tile: Tile, room: np.ndarray, augment: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the image's top left corner and its extent, as `(x, y)` within `room`."""
    zoom = math.exp(rng.uniform(math.log(augment.scale[0]), math.log(augment.scale[1])))
    stretch = _factor(augment.aspect, rng) ** np.array([0.5, -0.5])
    extent = np.maximum(1, np.rint(np.array(tile.size[::-1]) * zoom * stretch))
    slide = rng.uniform(-1, 1, 2) * augment.shift * np.minimum(room, extent)
    return rng.random(2) * (room - extent) + slide, extent


def _crop_by_iou(
    tile: Tile, room: np.ndarray, augment: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `_jitter`, but by SSD's sampling. Lengths here are shares of the image's sides."""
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
    extent = room / (view[2:] - view[:2])
    return -view[:2] * extent, extent


def _holds_centres(windows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.all((centres > windows[..., :2]) & (centres < windows[..., 2:]), axis=-1)


def _colour_matrix(augment: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Return hue, saturation, contrast and brightness as one affine map of RGB."""
    angle = 2 * math.pi * rng.uniform(-augment.hue, augment.hue)
    hue = math.cos(angle) * IDENTITY + math.sin(angle) * AROUND_GREY + (1 - math.cos(angle)) / 3
    saturation, contrast, brightness = (
        _factor(limit, rng) for limit in (augment.saturation, augment.contrast, augment.brightness)
    )
    matrix = np.full((3, 4), GREY * (1 - contrast))
    matrix[:, :3] = contrast * (saturation * IDENTITY + (1 - saturation) * LUMA) @ hue
    return brightness * matrix


def _factor(limit: float, rng: np.random.Generator) -> float:
    return float(limit ** rng.uniform(-1, 1))
