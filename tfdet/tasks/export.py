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
    """Write the next version under `out` (`out/1`, `out/2`, ...) and return its path.

    Args:
        precision: "bfloat16" or "float16" is faster on a server that has it, and slow on any other.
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
    """Write a `.tflite` file, with NMS and the class names inside, and return its path.

    Args:
        quantize: None for float32, "float16" or "int8".
        nms: If not, the graph ends at every box's scores, so that a phone's GPU can run all of it.
        data: A dataset or its path, to score the file on. int8 is calibrated on its train split.
        split: The split to score on; by default "val", else "test".
        images: The image folder of `data`, if it lies elsewhere.
        size: The fixed input size; by default, that of the training images at the model's size.
        iou: That of NMS. This and `max_detections` default to the model's.
        score: The lowest score to keep.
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
