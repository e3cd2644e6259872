import re
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from helpers import (
    assert_agree,
    assert_same_detections,
    build_form,
    large_but_for,
    lively,
    python,
    small_backbone,
    small_two_stage,
)

import tfdet
from tfdet.imaging.boxes import areas
from tfdet.imaging.read import read_image
from tfdet.layers.blocks import walk
from tfdet.models.predictors import AnchorOutput, SlotOutput

LIGHT = ["yolov1-tiny", "yolov3-lite", "ssdlite"]


@pytest.fixture(scope="module")
def files(trained, scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflite")
    return {
        kind: tfdet.export_tflite(trained, folder / f"{kind}.tflite", quantize=kind, data=scenes)
        for kind in (None, "float16", "int8")
    }


def test_the_float_file_finds_what_keras_finds(files, trained, photos):
    model = tfdet.load(files[None])
    for found, expected in zip(
        model.detect(photos[:8], 0.05), trained.detect(photos[:8], 0.05), strict=True
    ):
        assert_same_detections(found, expected)
    assert len(model.detect(np.zeros((50, 300, 3)))) == 0
    assert zipfile.ZipFile(files[None]).read("labels.txt") == b"circle\nsquare\ntriangle"


@pytest.mark.parametrize(("kind", "shrinks_to"), [("float16", 0.55), ("int8", 0.35)])
def test_quantised_files_are_small_and_accurate(files, trained, scenes, kind, shrinks_to):
    assert files[kind].stat().st_size < shrinks_to * files[None].stat().st_size
    before, after = (
        tfdet.evaluate(model, scenes, split="test") for model in (trained, files[kind])
    )
    assert after["AP50"] > before["AP50"] - 0.01
    assert after["AP"] > before["AP"] - 0.02


@pytest.mark.parametrize("kind", [None, "int8"])
def test_the_graph_is_builtin_static_and_quantised_where_it_should_be(files, kind):
    model = schema.ModelT.InitFromPackedBuf(files[kind].read_bytes(), 0)
    (graph,) = model.subgraphs
    assert not any(code.customCode for code in model.operatorCodes)
    assert graph.tensors[graph.inputs[0]].type == schema.TensorType.UINT8
    assert graph.tensors[graph.inputs[0]].shape.tolist() == [1, 96, 128, 3]

    def output_types(code):
        operators = (
            op for op in graph.operators if model.operatorCodes[op.opcodeIndex].builtinCode == code
        )
        return {graph.tensors[operator.outputs[0]].type for operator in operators}

    assert output_types(schema.BuiltinOperator.CONV_2D) == {
        schema.TensorType.INT8 if kind else schema.TensorType.FLOAT32
    }
    # Only feature maps may be int8; never a box or a score.
    results = (graph.tensors[index] for op in graph.operators for index in op.outputs)
    assert all(len(each.shape) == 4 for each in results if each.type == schema.TensorType.INT8)
    outputs = [graph.tensors[index] for index in graph.outputs]
    assert [(each.name, each.shape.tolist(), each.type) for each in outputs] == [
        (b"location", [1, 100, 4], schema.TensorType.FLOAT32),
        (b"category", [1, 100], schema.TensorType.FLOAT32),
        (b"score", [1, 100], schema.TensorType.FLOAT32),
        (b"count", [1], schema.TensorType.FLOAT32),
    ]


@pytest.mark.parametrize("resize", ["letterbox", "shortest-edge"])
def test_the_input_has_the_shape_of_the_training_images(trained, scenes, photos, resize, tmp_path):
    options = {"size": 160, "resize": resize, "epochs": 1, "lr": 1e-5, "precision": "float32"}
    model = tfdet.train(trained.copy(), tfdet.load_dataset(scenes, "val"), tmp_path, **options)
    for nms in (True, False):
        file = tfdet.load(tfdet.export_tflite(tmp_path, tmp_path / "a.tflite", nms=nms))
        assert file.input_size == (120, 160)  # the network's is 128x160
        assert_same_detections(file.detect(photos[0]), model.detect(photos[0]), 0.2, 0.01)
    file = tfdet.export_tflite(tmp_path, tmp_path / "a.tflite", size=128)
    assert tfdet.load(file).input_size == (128, 128)


@pytest.mark.parametrize("iou", [0, 0.45, 1])
def test_boxes_that_clipping_empties_do_not_crowd_out_the_rest(iou, photos, tmp_path):
    model = lively(tfdet.build_ssdlite(backbone=small_backbone(), num_classes=2, input_size=128))
    for layer in walk(model):
        if isinstance(layer, AnchorOutput) and not isinstance(layer, SlotOutput):
            layer.kernel.assign(layer.kernel * np.tile([30, 30, 1, 1], layer.anchors))
    boxes, _ = model.candidates(np.asarray(image := read_image(photos[0], (128, 128)))[None])
    assert (areas(boxes.numpy()) == 0).mean() > 0.1
    file = tfdet.export_tflite(model, tmp_path / "a.tflite", iou=iou)
    assert_agree(tfdet.load(file).detect([image], 0.001), model.detect([image], 0.001, iou))


def test_without_nms_it_finds_the_same(files, trained, photos, tmp_path):
    file = tfdet.export_tflite(trained, tmp_path / "a.tflite", nms=False)
    outputs = Interpreter(str(file)).get_output_details()
    assert [(each["name"], *each["shape"]) for each in outputs] == [
        ("location", 1, 756, 4),
        ("score", 1, 756, 3),
    ]
    assert_same_detections(*(tfdet.load(each).detect(photos[0]) for each in (file, files[None])))


@pytest.mark.slow
@pytest.mark.parametrize("quantize", [None, "int8"])
@pytest.mark.parametrize("name", large_but_for(LIGHT, [*LIGHT, "yolov2", "ssd300"]))
def test_without_nms_the_gpu_delegate_takes_every_op(name, quantize, scenes, tmp_path, capsys):
    data = quantize and tfdet.load_dataset(scenes, "val")[:4]
    model = lively(build_form(name, class_names=["other"]))
    file = tfdet.export_tflite(
        model, tmp_path / "a.tflite", quantize=quantize, data=data, nms=False
    )
    assert max(len(each["shape"]) for each in Interpreter(str(file)).get_tensor_details()) == 4
    tf.lite.experimental.Analyzer.analyze(str(file), gpu_compatibility=True)
    report = capsys.readouterr().out
    assert "looks compatible with GPU delegate" in report, re.findall(".*\nGPU COMP.*", report)


def test_it_runs_without_tensorflow(files, photos):
    code = (
        "import sys, tfdet; found = tfdet.load(sys.argv[1]).detect(sys.argv[2]);"
        "print(len(found) > 0, 'tensorflow' in sys.modules)"
    )
    assert python("-c", code, files["int8"], photos[0]) == "True False\n"


def test_mistakes_are_explained(trained, files, tmp_path):
    with pytest.raises(tfdet.TfdetError, match="--data"):
        tfdet.export_tflite(trained, tmp_path / "a.tflite", quantize="int8")
    with pytest.raises(tfdet.TfdetError, match=r"ends in \.tflite"):
        tfdet.export_tflite(trained, tmp_path / "model.keras")
    with pytest.raises(tfdet.TfdetError, match="between its stages"):
        tfdet.export_tflite(small_two_stage(), tmp_path / "a.tflite", nms=False)
    with pytest.raises(tfdet.TfdetError, match="export already"):
        tfdet.export_tflite(files[None], tmp_path / "a.tflite")
    assert not list(tmp_path.iterdir())
