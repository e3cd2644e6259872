"""Choose validation images that have no near-duplicate among the training images."""

from collections.abc import Iterator, Sequence

import numpy as np

LIKENESS = 0.85
"""Images whose thumbnails correlate more than this are near-duplicates, like video frames."""
MOST_IN_A_GROUP = 1 / 3
"""The largest group of near-duplicates that is held out whole, as a fraction of all images."""
COMPARED_AT_ONCE = 128


def hold_out_apart(
    thumbnails: np.ndarray, labels: Sequence[np.ndarray], wanted: int, most: int, seed: int
) -> np.ndarray:
    """Return a mask of the images to hold out, which keeps groups of near-duplicates together.

    At least half of the images of each class stay out of the mask, to be trained on.

    Args:
        labels: The labels of each image's objects.
        wanted: The number of images to aim for.
        most: The largest number that may be held out.
    """
    classes = [np.unique(each) for each in labels]
    images_of = np.bincount(np.concatenate(classes))
    held, spare = np.zeros(len(classes), bool), images_of // 2

    def hold(group: list[int], limit: float) -> bool:
        taken = np.bincount(np.concatenate([classes[at] for at in group]), minlength=len(spare))
        if fits := held.sum() + len(group) <= min(limit, most) and (taken <= spare).all():
            held[group], spare[:] = True, spare - taken
        return bool(fits)

    passed_over = []
    order = np.argsort(np.random.default_rng(seed).permutation(len(held)))
    for group in _groups(thumbnails, order):
        if not hold(group, 1.5 * wanted):
            passed_over.append(group)
        if held.sum() >= wanted:
            break
    large = sorted((group for group in passed_over if len(group) >= wanted / 2), key=len)
    if held.sum() >= wanted / 2 or any(hold(x, MOST_IN_A_GROUP * len(held)) for x in large):
        return held
    return _last_of_each_class(classes, images_of, wanted / len(held))


def _last_of_each_class(
    classes: Sequence[np.ndarray], images_of: np.ndarray, share: float
) -> np.ndarray:
    """Return a mask of each class's last images, which in a long video are the least like the rest.

    An image counts for its rarest class.
    """
    rarest = np.array([x[images_of[x].argmin()] if len(x) else -1 for x in classes])
    held = np.zeros(len(classes), bool)
    for label in np.unique(rarest):
        rows = np.flatnonzero(rarest == label)
        held[rows[len(rows) - round(share * len(rows)) :]] = True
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
