"""A list of labelled images with their class names."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, overload

import numpy as np

from tfdet.common.class_names import ANY_OBJECT, is_numbered, match_names
from tfdet.common.errors import DatasetError
from tfdet.data.augment import Augmentation
from tfdet.data.pipeline import Batches
from tfdet.data.sample import Sample
from tfdet.detection.detects import Detects
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings

if TYPE_CHECKING:
    import tensorflow as tf


class Dataset:
    """What `load_dataset` returns. Iterating gives each `Sample`; a slice gives a `Dataset`."""

    def __init__(self, samples: Sequence[Sample], class_names: Sequence[str]) -> None:
        self.samples = list(samples)
        self.class_names = list(class_names)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @overload
    def __getitem__(self, index: int) -> Sample: ...

    @overload
    def __getitem__(self, index: slice) -> Dataset: ...

    def __getitem__(self, index: int | slice) -> Sample | Dataset:
        if isinstance(index, slice):
            return Dataset(self.samples[index], self.class_names)
        return self.samples[index]

    def __repr__(self) -> str:
        boxes = sum(len(sample.labels) for sample in self)
        return f"<Dataset: {len(self)} images, {boxes} boxes, {len(self.class_names)} classes>"

    @property
    def photo_size(self) -> Size:
        """That of the image of median area."""
        height, width = sorted((sample.size for sample in self), key=math.prod)[len(self) // 2]
        return int(height), int(width)

    def hold_out(self, share: float, seed: int = 0) -> tuple[Dataset, Dataset]:
        """Return the rest and a random `share` of the images."""
        ranks = np.random.default_rng(seed).permutation(len(self))
        return self.parted(ranks < round(share * len(self)))

    def parted(self, held: np.ndarray) -> tuple[Dataset, Dataset]:
        """Return the images where a mask is false, and those where it is true."""
        rest, part = ([self.samples[i] for i in np.flatnonzero(mask)] for mask in (~held, held))
        return Dataset(rest, self.class_names), Dataset(part, self.class_names)

    def for_classes(
        self, class_names: Sequence[str], class_map: Mapping[str, str] | None = None
    ) -> Dataset:
        """Return the dataset with labels that index `class_names`, matched by name.

        `class_map` renames the dataset's classes first.
        """
        if list(class_names) == [ANY_OBJECT]:
            class_map = dict.fromkeys(self.class_names, ANY_OBJECT)
        class_map = class_map or {}
        if unknown := [name for name in class_map if name not in self.class_names]:
            raise DatasetError(
                f"--class-map takes DATASET_NAME=MODEL_NAME, and the dataset has no class "
                f"{', '.join(unknown)}. It has: {', '.join(self.class_names)}."
            )
        matches = match_names([class_map.get(name, name) for name in self.class_names], class_names)
        if None in matches and is_numbered(class_names, len(matches)):  # no names to match by
            return self
        used = {label for sample in self for label in sample.labels.tolist()}
        if unknown := [self.class_names[label] for label in sorted(used) if matches[label] is None]:
            raise DatasetError(
                f"The model does not know the dataset's classes {', '.join(unknown)}. It has: "
                f"{', '.join(class_names)}. Pair them with --class-map DATASET_NAME=MODEL_NAME."
            )
        labels = np.array([-1 if match is None else match for match in matches], "int32")
        names = tuple(class_names)
        renamed = [replace(each, labels=labels[each.labels], class_names=names) for each in self]
        return Dataset(renamed, names)

    def pipeline(
        self,
        model: Detects,
        batch_size: int = 8,
        training: bool = False,
        augment: Augmentation | None = None,
        seed: int = 0,
    ) -> tf.data.Dataset:
        """Return one epoch of `(images, {"boxes", "labels"})` batches for `model`.

        With `training`, each pass is shuffled and augmented anew, by `augment` or the default.
        On another backend than TensorFlow, it is a `keras.utils.PyDataset` of NumPy batches.
        """
        augment = (augment or Augmentation().suiting(self.class_names)) if training else None
        from tfdet.data.feeds import epochs_of

        return epochs_of(self.batches(model, batch_size, augment, seed))

    def batches(
        self, model: Detects, batch_size: int, augment: Augmentation | None, seed: int
    ) -> Batches:
        if not model.learns_without_boxes and not all(sample.located for sample in self):
            raise DatasetError("Only YOLO9000 and YOLOv2 learn from images without boxes.")
        samples = self.for_classes(model.class_names).samples
        return Batches(samples, model.settings, batch_size, augment, seed)

    def classifier_pipeline(
        self,
        size: int,
        batch_size: int = 8,
        training: bool = False,
        augment: Augmentation | None = None,
        seed: int = 0,
    ) -> tf.data.Dataset:
        """As `pipeline`, with `(images, labels)` batches from what `load_classification` reads."""
        if any(sample.located for sample in self):
            raise DatasetError("A classifier needs a folder of images for each class.")
        settings = Settings(tuple(self.class_names), (size, size), "stretch")
        augment = (augment or Augmentation().suiting(self.class_names)) if training else None
        from tfdet.data.feeds import epochs_of

        batches = epochs_of(Batches(self.samples, settings, batch_size, augment, seed))
        return batches.map(lambda images, truth: (images, truth["labels"][:, 0]))
