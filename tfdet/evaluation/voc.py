"""Pascal VOC average precision: 11-point as in 2007, or all-point as from 2010."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfdet.data.dataset import Dataset
from tfdet.data.sample import Sample
from tfdet.detection.detections import Detections
from tfdet.imaging.boxes import areas, ious, shared_areas

TRUE_POSITIVE, FALSE_POSITIVE, IGNORED = 1, 0, -1
MIN_IOU = 0.5


def voc_metrics(
    data: Dataset, found: Sequence[Detections], eleven_point: bool, min_iou: float = MIN_IOU
) -> dict[str, Any]:
    """Return the mean and per-class AP. VOC has one IoU threshold, so "AP" equals "AP50"."""
    outcomes = np.concatenate([judge(*pair, min_iou)[0] for pair in zip(data, found, strict=True)])
    scores = np.concatenate([detections.scores for detections in found])
    labels = np.concatenate([detections.labels for detections in found])
    order = np.argsort(-scores, kind="stable")
    outcomes, labels = outcomes[order], labels[order]
    objects = np.concatenate([sample.labels[sample.scored] for sample in data])

    precisions = {
        data.class_names[label]: _average_precision(
            outcomes[(labels == label) & (outcomes != IGNORED)], count, eleven_point
        )
        for label, count in zip(*np.unique(objects, return_counts=True), strict=True)
    }
    mean = float(np.mean(list(precisions.values()))) if precisions else None
    per_class = {name: {"AP": value, "AP50": value} for name, value in precisions.items()}
    return {"AP": mean, "AP50": mean, "per_class": per_class}


def judge(
    sample: Sample, found: Detections, min_iou: float = MIN_IOU
) -> tuple[np.ndarray, np.ndarray]:
    """Match one image's detections to its ground truth.

    Return each detection's outcome (a true or false positive, or ignored), and the object of its
    class that it overlaps most.
    """
    outcomes = np.full(len(found), FALSE_POSITIVE)
    if not len(sample.labels):
        return outcomes, np.zeros(len(found), int)
    guesses, truths = found.boxes[:, None].astype(float), sample.boxes.astype(float)
    alike = found.labels[:, None] == sample.labels
    overlaps = ious(guesses, truths) * (alike & ~sample.crowd)
    # VOC has no crowd regions. As in COCO, an unmatched detection inside one is ignored.
    within = shared_areas(guesses, truths) >= min_iou * areas(guesses)
    outcomes[(alike & sample.crowd & within).any(axis=1)] = IGNORED

    taken, owners = set(), overlaps.argmax(axis=1)
    for index in np.argsort(-found.scores, kind="stable"):
        if overlaps[index, best := owners[index]] >= min_iou and best not in taken:
            outcomes[index] = IGNORED if sample.difficult[best] else TRUE_POSITIVE
            if not sample.difficult[best]:
                taken.add(best)
    return outcomes, owners


def precision_curve(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cumulative true positives and the precision, for outcomes sorted by score."""
    hits = np.cumsum(outcomes)
    return hits, hits / np.arange(1, len(hits) + 1)


def envelope(precision: np.ndarray) -> np.ndarray:
    """Return the interpolated precision: the highest at each recall or any greater recall."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def _average_precision(outcomes: np.ndarray, objects: int, eleven_point: bool) -> float:
    hits, precision = precision_curve(outcomes)
    best_from_here = envelope(precision)
    if eleven_point:  # Compare integers, as 0.1 * 3 is slightly over 0.3 in floating point.
        reached = np.searchsorted(10 * hits, np.arange(11) * objects)
        return float(np.append(best_from_here, 0)[reached].mean())
    return float(best_from_here[outcomes == TRUE_POSITIVE].sum() / objects)
