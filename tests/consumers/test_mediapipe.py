import json
import sys
from pathlib import Path

import pytest
from helpers import detections, offline

import tfdet
from tfdet.evaluation.coco import coco_metrics

MODELS = {
    "yolov3-lite": {"epochs": 12},
    "ssdlite": {"epochs": 12},
    "faster-rcnn": {"epochs": 5, "backbone": "resnet18", "size": 320},
}


def mediapipe_scores(file, data):
    # Offline, as it may report usage to its makers.
    script = Path(__file__).with_name("run_mediapipe.py")
    lines = offline(sys.executable, script, file, *(sample.path for sample in data)).splitlines()
    found = []
    for rows in map(json.loads, lines):
        boxes, scores, names = zip(*rows, strict=True)
        found.append(detections(boxes, scores, [data.class_names.index(name) for name in names]))
    return coco_metrics(data, found)


@pytest.mark.parametrize("name", MODELS)
def test_mediapipe_finds_the_cells(name, shared, tmp_path):
    bccd = shared / "datasets/bccd"
    model = tfdet.train(
        name, bccd, tmp_path, weights="imagenet", split="trainval", val_split="none", **MODELS[name]
    )
    test = tfdet.load_dataset(bccd, "test")
    expected = tfdet.evaluate(model, test, precision="float32")["AP50"]
    assert expected > 0.7
    for quantize in (None, "int8"):
        data = quantize and tfdet.load_dataset(bccd, "train")[:100]
        file = tfdet.export_tflite(model, tmp_path / "m.tflite", quantize=quantize, data=data)
        found = mediapipe_scores(file, test)["AP50"]
        print(f"{name}: AP50 {expected:.3f} in Keras, {found:.3f} as {quantize or 'float32'}")
        assert found > expected - 0.02
