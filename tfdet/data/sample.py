"""One labelled image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from tfdet.imaging.draw import draw_boxes, read_at_side
from tfdet.imaging.read import ImageSource, Size, read_image


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """An image and its `n` ground-truth objects. Indexing or iterating a `Dataset` gives these.

    "Upright" means after the image's EXIF orientation has been applied.

    Attributes:
        path: The image file. If `embedded` is set, this is only a name.
        size: The height and width of the upright image.
        boxes: A float32 `(n, 4)` array of `x0, y0, x1, y1`, in pixels of the upright image.
        labels: An int32 `(n,)` array of indices into `class_names`.
        crowd: A boolean `(n,)` array. A crowd box covers many objects, and is neither trained on
            nor scored.
        difficult: A boolean `(n,)` array. A difficult object is trained on, but evaluation counts
            it as neither found nor missed.
        areas: An `(n,)` array of the areas that decide COCO's size ranges: the area of the mask
            where it is known, and otherwise that of the box.
        embedded: The image itself if it is in memory or in a TFRecord shard, and otherwise None.
        class_names: The class names of the sample's dataset.

    Example:
        ```python
        sample = tfdet.load_dataset("BCCD", "val")[0]
        print(sample.path, sample.names, sample.boxes)
        ```
    """

    path: Path
    size: Size
    boxes: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray
    difficult: np.ndarray
    areas: np.ndarray
    embedded: ImageSource | None = field(default=None, repr=False)
    class_names: Sequence[str] = field(default=(), repr=False)

    @property
    def names(self) -> list[str]:
        """The class name of each box, or its label as text if there are no `class_names`."""
        return [self.class_names[at] if self.class_names else str(at) for at in self.labels]

    @property
    def source(self) -> ImageSource:
        """The path or the embedded image, in a form that `detect` accepts."""
        return self.path if self.embedded is None else self.embedded

    @property
    def located(self) -> bool:
        """False for a classification image, which has one label and an all-zero box."""
        return len(self.labels) != 1 or bool(self.boxes.any())

    @property
    def scored(self) -> np.ndarray:
        """A mask of the objects that evaluation counts: those neither crowd nor difficult."""
        return np.asarray(~(self.crowd | self.difficult))

    def image(self) -> np.ndarray:
        """Decode the image.

        Returns:
            The upright image, as a uint8 RGB array of shape `(height, width, 3)`.

        Raises:
            ImageError: If the image cannot be read.

        Example:
            ```python
            pixels = tfdet.load_dataset("BCCD", "val")[0].image()
            print(pixels.shape)
            ```
        """
        return np.array(read_image(self.source))

    def draw(self, side: int | None = None, *, captions: bool = True) -> Image.Image:
        """Draw the ground-truth boxes on a copy of the image.

        Args:
            side: The length in pixels to resize the longer side to. None keeps the image's size.
            captions: Whether to write the class name above each box.

        Returns:
            A new RGB PIL image.

        Raises:
            ImageError: If the image cannot be read.
            TfdetError: If `side` is less than 1.

        Example:
            ```python
            sample = tfdet.load_dataset("BCCD", "val")[0]
            sample.draw(side=640).save("labelled.jpg")
            ```
        """
        image, scale = read_at_side(self.source, self.size, side)
        remarks = ["" if captions else None] * len(self.labels)
        return draw_boxes(image, self.boxes * scale, self.labels, self.names, remarks)

    def objects(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the boxes and labels to train on, which are all but the crowds."""
        return self.boxes[~self.crowd], self.labels[~self.crowd]
