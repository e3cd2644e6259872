"""`evaluate`: run a model on a dataset and score it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.data.load import as_dataset
from tfdet.errors import DatasetError, TfdetError, check_choice
from tfdet.evaluation.coco import coco_metrics, detection_limit
from tfdet.evaluation.proposals import COUNTS, proposal_metrics
from tfdet.evaluation.voc import voc_metrics
from tfdet.files import PathLike, check_suffix
from tfdet.imaging.detect import Detects, Tile
from tfdet.imaging.detections import Detections
from tfdet.imaging.read import Size
from tfdet.imaging.settings import LOWEST_SCORE, USUAL_DETECTIONS
from tfdet.loading import as_model
from tfdet.threads import in_threads
from tfdet.word_tree import ROOT, nearest_among

METRICS: dict[str, Callable[[Dataset, Sequence[Detections]], dict[str, Any]]] = {
    "coco": coco_metrics,
    "voc07": partial(voc_metrics, eleven_point=True),
    "voc12": partial(voc_metrics, eleven_point=False),
    "proposals": proposal_metrics,
}


def evaluate(
    model: Detects | PathLike,
    data: Dataset | PathLike,
    *,
    split: str | None = None,
    images: PathLike | None = None,
    metric: str = "coco",
    class_map: Mapping[str, str] | None = None,
    size: int | str | Size | None = None,
    iou: float | None = None,
    precision: str | None = None,
    tile: Tile = False,
    report: PathLike | None = None,
) -> dict[str, Any]:
    """Return `{"AP", "AP50", ..., "per_class": {name: {...}}}`, as fractions.

    Args:
        model: A model, or the path of a `.keras` file, a SavedModel or a `.tflite` file.
        data: A dataset, or its path.
        split: By default "val", else "test", or everything if there are no splits.
        images: The image folder, if it lies elsewhere.
        metric: "coco", "voc07", "voc12", or "proposals" for the recall of a Faster R-CNN's first
            stage, or of any other model's boxes whatever their classes.
        class_map: From the dataset's class names to the model's, where they differ.
        size: The input size, `iou` the NMS threshold and `precision` the arithmetic to run with.
        tile: As in `detect`.
        report: An HTML page to write, of the scores and the errors.
    """
    check_choice("metric", metric, METRICS)
    if report is not None:
        check_suffix(report, ".html", ".htm")
        if metric == "proposals":
            raise TfdetError("A report is of classes, which --metric proposals leaves out.")
    path = None if isinstance(model, Detects) else Path(model)
    data = as_dataset(data, split, images, ("val", "test"))
    if not any(len(sample.labels) and sample.located for sample in data):
        raise DatasetError("The images to evaluate on have no labelled objects.")
    model = as_model(model, precision)
    if metric != "proposals":
        data = data.for_classes(model.class_names, class_map)
    elif hasattr(model, "proposer"):
        model = model.proposer(max(COUNTS))
    score, limit = (
        (0.0, max(COUNTS)) if metric == "proposals" else (LOWEST_SCORE, detection_limit(data))
    )
    if tile is not False:
        find = model.finder(iou=iou, size=size, tile=tile, down_to=score)
    else:
        find = model.finder(score, iou, min(limit, model.most_detections), size)
    found = list(in_threads(find, [sample.source for sample in data]))
    extras = {}
    if metric != "proposals":
        found = as_labelled(found, data, model.settings.parents)
        if limit > USUAL_DETECTIONS:
            extras["max_detections"] = limit
            note(f"An image has over {USUAL_DETECTIONS} objects, so {limit} boxes count in each.")
        if tile is False and model.most_detections < max(len(each.labels) for each in data):
            note(model.too_many_boxes())
    if report is not None:
        from tfdet.evaluation.report import write_report

        run = path and (path.parent if path.name == "model.keras" else path)
        title = str(path) if path else getattr(model, "name", "Model")
        subject = f"images of the {split} split" if split else "images"
        write_report(Path(report), data, found, title, subject, run and run / "log.csv")
    return METRICS[metric](data, found) | extras


def as_labelled(
    found: list[Detections], data: Dataset, parents: Sequence[int] | None
) -> list[Detections]:
    """In a hierarchy, count "terrier" as "dog" where that is as far as the labels go."""
    if parents is None:
        return found
    used = {label for sample in data for label in sample.labels.tolist()}
    nearest = np.array([nearest_among(parents, used, node) for node in range(len(parents))])
    labels = np.where(nearest == ROOT, np.arange(len(parents)), nearest).astype("int32")
    return [replace(each, labels=labels[each.labels]) for each in found]
