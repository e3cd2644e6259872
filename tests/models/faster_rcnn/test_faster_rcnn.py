from dataclasses import replace

import keras
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from helpers import assert_same_detections, small_two_stage
from PIL import Image
from typer.testing import CliRunner

import tfdet
from tfdet.cli.main import app
from tfdet.data.scenes import SHAPES
from tfdet.evaluation.proposals import proposal_metrics

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("two-stage")
    tfdet.train(small_two_stage(), scenes, out, epochs=4, batch_size=2, precision="float32")
    return out


@pytest.fixture(scope="module")
def model(folder):
    return tfdet.load(folder, "float32")


@pytest.fixture(scope="module")
def few(scenes):
    return tfdet.load_dataset(scenes, "val")


@pytest.mark.parametrize(("variant", "parameters"), [("fpn", 41_808_406), ("v2", 43_712_278)])
def test_the_published_sizes(variant, parameters):
    # torchvision's 41,755,286 leaves out the 53,120 of its frozen normalisation.
    model = tfdet.build_faster_rcnn(num_classes=90, variant=variant)
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == parameters


def test_it_learns(model, scenes):
    assert tfdet.evaluate(model, scenes, split="test")["AP50"] > 0.8


def test_plain_fit_logs_both_stages_and_resumes_after_loading(few, tmp_path):
    model = small_two_stage()
    model.compile("adamw", tfdet.losses.FasterRCNNLoss(anchors=64, regions=16, proposals=50))
    batches = few.pipeline(model, batch_size=4, training=True)
    logs = model.fit(batches, validation_data=few.pipeline(model, 5), verbose=0).history
    for prefix in ("", "val_"):
        parts = [
            logs[f"{prefix}{part}_loss"][0] for part in ("objectness", "proposal", "class", "box")
        ]
        assert min(parts) > 0
        assert sum(parts) == pytest.approx(logs[f"{prefix}loss"][0], rel=1e-4)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert (loaded.loss.anchors, loaded.loss.regions, loaded.loss.proposals) == (64, 16, 50)
    loaded.fit(batches, verbose=0)
    assert int(loaded.optimizer.iterations) == 2 * 4


def test_max_pooling_compiles_under_xla_to_the_same_result(model, few):
    batch, losses = next(iter(few.pipeline(model, 2, training=True))), []
    # Samples that take everything, as XLA draws other random numbers.
    loss = tfdet.losses.FasterRCNNLoss(anchors=2400, regions=128, proposals=8)
    for xla in (False, True):
        copy = model.with_classes(SHAPES)
        copy.decoder = replace(copy.decoder, align=False)
        copy.compile(keras.optimizers.SGD(1e-5), loss, jit_compile=xla)
        losses.append([copy.train_on_batch(*batch) for _ in range(2)])
    np.testing.assert_allclose(*losses, rtol=2e-3)


def test_predict_and_the_exports_find_what_detect_finds(model, photos, tmp_path):
    wide = np.array(Image.open(photos[0]).resize((128, 96)))
    expected, batch = model.detect(wide), model.predict(np.stack([wide, wide[::-1]]), verbose=0)
    np.testing.assert_allclose(batch["boxes"][0, : len(expected)], expected.boxes, atol=0.01)
    served = tfdet.load(model.export(tmp_path / "served"))
    for image in (wide, wide[:70]):
        assert_same_detections(served.detect(image), model.detect(image))
    tall = np.array(Image.open(photos[1]))[:, :100]  # resized in the graph, to within a grey level
    assert_same_detections(served.detect(tall), model.detect(tall), pixels=0.5, score=0.01)
    mobile = tfdet.load(tfdet.export_tflite(model, tmp_path / "m.tflite"))
    assert_same_detections(mobile.detect(wide), expected)


def test_int8_covers_both_stages_and_spares_the_regions(model, scenes, few, tmp_path):
    path = tfdet.export_tflite(model, tmp_path / "m.tflite", quantize="int8", data=few)
    before, after = (tfdet.evaluate(each, scenes, split="test") for each in (model, path))
    assert after["AP"] > before["AP"] - 0.02
    flatbuffer = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    (graph,) = flatbuffer.subgraphs
    assert not any(code.customCode for code in flatbuffer.operatorCodes)
    layers = (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.FULLY_CONNECTED)
    for operator in graph.operators:
        code = flatbuffer.operatorCodes[operator.opcodeIndex].builtinCode
        is_int8 = graph.tensors[operator.outputs[0]].type == schema.TensorType.INT8
        assert is_int8 or code not in layers
        assert not is_int8 or code != schema.BuiltinOperator.GATHER


def test_the_rpn_is_a_model_of_its_own(model, few, photos, tmp_path):
    proposer = model.proposer(count=20)
    found = proposer.detect(photos[0], score=0)
    assert found.names.tolist() == ["any object"] * 20
    proposer.save(tmp_path / "rpn.keras")
    loaded = tfdet.load(tmp_path / "rpn.keras", "float32")
    assert_same_detections(loaded.detect(photos[0], score=0), found)
    assert loaded.count_params() == model.count_params() - model.head.count_params()
    assert tfdet.train(loaded, few, tmp_path / "run", epochs=1).class_names == ["any object"]


def test_eval_gives_the_recall_of_proposals(folder, model, scenes, few):
    recall = tfdet.evaluate(model, scenes, metric="proposals")
    assert 0.9 < recall["R50@100"] <= recall["R50@1000"]
    paths = [sample.path for sample in few]
    assert recall == proposal_metrics(few, model.proposer(1000).detect(paths, score=0))
    assert recall != proposal_metrics(few, model.detect(paths, score=0))
    result = CliRunner().invoke(app, ["eval", str(folder), str(scenes), "--metric=proposals"])
    assert "R70" in result.stdout


def test_the_head_runs_on_proposals_that_the_user_supplies(model, few):
    paths = [sample.path for sample in few[:3]]
    own = model.detect(paths, proposals=model.proposer().detect(paths, score=0))
    unweighed = model.twin()
    unweighed.decoder = replace(model.decoder, weigh_scores=False)
    for found, expected in zip(own, unweighed.detect(paths), strict=True):
        assert_same_detections(found, expected)
    assert model.detect(paths[0]).scores[0] < own[0].scores[0]
    sample = max(few, key=lambda sample: len(sample.labels))
    found = model.detect(sample.path, score=0.5, proposals=sample.boxes[:1] + 2)
    assert found.labels.tolist() == [sample.labels[0]]
    np.testing.assert_allclose(found.boxes, sample.boxes[:1], atol=6)
    assert len(model.detect(sample.path, score=0, proposals=[])) == 0
    with pytest.raises(tfdet.TfdetError, match="3 images, but proposals for 1"):
        model.detect(paths, proposals=[sample.boxes])
    with pytest.raises(tfdet.TfdetError, match="x0, y0, x1, y1"):
        model.detect(sample.path, proposals=[[50, 50, 20, 20]])


def test_the_head_learns_from_proposals_in_the_batch(model, few):
    copy = model.with_classes(SHAPES)
    copy.compile("sgd", tfdet.losses.FastRCNNLoss(regions=32))
    x, y = next(iter(few.pipeline(copy, 2)))
    outputs = copy(x)
    alone = copy.compute_loss(x, y | {"proposals": np.zeros((2, 1, 4))}, outputs, training=False)
    expected = copy.loss(y, copy.second_stage(outputs, y["boxes"]))
    np.testing.assert_allclose(alone, expected, rtol=1e-4)
    with pytest.raises(tfdet.TfdetError, match="both stages"):
        copy.loss(y, outputs)


def test_new_classes_keep_their_boxes_and_every_other_weight(model, photos):
    changed = model.with_classes(["triangle", "star"])
    x = np.array(Image.open(photos[0]).resize((128, 96)), "float32")[None]
    (old_boxes, _), (new_boxes, _) = model.candidates(x), changed.candidates(x)
    np.testing.assert_allclose(new_boxes[:, :, 0], old_boxes[:, :, 2], atol=1e-3)
    assert not set(map(id, changed.weights)) & set(map(id, model.weights))


def test_a_file_as_weights_names_the_model(folder, few, tmp_path):
    trained = tfdet.train(None, few, tmp_path, weights=folder / "model.keras", epochs=1)
    assert trained.name == "faster-rcnn-lite"


def test_sizes_that_the_pyramid_cannot_take_are_rounded_or_refused(model):
    with pytest.raises(tfdet.TfdetError, match="multiple of 32"):
        model(np.zeros((1, 100, 133, 3)))
    published = replace(model.settings, input_size=(800, 1333))
    assert published.updated(resize="letterbox").input_size == (800, 1344)
