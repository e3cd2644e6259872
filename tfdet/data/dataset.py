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
from tfdet.detection.crowding import Crowding
from tfdet.detection.detects import Detects
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings, check_fraction

if TYPE_CHECKING:
    import tensorflow as tf


class Dataset:
    """A list of labelled images and their class names.

    `load_dataset`, `make_dataset` and `load_classification` return one. Iterating or indexing gives
    each `Sample`, and a slice gives another `Dataset`.

    Args:
        samples: The labelled images.
        class_names: The names that the samples' labels index.

    Example:
        ```python
        data = tfdet.load_dataset("BCCD", "train")
        with_wbc = tfdet.Dataset([each for each in data if "WBC" in each.names], data.class_names)
        print(len(data), with_wbc[:2])
        ```
    """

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
        """The height and width of the image of median area."""
        height, width = sorted((sample.size for sample in self), key=math.prod)[len(self) // 2]
        return int(height), int(width)

    def crowding(self) -> Crowding:
        """Count the objects in the most crowded image, and those that have several labels."""
        counts = Crowding()
        for sample in self:
            counts.add(*sample.objects())
        return counts

    def hold_out(self, share: float, seed: int = 0) -> tuple[Dataset, Dataset]:
        """Split off a random part of the images, for example for validation.

        Args:
            share: The fraction of the images to hold out, from 0 to 1.
            seed: The seed of the random choice.

        Returns:
            Two datasets: the remaining images, and then the held-out ones.

        Raises:
            TfdetError: If `share` is not from 0 to 1.

        Example:
            ```python
            train, val = tfdet.load_dataset("BCCD").hold_out(0.25)
            print(len(train), len(val))
            ```
        """
        check_fraction("share", share)
        ranks = np.random.default_rng(seed).permutation(len(self))
        return self.split_by_mask(ranks < round(share * len(self)))

    def at_most(self, count: int) -> Dataset:
        """Return that many of the images, chosen at random, or all of them if there are fewer."""
        return self.hold_out(min(1, count / len(self)))[1]

    def split_by_mask(self, held: np.ndarray) -> tuple[Dataset, Dataset]:
        """Return two datasets: the images where the mask `held` is false, and where it is true."""
        rest, part = ([self.samples[i] for i in np.flatnonzero(mask)] for mask in (~held, held))
        return Dataset(rest, self.class_names), Dataset(part, self.class_names)

    def for_classes(
        self, class_names: Sequence[str], class_map: Mapping[str, str] | None = None
    ) -> Dataset:
        """Renumber the labels to index another list of classes, such as a model's.

        Classes are matched by name, and the COCO and Pascal VOC spellings of a class match each
        other. If `class_names` are just the placeholders "0", "1", ... for the same number of
        classes, the labels stay as they are.

        Args:
            class_names: The new list of classes.
            class_map: Maps the dataset's class names to names in `class_names`, where they differ.
                Several classes may map to one.

        Returns:
            A dataset of the same images, whose labels index `class_names`.

        Raises:
            DatasetError: If a class that has objects is not in `class_names`, or a key of
                `class_map` is not a class of the dataset.

        Example:
            ```python
            pets = tfdet.load_dataset("pets", "train")
            merged = pets.for_classes(["cat", "dog"], class_map={"poodle": "dog"})
            ```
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
        """Batch the images and their ground truth for a detector's `fit` or `evaluate`.

        Args:
            model: The detector. It sets the input size, the resize rule and the order of the
                classes, which are matched by name.
            batch_size: The number of images in a batch.
            training: Whether to shuffle and augment the images, differently in each epoch.
            augment: The augmentation to use with `training`. The default is `Augmentation()`,
                without mirroring if a class is named after a side, such as "turn_left".
            seed: The seed for shuffling and augmentation.

        Returns:
            A `tf.data.Dataset` of one epoch of `(images, {"boxes": ..., "labels": ...})` batches.
            Images are uint8 RGB, boxes are `x0, y0, x1, y1` in pixels of those images, and padding
            rows have the label -1. On a backend other than TensorFlow, it is a
            `keras.utils.PyDataset` of NumPy batches.

        Raises:
            DatasetError: If the dataset is empty, has a class that the model lacks, or has
                classification images that the model cannot learn from.
            TfdetError: If `batch_size` is less than 1.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            batches = tfdet.load_dataset("BCCD", "train").pipeline(model, 2, training=True)
            images, truth = next(iter(batches))
            ```
        """
        augment = (augment or Augmentation().suiting(self.class_names)) if training else None
        from tfdet.data.feeds import epochs_of

        epochs = epochs_of(self.batches(model, batch_size, augment, seed))
        epochs.crowding = self.crowding()  # for `fit`, which would otherwise count in the mosaics
        return epochs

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
        """Batch a dataset from `load_classification` for an image classifier's `fit`.

        It needs the TensorFlow backend.

        Args:
            size: The side in pixels of the square that each image is stretched to.
            batch_size: The number of images in a batch.
            training: Whether to shuffle and augment the images, differently in each epoch.
            augment: The augmentation to use with `training`. The default is `Augmentation()`,
                without mirroring if a class is named after a side, such as "turn_left".
            seed: The seed for shuffling and augmentation.

        Returns:
            A `tf.data.Dataset` of one epoch of `(images, labels)` batches. Images are uint8 RGB,
            and labels are int32 indices into `class_names`.

        Raises:
            DatasetError: If the dataset is empty, or is a detection dataset.
            TfdetError: If `size` or `batch_size` is out of range.

        Example:
            ```python
            batches = tfdet.load_classification("shapes").classifier_pipeline(64, batch_size=2)
            images, labels = next(iter(batches))
            ```
        """
        if any(sample.located for sample in self):
            raise DatasetError("A classifier needs a folder of images for each class.")
        settings = Settings(tuple(self.class_names), (size, size), "stretch")
        augment = (augment or Augmentation().suiting(self.class_names)) if training else None
        from tfdet.data.feeds import epochs_of

        batches = epochs_of(Batches(self.samples, settings, batch_size, augment, seed))
        return batches.map(lambda images, truth: (images, truth["labels"][:, 0]))
