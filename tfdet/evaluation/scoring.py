"""Run a model over a dataset, and score what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfdet.common.console import note
from tfdet.common.threads import in_threads
from tfdet.common.word_tree import ROOT, nearest_among
from tfdet.data.dataset import Dataset
from tfdet.detection.detections import Detections
from tfdet.detection.detects import Detects, Tile
from tfdet.evaluation.coco import coco_metrics, detection_limit
from tfdet.evaluation.proposals import COUNTS, proposal_metrics
from tfdet.evaluation.voc import voc_metrics
from tfdet.imaging.read import Size
from tfdet.imaging.settings import LOWEST_SCORE, USUAL_DETECTIONS

METRICS: dict[str, Callable[[Dataset, Sequence[Detections]], dict[str, Any]]] = {
    "coco": coco_metrics,
    "voc07": partial(voc_metrics, eleven_point=True),
    "voc12": partial(voc_metrics, eleven_point=False),
    "proposals": proposal_metrics,
}


def detect_all(
    model: Detects,
    data: Dataset,
    metric: str = "coco",
    size: int | str | Size | None = None,
    iou: float | None = None,
    tile: Tile = False,
) -> list[Detections]:
    """Return each image's detections, with the low score threshold and box limit of `metric`."""
    score, limit = (
        (0.0, max(COUNTS)) if metric == "proposals" else (LOWEST_SCORE, detection_limit(data))
    )
    if tile is not False:
        find = model.finder(iou=iou, size=size, tile=tile, down_to=score)
    else:
        find = model.finder(score, iou, min(limit, model.most_detections), size)
    found = list(in_threads(find, [sample.source for sample in data]))
    if metric == "proposals":
        return found
    if tile is False and model.most_detections < max(len(each.labels) for each in data):
        note(model.too_many_boxes())
    return as_labelled(found, data, model.settings.parents)


def score_all(data: Dataset, found: Sequence[Detections], metric: str = "coco") -> dict[str, Any]:
    """Return the metric's results, plus "max_detections" if the limit is not COCO's 100."""
    scores, limit = METRICS[metric](data, found), detection_limit(data)
    if metric == "proposals" or limit == USUAL_DETECTIONS:
        return scores
    note(
        f"An image has over {USUAL_DETECTIONS} objects, so up to {limit} boxes count towards each "
        "image's score."
    )
    return scores | {"max_detections": limit}


def as_labelled(
    found: list[Detections], data: Dataset, parents: Sequence[int] | None
) -> list[Detections]:
    """With a class hierarchy, map each detection to its nearest ancestor that the data uses.

    For example, "terrier" counts as "dog" if the ground truth has dogs but no terriers.
    """
    if parents is None:
        return found
    used = {label for sample in data for label in sample.labels.tolist()}
    nearest = np.array([nearest_among(parents, used, node) for node in range(len(parents))])
    labels = np.where(nearest == ROOT, np.arange(len(parents)), nearest).astype("int32")
    return [replace(each, labels=labels[each.labels]) for each in found]
