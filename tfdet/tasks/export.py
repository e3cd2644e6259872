"""`export_saved_model` and `export_tflite`."""

from pathlib import Path

from tfdet.common.errors import TfdetError
from tfdet.common.files import PathLike
from tfdet.data.dataset import Dataset
from tfdet.deploy.saved_model import write_next_version
from tfdet.deploy.tflite import write_tflite
from tfdet.detection.detects import Detects
from tfdet.imaging.read import Size
from tfdet.imaging.settings import LOWEST_SCORE
from tfdet.models.detector import Detector
from tfdet.zoo.loading import as_model


def export_saved_model(
    model: Detects | PathLike,
    out: PathLike,
    *,
    precision: str = "float32",
    data: Dataset | PathLike | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    size: int | str | Size | None = None,
    score: float = LOWEST_SCORE,
    iou: float | None = None,
    max_detections: int | None = None,
) -> Path:
    """Export a model as a SavedModel for TF Serving, with preprocessing and NMS included.

    The export is reloaded and checked against the model before it is put in place.

    Args:
        model: A `Detector`, the path of a `.keras` file, or a published model's name.
        out: A folder of numbered versions. Each export adds the next: `out/1`, `out/2` and so on.
        precision: "float32", "bfloat16" or "float16". The last two are faster on hardware that
            supports them, and slow on any other.
        data: A `Dataset` or its path. If given, the AP before and after the export is printed.
        split: The split of `data` to score on. The default is "val", else "test", else "train".
        images: The folder of images for `data`, if it is not with the annotations.
        size: The input size that images are resized to, as `N`, `(height, width)` or "HxW". The
            default is the model's own.
        score: The lowest score of a detection that the export returns.
        iou: The IoU threshold for NMS. The default is the model's own.
        max_detections: The most detections for an image. The default is the model's own limit,
            which is raised if an image in `data` has more objects.

    Returns:
        The path of the new version, such as `out/1`.

    Raises:
        TfdetError: If `model` is already an export, `out` is not a folder of versions, an option is
            invalid, or the export's detections differ from the model's.

    Example:
        ```python
        path = tfdet.export_saved_model("runs/cells/model.keras", "served/cells")
        print(path)  # served/cells/1
        ```
    """
    return write_next_version(
        _keras_model(model),
        Path(out),
        precision=precision,
        data=data,
        split=split,
        images=images,
        size=size,
        score=score,
        iou=iou,
        max_detections=max_detections,
    )


def export_tflite(
    model: Detects | PathLike,
    out: PathLike,
    *,
    quantize: str | None = None,
    nms: bool = True,
    data: Dataset | PathLike | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    size: int | str | Size | None = None,
    score: float = LOWEST_SCORE,
    iou: float | None = None,
    max_detections: int | None = None,
) -> Path:
    """Export a model as a `.tflite` file, with NMS and the class names included.

    The export is reloaded and checked against the model before it is put in place.

    Args:
        model: A `Detector`, the path of a `.keras` file, or a published model's name.
        out: The `.tflite` file to write.
        quantize: None for float32, "float16" or "int8". "int8" needs `data` to calibrate on.
        nms: Whether the graph includes NMS. If False, it outputs every candidate box with its class
            scores, so that a phone's GPU can run all of it. Faster R-CNN always needs NMS.
        data: A `Dataset` or its path. If given, the AP before and after the export is printed. int8
            is calibrated on its training split if it has one, or else on the scored images.
        split: The split of `data` to score on. The default is "val", else "test", else "train".
        images: The folder of images for `data`, if it is not with the annotations.
        size: The fixed input size, as `N`, `(height, width)` or "HxW". The default is the shape of
            the training images, scaled to the model's input size.
        score: The lowest score of a detection that the export returns.
        iou: The IoU threshold for NMS. The default is the model's own.
        max_detections: The most detections for an image. The default is the model's own limit,
            which is raised if an image in `data` has more objects.

    Returns:
        The path of the file.

    Raises:
        TfdetError: If `model` is already an export, an option is invalid, "int8" is given without
            `data`, or the export's detections differ from the model's.

    Example:
        ```python
        path = tfdet.export_tflite("runs/cells/model.keras", "cells.tflite")
        print(tfdet.load(path).detect("photo.jpg"))
        ```
    """
    return write_tflite(
        _keras_model(model),
        out,
        quantize=quantize,
        nms=nms,
        data=data,
        split=split,
        images=images,
        size=size,
        score=score,
        iou=iou,
        max_detections=max_detections,
    )


def _keras_model(model: Detects | PathLike) -> Detector:
    if not isinstance(detector := as_model(model), Detector):
        raise TfdetError(f"{model} is an export already; export from the .keras file.")
    return detector
