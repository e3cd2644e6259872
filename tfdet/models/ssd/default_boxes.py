"""The sizes of SSD's anchors, which its paper calls default boxes."""

import math
from collections.abc import Sequence

import numpy as np

from tfdet.common.errors import TfdetError
from tfdet.imaging.read import Size


def default_boxes(
    scales: Sequence[float], ratios: Sequence[Sequence[int]], input_size: Size
) -> list[np.ndarray]:
    """Return each level's `(width, height)` pairs in pixels.

    A level has a square of its scale, one between that and the next, and a wide and a tall box for
    each of its ratios. No side is longer than the input's.
    """
    if len(scales) != len(ratios) + 1 or not all(0 < scale < math.inf for scale in scales):
        raise TfdetError(
            f"This network takes {len(ratios) + 1} positive scales: one a level, and one more."
        )
    levels = []
    for scale, following, level_ratios in zip(scales, scales[1:], ratios, strict=False):
        shares = [(scale, scale), (math.sqrt(scale * following),) * 2]
        for ratio in level_ratios:
            long, short = scale * math.sqrt(ratio), scale / math.sqrt(ratio)
            shares += [(long, short), (short, long)]
        levels.append(np.minimum(shares, 1) * input_size[::-1])
    return levels
