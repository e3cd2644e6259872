import json

import numpy as np
import pytest
from helpers import detections, sample
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tfdet
from tfdet.evaluation.coco import coco_metrics
from tfdet.evaluation.voc import voc_metrics
from tfdet.tasks.evaluate import METRICS

A, B, C = [0, 0, 10, 10], [20, 0, 30, 10], [100, 100, 200, 200]
AP_METRICS = ("coco", "voc07", "voc12")


def corners(entries):
    return [[x, y, x + w, y + h] for x, y, w, h in (entry["bbox"] for entry in entries)]


def found_in(results, truth):
    """Turn COCO results into one `Detections` an image, in order of image id."""
    labels = sorted(truth.getCatIds())
    rows = [[r for r in results if r["image_id"] == image] for image in sorted(truth.getImgIds())]
    return [
        detections(
            corners(row), [r["score"] for r in row], [labels.index(r["category_id"]) for r in row]
        )
        for row in rows
    ]


def assert_equal_to_pycocotools(metrics, truth, results):
    peer = COCOeval(truth, truth.loadRes(results), "bbox")
    peer.evaluate()
    peer.accumulate()
    peer.summarize()
    ours = [-1 if value is None else value for key, value in metrics.items() if key != "per_class"]
    np.testing.assert_allclose(ours, peer.stats, atol=1e-6, rtol=0)


def noisy_results(truth):
    rng = np.random.default_rng(0)
    return [
        {
            "image_id": entry["image_id"],
            "category_id": entry["category_id"]
            if rng.random() < 0.8
            else int(rng.choice(truth.getCatIds())),
            "bbox": (
                entry["bbox"] + rng.normal(0, 0.08, 4) * np.tile(entry["bbox"][2:], 2)
            ).tolist(),
            "score": round(rng.random(), 2),  # with ties
        }
        for entry in list(truth.anns.values()) * 3
    ]


def test_coco_matches_pycocotools_on_real_annotations_with_crowds(shared):
    file = shared / "datasets/coco-val-74/annotations/instances_val2017.json"
    truth = COCO(file)
    results = noisy_results(truth)
    assert_equal_to_pycocotools(
        coco_metrics(tfdet.load_dataset(file), found_in(results, truth)), truth, results
    )


def test_evaluate_matches_pycocotools_on_a_models_detections(trained, scenes, photos):
    truth = COCO(scenes / "test/annotations.json")
    for entry in truth.anns.values():
        entry.update(iscrowd=0, area=entry["bbox"][2] * entry["bbox"][3])
    results = [
        {
            "image_id": image,
            "category_id": label,
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "score": score,
        }
        for image, found in enumerate(trained.detect(photos, score=0.001))
        for (x0, y0, x1, y1), score, label in zip(
            found.boxes.tolist(), found.scores.tolist(), found.labels.tolist(), strict=True
        )
    ]
    assert_equal_to_pycocotools(tfdet.evaluate(trained, scenes, split="test"), truth, results)


def test_the_published_coco_example(shared):
    folder = shared / "metrics/test_coco_eval"
    truth = COCO(folder / "gts/sampled_gts_bbox_area.json")
    results = json.loads((folder / "dets/sampled_bbox_results.json").read_bytes())["annotations"]
    labels = sorted(truth.getCatIds())
    samples = [
        sample(
            corners(row), [labels.index(e["category_id"]) for e in row], [e["iscrowd"] for e in row]
        )
        for row in (truth.imgToAnns[image] for image in sorted(truth.getImgIds()))
    ]
    metrics = coco_metrics(tfdet.Dataset(samples, list(map(str, labels))), found_in(results, truth))
    assert metrics["AP"] == pytest.approx(0.503647, abs=1e-6)


@pytest.mark.parametrize(("eleven_point", "expected"), [(False, 0.245687), (True, 0.268398)])
def test_the_published_voc_example(shared, eleven_point, expected):
    def rows(kind):
        for file in sorted((shared / "metrics/test_case_1" / kind).iterdir()):
            table = np.array(
                [line.split()[1:] for line in file.read_text().splitlines() if line], float
            )
            table[:, -2:] += table[:, -4:-2] + 1  # both ends count
            yield table

    data = tfdet.Dataset([sample(table, [0] * len(table)) for table in rows("gts")], ["object"])
    found = [detections(table[:, 1:], table[:, 0], [0] * len(table)) for table in rows("dets")]
    assert voc_metrics(data, found, eleven_point, min_iou=0.3)["AP"] == pytest.approx(
        expected, abs=1e-6
    )


def test_voc_by_hand():
    data = tfdet.Dataset([sample([A, B, C], [0, 0, 0])], ["a", "absent"])
    found = [detections([A, A, B, C], [0.9, 0.8, 0.7, 0.6], [0, 0, 0, 1])]
    assert METRICS["voc12"](data, found)["AP"] == pytest.approx((1 + 2 / 3) / 3)
    assert METRICS["voc07"](data, found)["AP"] == pytest.approx((4 + 3 * 2 / 3) / 11)


@pytest.mark.parametrize("metric", AP_METRICS)
@pytest.mark.parametrize(
    ("first", "expected"),
    [(None, 1), (B, 1), ([110, 110, 120, 120], 1), ([50, 50, 60, 60], 0.5)],
    ids=["missed", "difficult", "crowd", "wrong"],
)
def test_difficult_boxes_and_crowds_count_neither_way(metric, first, expected):
    data = tfdet.Dataset(
        [sample([A, B, C], [0, 0, 0], crowd=[0, 0, 1], difficult=[0, 1, 0])], ["a"]
    )
    found = detections([A, first], [0.5, 0.9], [0, 0]) if first else detections([A], [0.5], [0])
    assert METRICS[metric](data, [found])["AP50"] == pytest.approx(expected)


@pytest.mark.parametrize("metric", AP_METRICS)
def test_finding_nothing_scores_zero(metric):
    data = tfdet.Dataset([sample([A], [1]), sample([], [])], ["absent", "a"])
    metrics = METRICS[metric](data, [detections([], [], [])] * 2)
    assert (metrics["AP"], list(metrics["per_class"])) == (0, ["a"])
