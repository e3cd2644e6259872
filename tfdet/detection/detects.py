"""The `detect` method that Keras models, SavedModels and TFLite files share."""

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
from tfdet.imaging.settings import DEFAULT_SCORE, Settings, check_fraction, parse_size


class CanvasBoxes(NamedTuple):
    """One image's boxes after NMS, best first, in pixels of the canvas (the padded input)."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    cut: float
    """The score at which NMS reached its limit on the number of boxes, or -1 if it did not."""


Runner = Callable[[ImageSource, Placement, int], CanvasBoxes]
"""Runs a model, given an image, its placement on the canvas and the maximum number of boxes."""
Tile = bool | int | str | Size
FAINT_SCORE = 0.01
"""Tiles keep boxes down to this score, as a weak box may complete one that a tile's edge cut."""
LEAST_TILE = 32
GROWTH = 4


class Detects:
    """A mixin that adds `detect` and `class_names` to a class with `settings` and `runner`."""

    settings: Settings
    lowest_score = 0.0
    """The model returns no box below this score, even if a lower threshold is requested."""
    most_detections = 5000
    """The most boxes that `detect` returns for an image or a tile, unless it is asked for more."""
    learns_without_boxes = False
    """Whether it can train on an image that has a class but no box."""

    def runner(self, settings: Settings, score: float, wanted: np.ndarray) -> Runner:
        """Return a thread-safe runner that keeps every `wanted` box of at least this `score`."""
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
        """Detect objects in one image or in several.

        Args:
            images: One image or an iterable of images, of any sizes. An image is a path, encoded
                bytes, a PIL image, or an RGB array in the range 0-255.
            score: The minimum score of a returned box.
            iou: The NMS threshold. When two boxes of one class have a higher IoU than this, the one
                with the lower score is dropped. The default is the model's own setting.
            max_detections: The maximum number of boxes for an image. By default, all boxes that
                reach `score` are returned, up to 5,000 or the limit that an export was made with.
            size: The input size to run at, as one side, `(height, width)` or "HEIGHTxWIDTH". The
                default is the model's `input_size`.
            classes: The names of the classes to detect. The default is all of them. In a class
                hierarchy, a name includes its descendants.
            tile: Whether to split the image into overlapping tiles, to find small objects in a
                large image. Give the tile size in pixels, or True for the size of the training
                images.

        Returns:
            A `Detections` for one image, or a list of them for several. Boxes are in pixels of the
            source image.

        Raises:
            ImageError: An image cannot be read.
            TfdetError: An option is out of range, a class is unknown, or an exported model is asked
                to change a setting that was fixed at export.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            for box, score, label, name in model.detect("photo.jpg", score=0.5):
                print(name, score, box)
            ```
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
        """Return a thread-safe function that detects objects in one image with fixed options.

        Unlike `detect`, the function does not check whether the model's weights have changed. Make
        a new one after training or loading weights.

        Args:
            score: The minimum score of a returned box.
            iou: The NMS threshold. When two boxes of one class have a higher IoU than this, the one
                with the lower score is dropped. The default is the model's own setting.
            max_detections: The maximum number of boxes for an image. By default, all boxes that
                reach `score` are returned, up to 5,000 or the limit that an export was made with.
            size: The input size to run at, as one side, `(height, width)` or "HEIGHTxWIDTH". The
                default is the model's `input_size`.
            classes: The names of the classes to detect. The default is all of them. In a class
                hierarchy, a name includes its descendants.
            tile: Whether to split the image into overlapping tiles, to find small objects in a
                large image. Give the tile size in pixels, or True for the size of the training
                images.
            down_to: A second, lower score threshold. The best boxes between it and `score` are also
                returned, as far as the model's limit on boxes leaves room for them.

        Returns:
            A function that takes one image and returns its `Detections`.

        Raises:
            TfdetError: An option is out of range, a class is unknown, or an exported model is asked
                to change a setting that was fixed at export.

        Example:
            ```python
            find = tfdet.load("runs/cells/model.keras").finder(score=0.5, classes=["WBC"])
            print(len(find("a.jpg")), len(find("b.png")))
            ```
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
        self.settings.updated(max_detections=max_detections)  # only validates the value
        find = self._search(score, min(floor, FAINT_SCORE), iou, None, size, classes)

        def find_in_tiles(image: Any) -> Detections:
            found = detect_in_tiles(image, find, tile, self.settings.single_label)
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
            """Run one image alone, which minimises padding and keeps results independent."""
            (height, width), _ = read_header(image)
            placement, rows = settings.place((height, width)), settings.max_detections
            # NMS is slower with a higher limit, so raise it only for an image that reaches it.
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
        """Return the warning for an image that has more than `most_detections` boxes."""
        return (
            f"More than {self.most_detections:,} boxes pass the score in one image, and only the "
            "best are kept. Raise --score or --max-detections, or use --tile."
        )


def wanted_classes(settings: Settings, names: Sequence[str] | None = None) -> np.ndarray:
    """Return a mask of the classes in `names` and, in a hierarchy, their descendants."""
    count = len(settings.class_names)
    if names is None:
        return np.ones(count, bool)
    names = [names] if isinstance(names, str) else list(names)
    labels = match_names(names, settings.class_names)
    if not names:
        raise TfdetError("`classes` is empty. Name at least one class, or leave it out for all.")
    if None in labels:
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
