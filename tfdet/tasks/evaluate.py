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
    """Run a model on labelled images, and return its average precision and related metrics.

    Args:
        model: A loaded model, or the path of a `.keras` file, a SavedModel or a `.tflite` file.
        data: A `Dataset`, or the path of a dataset's folder or annotation file.
        split: The split to score on. The default is "val", else "test", or every image if the
            dataset has no splits.
        images: The folder of images, if it is not with the annotations.
        metric: "coco", "voc07" (11-point AP), "voc12" (all-point AP) or "proposals". The last is
            class-agnostic recall, of Faster R-CNN's region proposals or any other model's boxes.
        class_map: A mapping from the dataset's class names to the model's, where they differ.
        size: The input size, as `N`, `(height, width)` or "HxW". The default is the model's own.
        iou: The IoU threshold for NMS. The default is the model's own.
        precision: For a Keras model, "auto", "float32", "bfloat16" or "float16". The model's
            own setting is not changed.
        tile: True to detect in overlapping tiles, which finds small objects in large images. Or the
            tile size in image pixels, as `N`, `(height, width)` or "HxW".
        report: The path of an HTML report to write, on the scores and the errors.

    Returns:
        A dict of metrics from 0 to 1. "coco" gives "AP", "AP50", "AP75", AP and AR by object size
        (such as "AP_small"), and "AR1", "AR10" and "AR100". The VOC metrics give "AP" and "AP50",
        which are equal. Each of these also has "per_class", with the APs by class name. "proposals"
        gives recalls such as "R50@100", at IoU 0.5 with 100 boxes. A metric is None if there are no
        objects to measure it on.

    Raises:
        DatasetError: If the dataset cannot be read, has no labelled objects, or has classes that
            the model does not know.
        WeightsError: If the model cannot be loaded.
        TfdetError: If an option is invalid.

    Example:
        ```python
        metrics = tfdet.evaluate("runs/cells/model.keras", "BCCD", split="test")
        print(metrics["AP50"], metrics["per_class"])
        ```
    """
    check_choice("metric", metric, METRICS)
    if report is not None:
        check_suffix(report, ".html", ".htm")
        if metric == "proposals":
            raise TfdetError(
                "--report needs classes, which --metric proposals ignores. Leave out one of them."
            )
    path = None if isinstance(model, Detects) else Path(model)
    data = as_dataset(data, split, images, ("val", "test"))
    if not any(len(sample.labels) and sample.located for sample in data):
        raise DatasetError("The images to evaluate on have no labelled objects.")
    if precision is not None and hasattr(model, "twin"):
        model = model.twin()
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
