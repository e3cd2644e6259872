"""Choose validation images that have no near-duplicate among the training images."""

from collections.abc import Iterator

import numpy as np

LIKENESS = 0.85
"""Images whose thumbnails correlate more than this are near-duplicates, like video frames."""
MOST_IN_A_GROUP = 1 / 3
"""The largest group of near-duplicates that is held out whole, as a fraction of all images."""
COMPARED_AT_ONCE = 128


def hold_out_apart(thumbnails: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Return a mask of about `share` of the images, keeping groups of near-duplicates together."""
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
        # If the group is one long video, hold out its last frames, which differ most from the rest.
        group = min(too_large, key=len)
        held[group if len(group) <= MOST_IN_A_GROUP * total else sorted(group)[-wanted:]] = True
    return held


def _groups(thumbnails: np.ndarray, order: np.ndarray) -> Iterator[list[int]]:
    """Yield the groups of images that chains of near-duplicates connect, in the given `order`."""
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
    """Flatten and normalise thumbnails, so that the dot product of two is their correlation."""
    rows = thumbnails.reshape(len(thumbnails), -1).astype("float32")
    rows -= rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1))
