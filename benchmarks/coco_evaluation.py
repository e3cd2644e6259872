"""COCO's metrics for 5,000 generated images of 80 classes, with 100 detections each."""

import contextlib
import io
from typing import Any

import numpy as np
from generated_results import CLASS_NAMES, CLASSES, generate
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import race

import tfdet
from tfdet.evaluation.coco import coco_metrics

IMAGES = 5000


def rows(images: Any) -> list[dict[str, Any]]:
    return [
        {"image_id": image, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | {"area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
        for image, each in enumerate(images)
        for (x0, y0, x1, y1), label in zip(each.boxes.tolist(), each.labels.tolist(), strict=True)
    ]


samples, found = generate(IMAGES)
data = tfdet.Dataset(samples, CLASS_NAMES)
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
