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
    """An image and its `n` objects.

    Attributes:
        size: The upright image's height and width.
        boxes: float32 `(n, 4)`, as `x0, y0, x1, y1` in pixels of the upright image.
        labels: int32 `(n,)`, indices into the dataset's `class_names`.
        crowd: `(n,)`; such a box covers many objects, and is neither trained on nor scored.
        difficult: `(n,)`; such an object is trained on, but finding or missing it is not scored.
        areas: `(n,)`; what COCO's size ranges go by: the mask's area where known, else the box's.
        embedded: The image, if it is in a shard or in memory. `path` is then only a name.
        class_names: Those of its dataset.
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
        """The class name of each box, or its label's number if the sample has no `class_names`."""
        return [self.class_names[at] if self.class_names else str(at) for at in self.labels]

    @property
    def source(self) -> ImageSource:
        """What `detect` takes."""
        return self.path if self.embedded is None else self.embedded

    @property
    def located(self) -> bool:
        """False if only the image's class is known. It then has one label and an all-zero box."""
        return len(self.labels) != 1 or bool(self.boxes.any())

    @property
    def scored(self) -> np.ndarray:
        """Which objects a model must find."""
        return np.asarray(~(self.crowd | self.difficult))

    def image(self) -> np.ndarray:
        """Return the upright image as RGB uint8."""
        return np.array(read_image(self.source))

    def draw(self, side: int | None = None, *, captions: bool = True) -> Image.Image:
        """Return the image with its labelled boxes and their names, resized to a longer `side`."""
        image, scale = read_at_side(self.source, self.size, side)
        remarks = ["" if captions else None] * len(self.labels)
        return draw_boxes(image, self.boxes * scale, self.labels, self.names, remarks)

    def objects(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the boxes and labels to train on."""
        return self.boxes[~self.crowd], self.labels[~self.crowd]
