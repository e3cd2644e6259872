"""Measure the ranges of a graph's tensors on the user's images."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfdet.common.threads import cpu_count
from tfdet.data.dataset import Dataset
from tfdet.data.sample import Sample
from tfdet.deploy.flatbuffer import Graph
from tfdet.imaging.settings import Settings

IMAGES = 100


class Extremes(NamedTuple):
    """A tensor's minimum and maximum values, each with shape `(images, channels)`."""

    low: np.ndarray
    high: np.ndarray

    def divided(self, scale: np.ndarray) -> Extremes:
        return Extremes(self.low / scale, self.high / scale)


def choose(data: Dataset) -> list[Sample]:
    """Return the calibration images: one for every class, and then others.

    Activations that no calibration image triggers would be clipped, so every class must appear.
    """
    shuffled = [data.samples[index] for index in np.random.default_rng(0).permutation(len(data))]
    by_class = {label: sample for sample in shuffled for label in sample.labels.tolist()}
    first = dict.fromkeys(by_class.values())
    ordered = first | dict.fromkeys(sorted(shuffled, key=lambda sample: not len(sample.labels)))
    return list(ordered)[: max(IMAGES, len(first))]


def canvases(data: Dataset, settings: Settings) -> Iterator[np.ndarray]:
    return (settings.place(sample.size).render(sample.source)[None] for sample in choose(data))


def observe(
    content: bytes, tensors: Sequence[int], images: Iterable[np.ndarray]
) -> dict[int, Extremes]:
    graph = Graph(content)
    graph.main.outputs, graph.model.signatureDefs = list(tensors), None
    interpreter = Interpreter(model_content=graph.to_bytes(), num_threads=cpu_count())
    interpreter.allocate_tensors()
    seen: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {tensor: [] for tensor in tensors}
    for image in images:
        for each in interpreter.get_input_details():  # the image and the class mask
            is_image = each["dtype"] == np.uint8
            interpreter.set_tensor(
                each["index"], image if is_image else np.ones(each["shape"], "f")
            )
        interpreter.invoke()
        for tensor, rows in seen.items():
            values = interpreter.get_tensor(tensor).reshape(-1, graph.tensors[tensor].shape[-1])
            rows.append((values.min(axis=0), values.max(axis=0)))
    return {tensor: Extremes(*np.stack(rows, axis=1)) for tensor, rows in seen.items()}
