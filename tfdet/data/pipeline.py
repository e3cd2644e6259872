"""Turn samples into padded NumPy batches."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfdet.common.console import note
from tfdet.common.errors import DatasetError, ImageError, TfdetError
from tfdet.data.augment import MOSAIC_TILES, Augmentation, Tile, compose
from tfdet.data.order import Epoch, Shuffler
from tfdet.data.sample import Sample
from tfdet.imaging.read import Size, read_image
from tfdet.imaging.resize import GREY, blank, padding_colour
from tfdet.imaging.settings import Settings

CACHE_BYTES = 2 * 2**30
STEPS_PER_SIZE = 10
MULTI_SCALE = (0.75, 1.5)  # Darknet's 320 to 608, about 416
ANYWHERE = np.array([[0, 0, np.inf, np.inf]], "float32")
"""The box that marks, in a batch, an image that has a class but no boxes."""

Example = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Pixels, boxes and labels."""
Objects = tuple[np.ndarray, np.ndarray]
"""Boxes and labels."""


class Batches:
    """A sequence of batches, each of which depends only on its step number and the seed.

    Threads can therefore make batches in any order, and a run can resume at any step. With
    `augment`, each epoch is shuffled and its last batch is filled up. Without it, each image comes
    once, in order, resized as `detect` resizes it.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        settings: Settings,
        batch_size: int,
        augment: Augmentation | None,
        seed: int = 0,
    ) -> None:
        if not samples:
            raise DatasetError("The dataset has no images.")
        if batch_size < 1:
            raise TfdetError(f"The batch size must be at least 1, not {batch_size}.")
        self.samples = samples
        self.settings = settings
        self.batch_size = batch_size
        self.augment = augment
        self.seed = seed
        self.steps_per_epoch = math.ceil(len(samples) / batch_size)
        self.mosaic_steps = math.inf
        """The step from which there are no more mosaics."""
        # Under this rule, wide and tall images are batched apart, or half would be padding.
        turns = settings.resize == "shortest-edge"
        self._tall = np.array([turns and sample.size[0] > sample.size[1] for sample in samples])
        self._shuffler = Shuffler(samples, self._tall)
        self._tiles: dict[int, Tile] = {}
        self._cached_bytes = 0
        self._order = functools.lru_cache(2)(self._shuffle)
        self._canvas = functools.cache(self._least_canvas)
        self._stretch_factors = functools.cache(self._factors_to_fill)
        # Nearly every batch gets this many rows of boxes, as each new shape compiles again.
        busy = np.percentile([len(sample.labels) for sample in samples], 99)
        self._rows = 8 * math.ceil(max(1, busy) * (3 if augment and augment.mosaic else 1) / 8)

    @property
    def canvas(self) -> Size | None:
        """The height and width of every batch, or None if tall and wide images differ in it."""
        return None if len(set(self._tall)) > 1 else self._canvas(self.settings, self._tall[0])

    @property
    def filled(self) -> Size | None:
        """The part of `canvas` that images fill."""
        return self.canvas and self._canvas(
            replace(self.settings, stride=self.settings.stride and 1), self._tall[0]
        )

    def __getitem__(self, step: int) -> Example:
        """Return uint8 images, and boxes and labels padded with label -1."""
        return self.shard(step, 0, 1)

    def shard(self, step: int, replica: int, replicas: int) -> Example:
        """Return one replica's part of a batch, without making the rest."""
        epoch, position = divmod(step, self.steps_per_epoch)
        if (augment := self.augment) is None:
            chosen = np.arange(len(self.samples))[position * self.batch_size :][: self.batch_size]
            settings = self.settings
        else:
            settings = self._rescaled(step) if augment.multi_scale else self.settings
            augment = replace(augment, mosaic=0) if step >= self.mosaic_steps else augment
            chosen = self._order(epoch).steps[position]
        slots = np.array_split(np.arange(len(chosen)), replicas)[replica]
        shape = len(slots), *self._canvas_for(chosen, settings)
        images = blank(shape, padding_colour(settings.resize))
        spare = np.empty(images.shape[1:], "uint8")

        def draw(canvas: np.ndarray, slot: int) -> Objects:
            sample = self.samples[chosen[slot]]
            if augment is None:
                return self._plain(canvas, sample)
            rng, indices = np.random.default_rng([self.seed, 0, step, slot]), [chosen[slot]]
            if rng.random() < augment.mosaic and sample.located:
                indices = _with_partners(chosen[slot], self._order(epoch), rng)
            tiles = [self._tile(index, settings, augment) for index in indices]
            if augment.stretch and augment.aspect != 1 and settings.resize == "letterbox":
                tiles = [self._stretched(tile, augment.stretch, rng) for tile in tiles]
            objects = compose(canvas, tiles, augment, rng, spare)
            return objects if sample.located else (ANYWHERE, sample.labels)

        return images, *self._stack(list(map(draw, images, slots.tolist(), strict=True)))

    def _plain(self, canvas: np.ndarray, sample: Sample) -> Objects:
        placement = replace(self.settings.place(sample.size), canvas=np.array(canvas.shape[:2]))
        try:
            canvas[:] = placement.render(sample.source)
        except ImageError as error:
            note(f"Skipping {error}")
            return sample.boxes[:0], sample.labels[:0]
        boxes, labels = sample.objects()
        return placement.to_canvas(boxes) if sample.located else ANYWHERE, labels

    def _tile(self, index: int, settings: Settings, augment: Augmentation) -> Tile:
        """Decode at the largest size that augmentation will show, and keep it if there is room."""
        sample = self.samples[index]
        if (tile := self._tiles.get(index)) is None:
            fitted = self.settings.place(sample.size).fitted
            zoom = augment.most_zoom * (MULTI_SCALE[1] if augment.multi_scale else 1)
            height, width = np.minimum(sample.size, np.ceil(fitted * zoom)).astype(int).tolist()
            image, boxes, labels = _read(sample, (height, width))
            shares = boxes / np.tile(sample.size[::-1], 2)
            tile = Tile(image, tuple(fitted.tolist()), shares, labels)
            if self._cached_bytes < CACHE_BYTES:
                self._tiles[index] = tile
                self._cached_bytes += tile.image.nbytes
        if settings is self.settings:
            return tile
        return tile._replace(size=tuple(settings.place(sample.size).fitted))

    def _stretched(self, tile: Tile, chance: float, rng: np.random.Generator) -> Tile:
        """Distort a tile as MediaPipe would distort this photo, or one of its shape turned."""
        if (draw := rng.random()) >= chance:
            return tile
        shape = tile.size if draw < chance / 2 else tile.size[::-1]
        height, width = self._stretch_factors(shape) * tile.size
        return tile._replace(size=(height, width))

    def _factors_to_fill(self, shape: Size) -> np.ndarray:
        return np.divide(self.filled or self.settings.input_size, self.settings.place(shape).fitted)

    def _shuffle(self, epoch: int) -> Epoch:
        rng = np.random.default_rng([self.seed, 1, epoch])
        return self._shuffler.epoch(self.steps_per_epoch, self.batch_size, rng)

    def _rescaled(self, step: int) -> Settings:
        factor = np.random.default_rng([self.seed, 2, step // STEPS_PER_SIZE]).uniform(*MULTI_SCALE)
        stride = self.settings.stride or 1
        sides = (stride * round(side * factor / stride) for side in self.settings.input_size)
        size = np.clip([*sides], max(stride, self.settings.min_side), self.settings.max_side)
        return self.settings.updated(input_size=size)

    def _canvas_for(self, indices: np.ndarray, settings: Settings) -> Size:
        heights, widths = zip(
            *(self._canvas(settings, self._tall[i]) for i in indices), strict=True
        )
        return max(heights), max(widths)

    def _least_canvas(self, settings: Settings, tall: bool) -> Size:
        """Return the smallest canvas that holds a group's images: 4:3 photos need no square."""
        sizes = {sample.size for sample in itertools.compress(self.samples, self._tall == tall)}
        height, width = np.max([settings.place(size).canvas for size in sizes], axis=0)
        return int(height), int(width)

    def _stack(self, objects: list[Objects]) -> Objects:
        most = max((len(labels) for _, labels in objects), default=0)
        rows = self._rows * max(1, math.ceil(most / self._rows))
        all_boxes = np.zeros((len(objects), rows, 4), "float32")
        all_labels = np.full((len(objects), rows), -1, "int32")
        for row, (boxes, labels) in enumerate(objects):
            all_boxes[row, : len(labels)], all_labels[row, : len(labels)] = boxes, labels
        return all_boxes, all_labels


def _read(sample: Sample, size: Size) -> Example:
    """Return an empty image in the place of one that cannot be read, so that training goes on."""
    try:
        return np.asarray(read_image(sample.source, size)), *sample.objects()
    except ImageError as error:
        note(f"Skipping {error}")
        return blank(size, (GREY,) * 3), sample.boxes[:0], sample.labels[:0]


def _with_partners(index: int, order: Epoch, rng: np.random.Generator) -> list[int]:
    """Return the images of a mosaic, with this one at a random place."""
    indices = rng.choice(order.partners[order.windows[index]], MOSAIC_TILES).tolist()
    indices[rng.integers(MOSAIC_TILES)] = index
    return indices
