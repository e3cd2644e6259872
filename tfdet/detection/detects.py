"""`detect`, as Keras models, SavedModels and TFLite files all offer it."""

import functools
import os
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeIs, overload

import numpy as np
from PIL import Image

from tfdet.common.class_names import match_names
from tfdet.common.console import note
from tfdet.common.errors import TfdetError
from tfdet.common.threads import in_threads
from tfdet.common.word_tree import ROOT, nearest_among
from tfdet.detection.detections import Detections
from tfdet.detection.tiles import default_tile, detect_in_tiles
from tfdet.imaging.read import ImageSource, Size, read_header
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings, check_fraction, parse_size


class CanvasBoxes(NamedTuple):
    """What NMS keeps of one image, best first, in pixels of the canvas."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    cut: float
    """The score at which it ran out of rows, or -1 if it had rows to spare."""


Runner = Callable[[ImageSource, Placement, int], CanvasBoxes]
"""Runs a model on one image, at that place on its canvas, with that many rows for boxes."""
Tile = bool | int | str | Size
FAINT_SCORE = 0.01
"""Tiles are merged down to this, as a faint box may complete a clear one."""
LEAST_TILE = 32
GROWTH = 4
DEFAULT_SCORE = 0.25


class Detects:
    """Gives `detect` and `class_names` to whatever has `settings` and a `runner`."""

    settings: Settings
    lowest_score = 0.0
    """Below which it keeps no box, whatever is asked for."""
    most_detections = 5000
    """The most boxes that `detect` returns for an image or a tile, unless it is asked for more."""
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

    @overload
    def detect(  # type: ignore[overload-overlap]
        self,
        images: ImageSource,
        score: float = ...,
        iou: float | None = ...,
        max_detections: int | None = ...,
        size: int | str | Size | None = ...,
        *,
        classes: Sequence[str] | None = ...,
        tile: Tile = ...,
    ) -> Detections: ...

    @overload
    def detect(
        self,
        images: Iterable[ImageSource],
        score: float = ...,
        iou: float | None = ...,
        max_detections: int | None = ...,
        size: int | str | Size | None = ...,
        *,
        classes: Sequence[str] | None = ...,
        tile: Tile = ...,
    ) -> list[Detections]: ...

    def detect(
        self,
        images: ImageSource | Iterable[ImageSource],
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        max_detections: int | None = None,
        size: int | str | Size | None = None,
        *,
        classes: Sequence[str] | None = None,
        tile: Tile = False,
    ) -> Detections | list[Detections]:
        """Find objects in paths, encoded bytes, PIL images or RGB 0-255 arrays of any sizes.

        Args:
            images: One image, which gives one `Detections`, or several, which give a list.
            score: The lowest score to keep.
            iou: Of two boxes of one class that overlap by more than this, the weaker is dropped.
            max_detections: The most boxes to return for an image; by default, all that pass.
            size: The input size to run at. This and `iou` default to the model's own.
            classes: The names of the only classes to find.
            tile: Look at a large image in overlapping tiles: of this size or, if True, of that of
                the training photos.
        """
        find = self.finder(score, iou, max_detections, size, classes, tile)
        return find(images) if is_one_image(images) else list(in_threads(find, images))

    def finder(
        self,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        max_detections: int | None = None,
        size: int | str | Size | None = None,
        classes: Sequence[str] | None = None,
        tile: Tile = False,
        *,
        down_to: float | None = None,
    ) -> Callable[[Any], Detections]:
        """Return `detect` for one image at a time, which any thread may call.

        It does not look for changed weights, as `detect` does at each call: make a new one then.

        Args:
            down_to: Also return the best of the boxes between this score and `score`.
        """
        floor = score if down_to is None else min(score, down_to)
        if tile is False:
            return self._search(score, floor, iou, max_detections, size, classes)
        tile = (
            default_tile(self.settings.updated(input_size=size))
            if tile is True
            else parse_size(tile)
        )
        if min(tile) < LEAST_TILE:
            raise TfdetError(f"A tile must be at least {LEAST_TILE} pixels a side, not {tile}.")
        self.settings.updated(max_detections=max_detections)  # to check it
        find = self._search(score, min(floor, FAINT_SCORE), iou, None, size, classes)

        def find_in_tiles(image: Any) -> Detections:
            found = detect_in_tiles(image, find, tile)
            return found.select(np.flatnonzero(found.scores >= floor)[:max_detections])

        return find_in_tiles

    def _search(
        self,
        score: float,
        floor: float,
        iou: float | None,
        max_detections: int | None,
        size: int | str | Size | None,
        classes: Sequence[str] | None,
        runner: Callable[[Settings, float, np.ndarray], Runner] | None = None,
    ) -> Callable[[Any], Detections]:
        check_fraction("score", score)
        check_fraction("score", floor)
        settings = self.settings.updated(iou=iou, max_detections=max_detections, input_size=size)
        wanted = wanted_classes(settings, classes)
        run = (runner or self.runner)(settings, floor, wanted)
        warn = functools.cache(lambda: note(self.too_many_boxes()))

        def find(image: Any) -> Detections:
            """Each image runs alone, so it gets the least padding and no other can affect it."""
            (height, width), _ = read_header(image)
            placement, rows = settings.place((height, width)), settings.max_detections
            # NMS takes time for each row, so it gets more only for an image that fills them.
            while (raw := run(image, placement, rows)).cut >= score and not max_detections:
                if rows >= self.most_detections:
                    warn()
                    break
                rows = min(GROWTH * rows, self.most_detections)
            boxes, inside = placement.to_source(raw.boxes)
            names = np.array([settings.class_names[label] for label in raw.labels], dtype=object)
            found = Detections(boxes, raw.scores, raw.labels, names, width, height, image)
            kept = inside & (raw.scores >= floor) & wanted[raw.labels]
            return found.select(np.flatnonzero(kept)[:rows])

        return find

    def too_many_boxes(self) -> str:
        """Return what to say of an image that has more than `most_detections`."""
        return (
            f"More than {self.most_detections:,} boxes pass the score in one image, and only the "
            "best are kept. Raise --score or --max-detections, or use --tile."
        )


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


def is_one_image(images: object) -> TypeIs[ImageSource]:
    if isinstance(images, str | os.PathLike | bytes | Image.Image):
        return True
    shape = getattr(images, "shape", None)
    return (shape is not None and len(shape) in (2, 3)) or not isinstance(images, Iterable)
