"""COCO's metrics for 5,000 generated images of 80 classes, with 100 detections each."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import race

import tfdet
from tfdet.data.sample import Sample
from tfdet.evaluation.coco import coco_metrics
from tfdet.imaging.boxes import areas

IMAGES, CLASSES, OBJECTS, DETECTIONS = 5000, 80, 7, 100
rng = np.random.default_rng(0)


def generate() -> tuple[Sample, tfdet.Detections]:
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


def rows(images: Any) -> list[dict[str, Any]]:
    return [
        {"image_id": image, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | {"area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
        for image, each in enumerate(images)
        for (x0, y0, x1, y1), label in zip(each.boxes.tolist(), each.labels.tolist(), strict=True)
    ]


samples, found = zip(*(generate() for _ in range(IMAGES)), strict=True)
data = tfdet.Dataset(samples, list(map(str, range(CLASSES))))
truth = COCO()
truth.dataset = {
    "images": [{"id": image} for image in range(IMAGES)],
    "categories": [{"id": label} for label in range(CLASSES)],
    "annotations": [row | {"id": number} for number, row in enumerate(rows(samples), start=1)],
}
all_scores = np.concatenate([each.scores for each in found]).tolist()
results = [row | {"score": score} for row, score in zip(rows(found), all_scores, strict=True)]
figures: dict[str, float] = {}


def theirs() -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    figures["pycocotools"] = float(evaluation.stats[0])


def ours() -> None:
    figures["tfdet"] = coco_metrics(data, found)["AP"]


race(f"{IMAGES} images", {"pycocotools": theirs, "tfdet": ours}, rounds=1, warm=False)
print(f"  AP: {figures}")
