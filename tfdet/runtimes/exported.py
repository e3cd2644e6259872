"""The base class that gives exported models the same `detect` method as a Keras model."""

import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from tfdet.common.errors import TfdetError, WeightsError
from tfdet.detection.detects import CanvasBoxes, Detects, Runner
from tfdet.detection.second_classes import may_be_lowered
from tfdet.imaging.read import ImageSource
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import DEFAULT_SCORE, Settings
from tfdet.runtimes.contract import (
    read_description,
)

Infer = Callable[[ImageSource, Placement], tuple[np.ndarray, ...]]
"""Returns the boxes (in canvas pixels), scores, labels and box count, as a batch of one."""


class ExportedDetector(Detects):
    """A SavedModel or TFLite file that tfdet exported, loaded for inference.

    Get one from `tfdet.load`. It has the same `detect` method as a Keras detector, but its input
    size, NMS threshold and maximum number of detections were fixed when it was exported.

    Args:
        path: The SavedModel folder or the `.tflite` file.
        description: The contents of the `tfdet.json` file that is stored in the export.

    Raises:
        WeightsError: The export was written in a newer format than this version can read.

    Example:
        ```python
        model = tfdet.load("cells.tflite")
        print(model.detect("photo.jpg").names)
        ```
    """

    def __init__(self, path: Path, description: bytes) -> None:
        self.path = path
        self.settings, self.lowest_score = read_description(description, path)
        self.most_detections = self.settings.max_detections

    def inference(self, wanted: np.ndarray) -> Infer:
        """Return a function that runs the model, passing only the `wanted` classes to NMS."""
        raise NotImplementedError

    def is_consistent(self, probe: Image.Image) -> bool:
        """Return whether the model's other signatures agree with the one that `detect` uses."""
        return True

    def too_many_boxes(self) -> str:
        return (
            f"{self.path} has room for {self.most_detections} boxes, which is too few for one of "
            "the images. Export it again with a higher --max-detections."
        )

    def runner(self, settings: Settings, score: float, wanted: np.ndarray) -> Runner:
        own = self.settings
        is_same = (settings.input_size, settings.iou) == (own.input_size, own.iou)
        if not is_same or settings.max_detections > own.max_detections:
            raise TfdetError(
                f"{self.path} was exported with size {own.input_size}, iou {own.iou} and at most "
                f"{own.max_detections} detections. Export it again to change these."
            )
        infer = self.inference(wanted)

        def run(image: ImageSource, place: Placement, rows: int) -> CanvasBoxes:
            boxes, scores, labels, count = (output[0] for output in infer(image, place))
            real, cut = slice(int(count)), scores[-1] if count == len(scores) else -1
            if may_be_lowered(scores[-1]) and cut > 0:  # before that, it passed the threshold
                cut = DEFAULT_SCORE
            return CanvasBoxes(
                boxes[real].astype("float32"), scores[real], labels[real].astype("int32"), cut
            )

        return run


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except WeightsError:
        raise
    except Exception as error:  # a damaged file can fail in JSON, protobuf or either runtime
        cause = textwrap.shorten(str(error), 160)
        raise WeightsError(f"{path} is damaged or cut short ({cause}). Export it again.") from error


def in_pixels(shares: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Convert normalised `y0, x0, y1, x1` boxes to `x0, y0, x1, y1` in pixels."""
    return np.asarray((shares * np.tile(size, 2))[..., [1, 0, 3, 2]])
