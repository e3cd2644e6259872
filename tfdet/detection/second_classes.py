"""The score that a second class on the same object is lowered to."""

from typing import Any

import numpy as np

from tfdet.imaging.settings import DEFAULT_SCORE

SECOND_CLASS_SCORE = 0.96 * DEFAULT_SCORE
"""A second class on an object has its score lowered to between this and the default threshold.

An object then gets one box by default. Dropping second classes, or lowering them further, costs AP.
"""


def second_class_cap(scores: Any) -> Any:
    """Return the highest score allowed to each of these, as a second class. The order is kept."""
    return SECOND_CLASS_SCORE + 0.9 * (DEFAULT_SCORE - SECOND_CLASS_SCORE) * scores


def may_be_lowered(scores: np.ndarray) -> np.ndarray:
    """Return which scores lie in the range that second classes are lowered into."""
    return np.asarray((scores > SECOND_CLASS_SCORE) & (scores < DEFAULT_SCORE))
