"""The first step of either export."""

from tfdet.errors import TfdetError
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings, check_fraction
from tfdet.loading import as_model
from tfdet.models.detector import Detector


def model_and_settings(
    model: Detector | PathLike,
    size: int | str | Size | None,
    score: float,
    iou: float | None,
    max_detections: int | None,
) -> tuple[Detector, Settings]:
    check_fraction("score", score)
    detector = as_model(model)
    if not isinstance(detector, Detector):
        raise TfdetError(f"{model} is an export already; export from the .keras file.")
    return detector, detector.settings.updated(
        input_size=size, iou=iou, max_detections=max_detections
    )
