"""COCO's average precision and recall, computed by hotcoco."""

from collections.abc import Sequence
from typing import Any, cast

import hotcoco
import numpy as np

from tfdet.data.dataset import Dataset
from tfdet.detection.crowding import room_for
from tfdet.detection.detections import Detections
from tfdet.imaging.settings import USUAL_DETECTIONS

COCO_LIMITS = (1, 10, USUAL_DETECTIONS)
BOXES_AT_ONCE = 200_000


def detection_limit(data: Dataset) -> int:
    """Return the most detections to score in an image: COCO's 100, or more for crowded data."""
    most = max((len(sample.labels) for sample in data), default=0)
    return USUAL_DETECTIONS if most <= USUAL_DETECTIONS else room_for(most)


def coco_metrics(data: Dataset, found: Sequence[Detections]) -> dict[str, Any]:
    """Return COCO's twelve metrics, and AP, AP50 and AP75 for each class.

    A metric is None if there are no objects to measure it on. If `detection_limit` is above 100,
    the metrics are computed at that limit, and an AR at that limit is added.
    """
    limits = sorted({*COCO_LIMITS, detection_limit(data)})
    truths = _table(
        [sample.boxes for sample in data],
        [sample.labels for sample in data],
        # Difficult boxes get an area outside every size range, so that they are ignored.
        [np.where(sample.difficult, -1, sample.areas) for sample in data],
        [sample.crowd for sample in data],
    )
    guesses = _table(*zip(*((x.boxes, x.labels, x.scores) for x in found), strict=True))
    # Classes are scored independently, so they are processed in groups to save memory.
    counts = np.bincount(guesses[2], minlength=len(data.class_names))
    groups = np.unique(counts.cumsum() // BOXES_AT_ONCE, return_index=True)[1]
    parts = [
        _evaluate(len(data), classes, truths, guesses, limits)
        for classes in np.split(np.arange(len(counts)), groups[1:])
    ]
    # Axes: IoU threshold, (recall,) class, size range and detection limit.
    precision, recall = (np.concatenate(each, axis=-3) for each in zip(*parts, strict=True))
    by_size = list(enumerate(("small", "medium", "large"), start=1))
    per_class = {
        name: _precisions(precision[:, :, label]) for label, name in enumerate(data.class_names)
    }
    return {
        **_precisions(precision),
        **{f"AP_{size}": _mean(precision[..., i, -1]) for i, size in by_size},
        **{f"AR{most}": _mean(recall[..., 0, i]) for i, most in enumerate(limits)},
        **{f"AR_{size}": _mean(recall[..., i, -1]) for i, size in by_size},
        "per_class": {
            name: scores for name, scores in per_class.items() if scores["AP"] is not None
        },
    }


def _table(*columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Concatenate each column's per-image arrays, and put a column of image indices first."""
    images = np.arange(len(columns[0])).repeat([len(each) for each in columns[0]])
    return [images, *map(np.concatenate, columns)]


def _evaluate(
    image_count: int,
    classes: np.ndarray,
    truths: list[np.ndarray],
    guesses: list[np.ndarray],
    limits: list[int],
) -> tuple[np.ndarray, np.ndarray]:
    """Return hotcoco's precision and recall arrays for the given classes."""

    def of_these_classes(table: list[np.ndarray]) -> list[np.ndarray]:
        images, corners, labels, *rest = (x[np.isin(table[2], classes)] for x in table)
        corners = corners.astype(float)
        corners[:, 2:] -= corners[:, :2]
        return [images + 1, corners, labels + 1, *rest]

    images, boxes, labels, areas, crowds = of_these_classes(truths)
    truth = hotcoco.COCO.from_arrays(
        [{"id": number} for number in range(1, image_count + 1)],
        [{"id": label + 1, "name": str(label)} for label in classes.tolist()],
        images,
        labels,
        boxes,
        area=areas,
        iscrowd=crowds.astype(int),
    )
    images, boxes, labels, scores = of_these_classes(guesses)
    results = truth.load_res(np.column_stack([images, boxes, scores, labels]))
    evaluation = hotcoco.COCOeval(truth, results, "bbox")
    evaluation.params.max_dets = limits
    evaluation.evaluate()
    evaluation.accumulate()
    tables = cast(dict[str, Any], evaluation.eval)
    return np.asarray(tables["precision"]), np.asarray(tables["recall"])


def _precisions(precision: np.ndarray) -> dict[str, float | None]:
    any_size = precision[..., 0, -1]
    return {"AP": _mean(any_size), "AP50": _mean(any_size[0]), "AP75": _mean(any_size[5])}


def _mean(values: np.ndarray) -> float | None:
    defined = values[values > -1]
    return float(defined.mean()) if defined.size else None
