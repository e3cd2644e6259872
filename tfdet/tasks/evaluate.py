"""`evaluate`: run a model on a dataset and score it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfdet.common.errors import DatasetError, TfdetError, check_choice
from tfdet.common.files import PathLike, check_suffix
from tfdet.data.dataset import Dataset
from tfdet.data.load import as_dataset
from tfdet.detection.detects import Detects, Tile
from tfdet.evaluation.proposals import COUNTS
from tfdet.evaluation.scoring import METRICS, detect_all, score_all
from tfdet.imaging.read import Size
from tfdet.zoo.loading import as_model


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
    found = detect_all(model, data, metric, size, iou, tile)
    scores = score_all(data, found, metric)
    if report is not None:
        from tfdet.evaluation.report import write_report

        run = path and (path.parent if path.name == "model.keras" else path)
        title = str(path) if path else getattr(model, "name", "Model")
        subject = f"images of the {split} split" if split else "images"
        coco = scores if metric == "coco" else None
        write_report(Path(report), data, found, title, subject, run and run / "log.csv", coco)
    return scores
