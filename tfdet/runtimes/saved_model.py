"""Run a SavedModel that tfdet exported."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from tfdet.common.errors import WeightsError
from tfdet.imaging.read import ImageSource, read_pixels
from tfdet.imaging.resize import Placement
from tfdet.runtimes.contract import (
    SAVED_MODEL_DESCRIPTION,
    versions_in,
)
from tfdet.runtimes.exported import ExportedDetector, Infer, in_pixels, reporting_damage


class SavedModelDetector(ExportedDetector):
    def __init__(self, path: Path) -> None:
        if not (path / "saved_model.pb").exists() and (versions := versions_in(path)):
            path = versions[-1]
        if not (path / SAVED_MODEL_DESCRIPTION).is_file():
            raise WeightsError(f"{path} holds no model that tfdet wrote.")
        import tensorflow as tf

        with reporting_damage(path):
            super().__init__(path, (path / SAVED_MODEL_DESCRIPTION).read_bytes())
            self._model = tf.saved_model.load(str(path))
            self._serve = self._model.serve_tensor

    def inference(self, wanted: np.ndarray) -> Infer:
        serve, masks = self._serve, []
        if not wanted.all() and hasattr(self._model, "serve_classes"):  # format 1 lacks it
            serve, masks = self._model.serve_classes, [wanted[None].astype("float32")]

        def infer(image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
            # Pillow resizes faster than the graph, so resize here. The exception is
            # "shortest-edge", for which the graph could resize the result a second time.
            again = place.rule == "shortest-edge"
            pixels = read_pixels(image, int(place.reduction)) if again else place.fit(image)
            found = {key: value.numpy() for key, value in serve(pixels[None], *masks).items()}
            boxes = place.to_canvas(in_pixels(found["detection_boxes"], place.source))
            labels = found["detection_classes"] - 1
            return boxes, found["detection_scores"], labels, found["num_detections"]

        return infer

    def is_consistent(self, probe: Image.Image) -> bool:
        probe.crop((0, 0, probe.width, probe.height * 3 // 4)).save(jpeg := io.BytesIO(), "JPEG")
        decoded = self._serve(read_pixels(jpeg.getvalue())[None])
        encoded = self._model.serving_default([jpeg.getvalue()])
        return np.allclose(
            encoded["detection_scores"][0, 0], decoded["detection_scores"][0, 0], 0.1
        )
