"""Class-agnostic recall, which is the usual metric for region proposals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfdet.data.dataset import Dataset
from tfdet.detection.detections import Detections
from tfdet.imaging.boxes import ious

COUNTS = (10, 100, 300, 1000)
THRESHOLDS = np.linspace(0.5, 0.95, 10)


def proposal_metrics(data: Dataset, found: Sequence[Detections]) -> dict[str, Any]:
    """Return the recall of the top `n` boxes, for each `n` in `COUNTS`.

    "R50@n" is at IoU 0.5, "R70@n" is at IoU 0.7, and "AR@n" is the mean from 0.5 to 0.95.
    """
    overlaps = [
        ious(sample.boxes[sample.scored, None], detections.boxes)
        for sample, detections in zip(data, found, strict=True)
    ]
    metrics: dict[str, float] = {}
    for count in COUNTS:
        covered = np.concatenate([_pair_off(table[:, :count]) for table in overlaps])
        recalls = (covered[:, None] >= THRESHOLDS).sum(axis=0) / max(1, len(covered))
        metrics |= {
            f"R50@{count}": recalls[0],
            f"R70@{count}": recalls[4],
            f"AR@{count}": recalls.mean(),
        }
    return {name: float(value) for name, value in metrics.items()}


def _pair_off(overlaps: np.ndarray) -> np.ndarray:
    """Greedily match objects to boxes one to one, best IoU first, and return each object's IoU."""
    overlaps, covered = overlaps.copy(), np.zeros(len(overlaps))
    for _ in range(min(overlaps.shape)):
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        covered[row] = overlaps[row, column]
        overlaps[row], overlaps[:, column] = -1, -1
    return covered
