"""`detect`, as Keras models, SavedModels and TFLite files all offer it."""

import os
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from tfdet.class_names import match_names
from tfdet.errors import TfdetError
from tfdet.imaging.detections import Detections
from tfdet.imaging.read import ImageSource, Size, read_header
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings, check_fraction, parse_size
from tfdet.imaging.tiles import default_tile, detect_in_tiles
from tfdet.threads import in_threads
from tfdet.word_tree import ROOT, nearest_among

Runner = Callable[[ImageSource, Placement], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""From one image and its place to its boxes (in canvas pixels), scores and labels, best first."""
Tile = bool | int | str | Size
FAINT_SCORE = 0.01
"""Tiles are merged down to this, as a faint box may complete a clear one."""
LEAST_TILE = 32


class Detects:
    """Gives `detect` and `class_names` to whatever has `settings` and a `runner`."""

    settings: Settings
    lowest_score = 0.0
    """Below which it keeps no box, whatever is asked for."""
    learns_without_boxes = False
    """Whether it can train on an image that has a class but no box."""

    def runner(self, settings: Settings, score: float, wanted: np.ndarray) -> Runner:
        """Return a thread-safe runner that keeps at least the wanted classes down to `score`."""
        raise NotImplementedError

    @property
    def class_names(self) -> list[str]:
        return list(self.settings.class_names)

    @property
    def input_size(self) -> Size:
        return self.settings.input_size

    def detect(
        self,
        images: ImageSource | Iterable[ImageSource],
        score: float = 0.25,
        iou: float | None = None,
        max_detections: int | None = None,
        size: int | str | Size | None = None,
        *,
        classes: Sequence[str] | None = None,
        tile: Tile = False,
    ) -> Any:
        """Find objects in paths, encoded bytes, PIL images or RGB 0-255 arrays of any sizes.

        Args:
            images: One image, which gives one `Detections`, or several, which give a list.
            score: The lowest score to keep.
            iou: Of two boxes of one class that overlap by more than this, the weaker is dropped.
            max_detections: The most boxes to return for an image.
            size: The input size to run at. This and the two above default to the model's own.
            classes: The names of the only classes to find.
            tile: Look at a large image in overlapping tiles: of this size or, if True, of that of
                the training photos. Then any number of boxes may be returned, by default.
        """
        find = self.finder(score, iou, max_detections, size, classes, tile)
        return find(images) if is_one_image(images) else list(in_threads(find, images))

    def finder(
        self,
        score: float = 0.25,
        iou: float | None = None,
        max_detections: int | None = None,
        size: int | str | Size | None = None,
        classes: Sequence[str] | None = None,
        tile: Tile = False,
    ) -> Callable[[Any], Detections]:
        """Return `detect` for one image at a time, which any thread may call.

        It does not look for changed weights, as `detect` does at each call: make a new one then.
        """
        check_fraction("score", score)
        settings = self.settings.updated(iou=iou, max_detections=max_detections, input_size=size)
        wanted, floor = wanted_classes(settings, classes), score
        if tile is not False:
            tile = default_tile(settings) if tile is True else parse_size(tile)
            if min(tile) < LEAST_TILE:
                raise TfdetError(f"A tile must be at least {LEAST_TILE} pixels a side, not {tile}.")
            settings = replace(settings, max_detections=self.settings.max_detections)
            floor = min(score, FAINT_SCORE)
        run = self.runner(settings, floor, wanted)
        find = partial(detect_one, run=run, settings=settings, score=floor, wanted=wanted)
        if tile is False:
            return find

        def find_in_tiles(image: Any) -> Detections:
            found = detect_in_tiles(image, find, tile)
            return found.select(np.flatnonzero(found.scores >= score)[:max_detections])

        return find_in_tiles


def wanted_classes(settings: Settings, names: Sequence[str] | None = None) -> np.ndarray:
    """Return whether each class is one of `names` or, in a hierarchy, lies under one."""
    count = len(settings.class_names)
    if names is None:
        return np.ones(count, bool)
    names = [names] if isinstance(names, str) else list(names)
    labels = match_names(names, settings.class_names)
    if None in labels or not names:
        unknown = ", ".join(name for name, at in zip(names, labels, strict=True) if at is None)
        known = textwrap.shorten(", ".join(settings.class_names), 1000)
        raise TfdetError(f"The model has no class {unknown!r}. It has: {known}.")
    parents, chosen = settings.parents or [ROOT] * count, {at for at in labels if at is not None}
    return np.array([nearest_among(parents, chosen, node) != ROOT for node in range(count)])


def detect_one(
    image: Any, run: Runner, settings: Settings, score: float, wanted: np.ndarray
) -> Detections:
    """Each image runs alone, so it gets the least padding and no other image can affect it."""
    (height, width), _ = read_header(image)
    placement = settings.place((height, width))
    boxes, scores, labels = run(image, placement)
    boxes, inside = placement.to_source(boxes)
    names = np.array([settings.class_names[label] for label in labels], dtype=object)
    found = Detections(boxes, scores, labels, names, width, height, image)
    kept = inside & (scores >= score) & wanted[labels]
    return found.select(np.flatnonzero(kept)[: settings.max_detections])


def is_one_image(images: object) -> bool:
    if isinstance(images, str | os.PathLike | bytes | Image.Image):
        return True
    shape = getattr(images, "shape", None)
    return (shape is not None and len(shape) in (2, 3)) or not isinstance(images, Iterable)
