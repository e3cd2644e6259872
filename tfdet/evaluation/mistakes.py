"""Classify a model's errors, at IoU 0.5 and at the score threshold with the best F1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfdet.data.dataset import Dataset
from tfdet.data.sample import Sample
from tfdet.detection.detections import Detections
from tfdet.evaluation.voc import IGNORED, MIN_IOU, TRUE_POSITIVE, judge, precision_curve
from tfdet.imaging.boxes import ious

NEAR_IOU = 0.1
KINDS = {
    "class": "A box on an object of another class",
    "location": "A box that overlaps an object, but with an IoU under 0.5",
    "duplicate": "An extra box on an object that was already found",
    "background": "A box on no object",
    "missed": "An object with no box, not even one of the wrong class or location",
}
CORRECT, NOTHING = "correct", -1


@dataclass(frozen=True)
class Verdict:
    """The correct detections and the errors in one image."""

    sample: Sample
    found: Detections
    kinds: list[str]
    """For each detection, one of `KINDS`, or `CORRECT`."""
    missed: np.ndarray
    """For each ground-truth object, whether it was missed."""
    confusion: Counter[tuple[int, int]]
    """Counts by (true label, predicted label). Either may be `NOTHING`."""

    @property
    def errors(self) -> Counter[str]:
        wrong = Counter(kind for kind in self.kinds if kind != CORRECT)
        return wrong + Counter(missed=int(self.missed.sum()))


@dataclass(frozen=True)
class Curve:
    """Score, precision and recall at each detection, in order of descending score."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    objects: int

    @property
    def f1(self) -> np.ndarray:
        total = self.precision + self.recall
        return np.asarray(2 * self.precision * self.recall / np.where(total, total, 1))

    @property
    def best_threshold(self) -> float:
        is_cut = np.append(self.scores[1:] < self.scores[:-1], True)  # No threshold splits a tie.
        return float(self.scores[np.argmax(self.f1 * is_cut)]) if len(self.scores) else 1.0

    def at(self, threshold: float) -> dict[str, float]:
        passed = int(np.sum(self.scores >= threshold))
        columns = {"precision": self.precision, "recall": self.recall, "F1": self.f1}
        return {name: float(x[passed - 1]) if passed else 0.0 for name, x in columns.items()}


def curves(data: Dataset, found: Sequence[Detections]) -> tuple[Curve, dict[int, Curve]]:
    """Return the curve of all classes together, and a curve for each class that has objects."""
    outcomes = np.concatenate([judge(*pair)[0] for pair in zip(data, found, strict=True)])
    every = found[0].joined(found)
    order = np.argsort(-every.scores, kind="stable")
    order = order[outcomes[order] != IGNORED]
    objects = Counter(label for sample in data for label in sample.labels[sample.scored].tolist())

    def curve(rows: np.ndarray, count: int) -> Curve:
        hits, precision = precision_curve(outcomes[rows])
        return Curve(every.scores[rows], precision, hits / max(1, count), count)

    by_class = {at: curve(order[every.labels[order] == at], objects[at]) for at in sorted(objects)}
    return curve(order, objects.total()), by_class


def verdict(sample: Sample, found: Detections, threshold: float) -> Verdict:
    found = found.select(found.scores >= threshold)
    outcomes, owners = judge(sample, found)
    found, owners, outcomes = (
        found.select(counted := outcomes != IGNORED),
        owners[counted],
        outcomes[counted],
    )
    unfound = sample.scored.copy()
    unfound[owners[outcomes == TRUE_POSITIVE]] = False
    missed, kinds = unfound.copy(), []
    confusion: Counter[tuple[int, int]] = Counter()
    all_overlaps = ious(found.boxes[:, None].astype(float), sample.boxes) * ~sample.crowd
    for label, outcome, overlaps in zip(found.labels.tolist(), outcomes, all_overlaps, strict=True):
        kind = CORRECT if outcome == TRUE_POSITIVE else _kind(overlaps, sample.labels == label)
        truth = label if kind == CORRECT else NOTHING
        if kind in ("class", "location"):
            missed[nearest := overlaps.argmax()] = False
            if kind == "class" and unfound[nearest]:
                truth, unfound[nearest] = int(sample.labels[nearest]), False
        confusion[truth, label] += 1
        kinds.append(kind)
    confusion.update((label, NOTHING) for label in sample.labels[unfound].tolist())
    return Verdict(sample, found, kinds, missed, confusion)


def _kind(overlaps: np.ndarray, alike: np.ndarray) -> str:
    if (overlaps[alike] >= MIN_IOU).any():
        return "duplicate"
    if (overlaps >= MIN_IOU).any():
        return "class"
    return "location" if (overlaps >= NEAR_IOU).any() else "background"
