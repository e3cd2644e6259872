"""Pad a batch of images inside a graph."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from tfdet.ops import Tensor


def pad_images(images: Tensor, before: Tensor, after: Tensor, colour: Sequence[float]) -> Tensor:
    """Pad the images with an RGB colour.

    `before` is the `(rows, columns)` to add at the top and left, and `after` at the bottom and
    right.
    """
    margins = [(0, 0), (before[0], after[0]), (before[1], after[1]), (0, 0)]
    shift = np.array(colour, "float32")
    return ops.pad(images - shift, margins) + shift
