import numpy as np
import pytest
from helpers import build_form, lively, sample

import tfdet
from tfdet.data.scenes import SHAPES
from tfdet.deploy import tflite
from tfdet.deploy.flatbuffer import Graph
from tfdet.deploy.int8 import calibration, quantize
from tfdet.deploy.source import Source

INT8 = 9


@pytest.mark.parametrize(
    "form",
    [
        "ssdlite",
        *(pytest.param(f, marks=pytest.mark.slow) for f in ("yolov3-tiny", "faster-rcnn-resnet18")),
    ],
)
def test_rescaling_the_channels_changes_no_result(form, scenes, monkeypatch):
    source = Source.of(lively(build_form(form, class_names=SHAPES)))
    content, _ = tflite._convert_model(source, nms=True)
    images = list(
        calibration.canvases(
            tfdet.load_dataset(scenes, "val")[:4], source.settings.with_fixed_canvas()
        )
    )
    graph = Graph(quantize.to_int8(content, images))
    assert {graph.tensors[op.outputs[0]].type for op in graph.layers()} == {INT8}
    assert len(graph.layers()) == len(Graph(content).layers())

    monkeypatch.setattr(quantize, "_quantize", lambda rescaled, _: rescaled)
    rescaled = quantize.to_int8(content, images)
    assert len(Graph(rescaled).operators) > len(Graph(content).operators)
    (scores,) = (
        x.tensorIndex for x in Graph(content).model.signatureDefs[0].outputs if x.name == b"score"
    )
    before, after = (calibration.observe(each, [scores], images) for each in (content, rescaled))
    np.testing.assert_allclose(after[scores].low, before[scores].low, rtol=0.01)


def test_calibration_sees_every_class_and_prefers_objects():
    labels = [[]] * 300 + [[0]] * 300 + [[1]]
    data = tfdet.Dataset([sample([[0, 0, 9, 9]] * len(each), each) for each in labels], "ab")
    chosen = [each.labels.tolist() for each in calibration.choose(data)]
    assert sorted(chosen) == [[0]] * 99 + [[1]]


@pytest.mark.slow
def test_yolo_fastest_keeps_its_accuracy(shared, tmp_path):
    model = tfdet.from_darknet(shared / "weights/yolo-fastest/yolo-fastest-1.1-xl.weights")
    others = tfdet.load_dataset(shared / "datasets/voc2012-100", format="voc")
    file = tfdet.export_tflite(model, tmp_path / "a.tflite", quantize="int8", data=others)
    before, after = (
        tfdet.evaluate(x, shared / "datasets/coco-val-74")["AP"] for x in (model, file)
    )
    assert after > before - 0.015
