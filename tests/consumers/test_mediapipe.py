import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL_FAMILIES, detections, large_but_for, lively, offline
from PIL import Image

import tfdet
from tfdet.evaluation.coco import coco_metrics
from tfdet.imaging.read import read_image

pytestmark = pytest.mark.slow

MODELS = {
    "yolov3-lite": {"epochs": 12},
    "ssdlite": {"epochs": 12},
    "faster-rcnn": {"epochs": 5, "backbone": "resnet18", "size": 320},
}


def mediapipe_finds(file, images, class_names):
    # Offline, as it may report usage to its makers.
    script = Path(__file__).with_name("run_mediapipe.py")
    found = []
    for rows in map(json.loads, offline(sys.executable, script, file, *images).splitlines()):
        boxes, scores, names = zip(*rows, strict=True)
        found.append(detections(boxes, scores, list(map(class_names.index, names))))
    return found


def turned(data, folder):
    """The same photos with their axes swapped, which makes landscape ones portrait."""
    paths = [folder / f"{sample.path.stem}.png" for sample in data]
    for sample, path in zip(data, paths, strict=True):
        Image.fromarray(sample.image().swapaxes(0, 1)).save(path, compress_level=1)
    boxes = [sample.boxes[:, [1, 0, 3, 2]] for sample in data]
    return tfdet.make_dataset(paths, boxes, [sample.labels for sample in data], data.class_names)


@pytest.mark.parametrize("family", ["ssd", "faster-rcnn"])
def test_mediapipe_finds_what_litert_finds(family, photos, tmp_path):
    model = lively(SMALL_FAMILIES[family]())
    exported = tfdet.load(tfdet.export_tflite(model, tmp_path / "m.tflite"))
    read_image(photos[0], exported.input_size).save(image := tmp_path / "a.png")
    (found,) = mediapipe_finds(exported.path, [image], model.class_names)
    found, expected = found.select(slice(10)), exported.detect(image, 0.001, max_detections=10)
    assert found.labels.tolist() == expected.labels.tolist() != []
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=2)  # it cuts off the fractions


@pytest.mark.lengthy
@pytest.mark.parametrize("name", large_but_for(["yolov3-lite"], MODELS))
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
        file = tfdet.export_tflite(
            model, tmp_path / f"{quantize}.tflite", quantize=quantize, data=data
        )
        boxes = mediapipe_finds(file, [sample.path for sample in test], test.class_names)
        found = coco_metrics(test, boxes)["AP50"]
        print(f"{name}: AP50 {expected:.3f} in Keras, {found:.3f} as {quantize or 'float32'}")
        assert found > expected - 0.02
    if name == "yolov3-lite":
        assert_both_orientations_score_as_in_keras(model, tmp_path / "None.tflite", test)


def assert_both_orientations_score_as_in_keras(model, file, test):
    losses = []
    for data in (test, turned(test, file.parent)):
        boxes = mediapipe_finds(file, [sample.path for sample in data], data.class_names)
        found, in_keras = coco_metrics(data, boxes)["AP"], tfdet.evaluate(model, data)["AP"]
        print(f"{data[0].size}: AP {in_keras:.3f} in Keras, {found:.3f} in MediaPipe")
        losses.append(in_keras - found)
    landscape, portrait = losses
    assert landscape < 0.02
    assert portrait < 0.04  # half of what it is without the `stretch` augmentation
    if portrait >= 0.02:
        pytest.xfail(f"a known gap: portrait photos lose {portrait:.3f} AP, and the aim is 0.02")
