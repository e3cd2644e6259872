"""Pad a batch of images inside a graph."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from tfdet.ops import Tensor


def pad_images(images: Tensor, before: Tensor, after: Tensor, colour: Sequence[float]) -> Tensor:
    """Add `(rows, columns)` of an RGB colour above and to the left, and below and to the right."""
    margins = [(0, 0), (before[0], after[0]), (before[1], after[1]), (0, 0)]
    shift = np.array(colour, "float32")
    return ops.pad(images - shift, margins) + shift
