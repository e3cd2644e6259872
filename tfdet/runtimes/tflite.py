"""Run a TFLite file that tfdet exported, without TensorFlow."""

import functools
import zipfile
from pathlib import Path

import numpy as np

from tfdet.common.errors import WeightsError
from tfdet.imaging.read import ImageSource
from tfdet.imaging.resize import Placement
from tfdet.runtimes.contract import (
    DESCRIPTION,
    NMS_GRAPH,
    WANTED,
)
from tfdet.runtimes.exported import ExportedDetector, Infer, in_pixels, reporting_damage
from tfdet.runtimes.interpreters import Interpreters


class TFLiteDetector(ExportedDetector):
    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as attachments:
                description = attachments.read(DESCRIPTION)
                rest = [attachments.read(name) for name in {NMS_GRAPH} & {*attachments.namelist()}]
        except zipfile.BadZipFile, KeyError:
            raise WeightsError(f"{path} was not written by tfdet, or is cut short.") from None
        *first, last = path.read_bytes(), *rest
        # The class mask is a constant, so each choice of classes needs its own NMS stage.
        self._last_stage = functools.lru_cache(2)(
            lambda wanted: Interpreters(_masked(last, wanted))
        )
        with reporting_damage(path):
            super().__init__(path, description)
            self._first_stages = list(map(Interpreters, first))
            self.inference(np.ones(len(self.class_names), bool))

    def inference(self, wanted: np.ndarray) -> Infer:
        stages = *self._first_stages, self._last_stage(tuple(wanted.tolist()))

        def infer(image: ImageSource, place: Placement) -> tuple[np.ndarray, ...]:
            found = {"image": place.render(image)[None]}
            for stage in stages:
                found = stage(**found)
            boxes = in_pixels(found["location"], place.canvas)
            return boxes, found["score"], found["category"], found["count"]

        return infer


def _masked(content: bytes, wanted: tuple[bool, ...]) -> bytes:
    """Return the graph with its class mask set to `wanted`. Format 1 files have no mask."""
    if all(wanted):
        return content
    from ai_edge_litert.schema_py_generated import Model

    model = Model.GetRootAs(edited := bytearray(content))
    graph = model.Subgraphs(0)
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        if tensor.Name() == WANTED.encode():
            model.Buffers(tensor.Buffer()).DataAsNumpy().view("<f4")[:] = wanted
    return bytes(edited)
