"""Shuffle the samples into the batches of an epoch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfdet.data.sample import Sample

BLOCKS_AT_ONCE = 16


class Epoch(NamedTuple):
    steps: np.ndarray
    """The sample indices of each batch, with shape `(steps, batch_size)`."""
    windows: np.ndarray
    """The window of each sample. A window is a group of blocks that are shuffled together."""
    partners: dict[int, np.ndarray]
    """For each window, the indices of the samples that a mosaic may be made from."""


class Shuffler:
    """Shuffles image files fully, and TFRecords 16 blocks at a time to keep reads sequential.

    Args:
        tall: A mask of the portrait images, which are batched separately from the others.
    """

    def __init__(self, samples: Sequence[Sample], tall: np.ndarray) -> None:
        numbers: dict[object, int] = {}
        blocks = (getattr(sample.embedded, "block", None) for sample in samples)
        self._blocks = np.array([numbers.setdefault(block, len(numbers)) for block in blocks])
        self._tall = tall
        self._located = np.array([sample.located for sample in samples])

    def epoch(self, steps: int, batch_size: int, rng: np.random.Generator) -> Epoch:
        order = np.resize(rng.permutation(len(self._blocks)), steps * batch_size)
        windows = rng.permutation(self._blocks.max() + 1)[self._blocks] // BLOCKS_AT_ONCE
        order = order[np.lexsort((self._tall[order], windows[order]))]
        batches = rng.permutation(order.reshape(-1, batch_size))
        partners = {
            window: np.flatnonzero(self._located & (windows == window))
            for window in np.unique(windows).tolist()
        }
        return Epoch(batches[np.argsort(windows[batches[:, 0]], kind="stable")], windows, partners)
