"""Run exported files behind the same `detect` as the Keras model."""

import io
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from tfdet.deploy.contract import (
    DESCRIPTION,
    NMS_GRAPH,
    SAVED_MODEL_DESCRIPTION,
    read_description,
    versions_in,
)
from tfdet.errors import TfdetError, WeightsError
from tfdet.imaging.detect import Detects, Runner
from tfdet.imaging.read import ImageSource, read_pixels
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings
from tfdet.interpreters import Interpreters


class ExportedDetector(Detects):
    """A model whose input size and NMS were fixed when it was exported."""

    def __init__(self, path: Path, description: bytes) -> None:
        self.path = path
        self.settings, self.lowest_score = read_description(description, path)

    def infer(self, image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
        """Return one batch of boxes (in canvas pixels), scores, labels and counts."""
        raise NotImplementedError

    def is_consistent(self, probe: Image.Image) -> bool:
        """Whether the file's other ways in give the same result as the one that `infer` takes."""
        return True

    def runner(self, settings: Settings, score: float, wanted: np.ndarray) -> Runner:
        own = self.settings
        if (settings.input_size, settings.iou) != (
            own.input_size,
            own.iou,
        ) or settings.max_detections > own.max_detections:
            raise TfdetError(
                f"{self.path} was exported with size {own.input_size}, iou {own.iou} and at most "
                f"{own.max_detections} detections. Export it again to change these."
            )

        def run(image: ImageSource, place: Placement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            boxes, scores, labels, count = (output[0] for output in self.infer(image, place))
            real = slice(int(count))
            return boxes[real].astype("float32"), scores[real], labels[real].astype("int32")

        return run


class SavedModelDetector(ExportedDetector):
    def __init__(self, path: Path) -> None:
        if not (path / "saved_model.pb").exists() and (versions := versions_in(path)):
            path = versions[-1]
        if not (path / SAVED_MODEL_DESCRIPTION).is_file():
            raise WeightsError(f"{path} holds no model that tfdet wrote.")
        super().__init__(path, (path / SAVED_MODEL_DESCRIPTION).read_bytes())
        import tensorflow as tf

        self._model = tf.saved_model.load(str(path))

    def infer(self, image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
        # Pillow shrinks a photo faster than the graph, which then has nothing to do. But one rule
        # would resize its own result again.
        again = place.rule == "shortest-edge"
        pixels = read_pixels(image, int(place.reduction)) if again else place.fit(image)
        found = {
            key: value.numpy() for key, value in self._model.serve_tensor(pixels[None]).items()
        }
        boxes = place.to_canvas(_in_pixels(found["detection_boxes"], place.source))
        labels = found["detection_classes"] - 1
        return boxes, found["detection_scores"], labels, found["num_detections"]

    def is_consistent(self, probe: Image.Image) -> bool:
        probe.crop((0, 0, probe.width, probe.height * 3 // 4)).save(jpeg := io.BytesIO(), "JPEG")
        decoded = self._model.serve_tensor(read_pixels(jpeg.getvalue())[None])
        encoded = self._model.serving_default([jpeg.getvalue()])
        return np.allclose(
            encoded["detection_scores"][0, 0], decoded["detection_scores"][0, 0], 0.1
        )


class TFLiteDetector(ExportedDetector):
    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as attachments:
                description = attachments.read(DESCRIPTION)
                rest = [attachments.read(name) for name in {NMS_GRAPH} & {*attachments.namelist()}]
        except zipfile.BadZipFile, KeyError:
            raise WeightsError(f"{path} was not written by tfdet, or is cut short.") from None
        super().__init__(path, description)
        self._stages = [Interpreters(graph) for graph in (path.read_bytes(), *rest)]

    def infer(self, image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
        found = {"image": place.render(image)[None]}
        for stage in self._stages:
            found = stage(**found)
        boxes = _in_pixels(found["location"], place.canvas)
        return boxes, found["score"], found["category"], found["count"]


def _in_pixels(shares: np.ndarray, size: np.ndarray) -> np.ndarray:
    """From an export's normalised `y0, x0, y1, x1`."""
    return np.asarray((shares * np.tile(size, 2))[..., [1, 0, 3, 2]])
