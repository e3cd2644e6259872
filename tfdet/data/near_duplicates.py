"""Choose validation images that have no near-duplicate among those that are trained on."""

from collections.abc import Iterator

import numpy as np

LIKENESS = 0.85
"""Thumbnails that correlate by more than this show one scene, as the frames of a video do."""
MOST_IN_A_GROUP = 1 / 3
"""As a share of the images."""
COMPARED_AT_ONCE = 128


def hold_out_apart(thumbnails: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return a mask of about that share of the images, in whole groups of near-duplicates."""
    total = len(thumbnails)
    wanted, held, too_large = round(share * total), np.zeros(total, bool), []
    order = np.argsort(np.random.default_rng(seed).permutation(total))
    for group in _groups(thumbnails, order):
        if held.sum() + len(group) <= 1.5 * wanted:
            held[group] = True
        else:
            too_large.append(group)
        if held.sum() >= wanted:
            break
    if held.sum() < wanted / 2:
        # Of one long video, the last frames are the least like the others.
        group = min(too_large, key=len)
        held[group if len(group) <= MOST_IN_A_GROUP * total else sorted(group)[-wanted:]] = True
    return held


def _groups(thumbnails: np.ndarray, order: np.ndarray) -> Iterator[list[int]]:
    """Yield each image in turn, with all that a chain of near-duplicates joins it to."""
    plain, mirrored = _standardised(thumbnails), _standardised(thumbnails[:, :, ::-1])
    is_free = np.ones(len(thumbnails), bool)
    for first in filter(is_free.__getitem__, order):
        group, done, is_free[first] = [first], 0, False
        while members := group[done : done + COMPARED_AT_ONCE]:
            likeness = (np.concatenate([plain[members], mirrored[members]]) @ plain.T).max(axis=0)
            joined = np.flatnonzero(is_free & (likeness > LIKENESS))
            is_free[joined] = False
            group += joined.tolist()
            done += len(members)
        yield group


def _standardised(thumbnails: np.ndarray) -> np.ndarray:
    """The product of two of these rows is their correlation, whatever their exposure."""
    rows = thumbnails.reshape(len(thumbnails), -1).astype("float32")
    rows -= rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1))
