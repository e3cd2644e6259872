"""The sizes of SSD's anchors, which its paper calls default boxes."""

import math
from collections.abc import Sequence

import numpy as np

from tfdet.common.errors import TfdetError
from tfdet.imaging.read import Size


def default_boxes(
    scales: Sequence[float], ratios: Sequence[Sequence[int]], input_size: Size
) -> list[np.ndarray]:
    """Return the `(width, height)` of each level's default boxes, in pixels.

    A level has a square at its own scale, a square at the geometric mean of that scale and the
    next, and a wide and a tall box for each aspect ratio. Sides are capped at the input size.
    """
    if len(scales) != len(ratios) + 1 or not all(0 < scale < math.inf for scale in scales):
        raise TfdetError(
            f"This network takes {len(ratios) + 1} positive scales as its anchors: one for each "
            "feature level, and one more as the upper bound of the last."
        )
    levels = []
    for scale, following, level_ratios in zip(scales, scales[1:], ratios, strict=False):
        shares = [(scale, scale), (math.sqrt(scale * following),) * 2]
        for ratio in level_ratios:
            long, short = scale * math.sqrt(ratio), scale / math.sqrt(ratio)
            shares += [(long, short), (short, long)]
        levels.append(np.minimum(shares, 1) * input_size[::-1])
    return levels
