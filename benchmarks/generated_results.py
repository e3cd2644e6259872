"""Generated objects of 80 classes, and 100 detections of them for each image."""

from pathlib import Path

import numpy as np

import tfdet
from tfdet.data.sample import Sample
from tfdet.imaging.boxes import areas

CLASSES, OBJECTS, DETECTIONS = 80, 7, 100
CLASS_NAMES = list(map(str, range(CLASSES)))


def generate(images: int) -> tuple[list[Sample], list[tfdet.Detections]]:
    rng = np.random.default_rng(0)
    pairs = [_one_image(rng) for _ in range(images)]
    return [sample for sample, _ in pairs], [found for _, found in pairs]


def _one_image(rng: np.random.Generator) -> tuple[Sample, tfdet.Detections]:
    count = 1 + rng.poisson(OBJECTS - 1)
    low, sides = rng.uniform(0, 300, (count, 2)), np.exp(rng.uniform(2, 5.5, (count, 2)))
    boxes, labels = np.hstack([low, low + sides]).astype("f"), rng.integers(CLASSES, size=count)
    near, error = rng.integers(count, size=DETECTIONS), np.sort(rng.uniform(0, 0.45, DETECTIONS))
    moves = rng.uniform(-1, 1, (DETECTIONS, 4)) * error[:, None] * np.tile(sides[near], 2)
    guesses = np.where(rng.random(DETECTIONS) < 0.6, labels[near], rng.integers(CLASSES, size=100))
    scores, no = np.sort(rng.random(DETECTIONS, "float32") ** 4)[::-1], np.zeros(count, bool)
    return (
        Sample(Path(), (600, 600), boxes, labels, no, no, areas(boxes)),
        tfdet.Detections((boxes[near] + moves).astype("f"), scores, guesses, guesses, 600, 600, ""),
    )
