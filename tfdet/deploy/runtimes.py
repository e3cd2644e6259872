"""Run exported files behind the same `detect` as the Keras model."""

import functools
import io
import textwrap
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from tfdet.deploy.contract import (
    DESCRIPTION,
    NMS_GRAPH,
    SAVED_MODEL_DESCRIPTION,
    WANTED,
    read_description,
    versions_in,
)
from tfdet.errors import TfdetError, WeightsError
from tfdet.imaging.detect import CanvasBoxes, Detects, Runner
from tfdet.imaging.read import ImageSource, read_pixels
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings
from tfdet.interpreters import Interpreters

Infer = Callable[[ImageSource, Placement], tuple[np.ndarray, ...]]
"""Returns one batch of boxes (in canvas pixels), scores, labels and counts."""


class ExportedDetector(Detects):
    """A model whose input size and NMS were fixed when it was exported."""

    def __init__(self, path: Path, description: bytes) -> None:
        self.path = path
        self.settings, self.lowest_score = read_description(description, path)
        self.most_detections = self.settings.max_detections

    def inference(self, wanted: np.ndarray) -> Infer:
        """Return what runs the file, with only the wanted classes going into NMS."""
        raise NotImplementedError

    def is_consistent(self, probe: Image.Image) -> bool:
        """Whether the file's other ways in give the same result as the one that `detect` takes."""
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
            return CanvasBoxes(
                boxes[real].astype("float32"), scores[real], labels[real].astype("int32"), cut
            )

        return run


class SavedModelDetector(ExportedDetector):
    def __init__(self, path: Path) -> None:
        if not (path / "saved_model.pb").exists() and (versions := versions_in(path)):
            path = versions[-1]
        if not (path / SAVED_MODEL_DESCRIPTION).is_file():
            raise WeightsError(f"{path} holds no model that tfdet wrote.")
        import tensorflow as tf

        with _naming_damage(path):
            super().__init__(path, (path / SAVED_MODEL_DESCRIPTION).read_bytes())
            self._model = tf.saved_model.load(str(path))
            self._serve = self._model.serve_tensor

    def inference(self, wanted: np.ndarray) -> Infer:
        serve, masks = self._serve, []
        if not wanted.all() and hasattr(self._model, "serve_classes"):  # format 1 lacks it
            serve, masks = self._model.serve_classes, [wanted[None].astype("float32")]

        def infer(image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
            # Pillow shrinks a photo faster than the graph, which then has nothing to do. But one
            # rule would resize its own result again.
            again = place.rule == "shortest-edge"
            pixels = read_pixels(image, int(place.reduction)) if again else place.fit(image)
            found = {key: value.numpy() for key, value in serve(pixels[None], *masks).items()}
            boxes = place.to_canvas(_in_pixels(found["detection_boxes"], place.source))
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


class TFLiteDetector(ExportedDetector):
    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as attachments:
                description = attachments.read(DESCRIPTION)
                rest = [attachments.read(name) for name in {NMS_GRAPH} & {*attachments.namelist()}]
        except zipfile.BadZipFile, KeyError:
            raise WeightsError(f"{path} was not written by tfdet, or is cut short.") from None
        *first, last = path.read_bytes(), *rest
        # The stage that runs NMS is opened again for each choice of classes.
        self._last_stage = functools.lru_cache(2)(
            lambda wanted: Interpreters(_masked(last, wanted))
        )
        with _naming_damage(path):
            super().__init__(path, description)
            self._first_stages = list(map(Interpreters, first))
            self.inference(np.ones(len(self.class_names), bool))

    def inference(self, wanted: np.ndarray) -> Infer:
        stages = *self._first_stages, self._last_stage(tuple(wanted.tolist()))

        def infer(image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
            found = {"image": place.render(image)[None]}
            for stage in stages:
                found = stage(**found)
            boxes = _in_pixels(found["location"], place.canvas)
            return boxes, found["score"], found["category"], found["count"]

        return infer


def _masked(content: bytes, wanted: tuple[bool, ...]) -> bytes:
    """Return the graph with its mask of classes set to `wanted`. Format 1 has no such mask."""
    if all(wanted):
        return content
    from ai_edge_litert.schema_py_generated import Model

    model = Model.GetRootAs(edited := bytearray(content))
    graph = model.Subgraphs(0)
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        if tensor.Name() == WANTED.encode():
            model.Buffers(tensor.Buffer()).DataAsNumpy().view("<f4")[:] = wanted
    return bytes(edited)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except WeightsError:
        raise
    except Exception as error:  # a damaged file can fail in JSON, protobuf or either runtime
        cause = textwrap.shorten(str(error), 160)
        raise WeightsError(f"{path} is damaged or cut short ({cause}). Export it again.") from error


def _in_pixels(shares: np.ndarray, size: np.ndarray) -> np.ndarray:
    """From an export's normalised `y0, x0, y1, x1`."""
    return np.asarray((shares * np.tile(size, 2))[..., [1, 0, 3, 2]])
