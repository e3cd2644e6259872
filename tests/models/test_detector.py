import keras
import numpy as np
import pytest
from helpers import (
    assert_agree,
    assert_same_detections,
    build_form,
    lively,
    python,
    small_model,
)
from PIL import Image

import tfdet
from tfdet.backends import graph_cache
from tfdet.backends.graphs import live_graph
from tfdet.data.scenes import SHAPES
from tfdet.layers.blocks import walk


@pytest.fixture(scope="module")
def few(scenes):
    return tfdet.load_dataset(scenes, "val")


def test_plain_fit_learns_logs_its_parts_and_resumes_after_loading(few, tmp_path):
    model = small_model()
    model.compile(optimizer="adamw")
    batches = few.pipeline(model, batch_size=4, training=True)
    logs = model.fit(batches, validation_data=few.pipeline(model, 5), epochs=6, verbose=0).history
    assert logs["loss"][-1] < logs["loss"][0]
    for prefix in ("", "val_"):
        parts = sum(logs[f"{prefix}{part}_loss"][-1] for part in ("box", "objectness", "class"))
        assert parts == pytest.approx(logs[f"{prefix}loss"][-1], rel=1e-4)

    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert {layer.compute_dtype for layer in walk(loaded)} == {"float32"}
    loaded.fit(batches, verbose=0)
    assert int(loaded.optimizer.iterations) == 7 * 4


@pytest.mark.slow
def test_the_papers_loss_compiles_under_xla_to_the_same_result(few):
    first = small_model(precision="float32")
    second = first.with_classes(first.class_names)
    batch = next(iter(few.pipeline(first, 2, training=True)))
    losses = []
    for model, xla in ((first, False), (second, True)):
        model.compile(keras.optimizers.SGD(1e-5), tfdet.losses.YoloV3Loss("paper"), jit_compile=xla)
        losses.append([model.train_on_batch(*batch, return_dict=True)["loss"] for _ in range(2)])
    np.testing.assert_allclose(*losses, rtol=1e-3)


def test_float16_gets_loss_scaling():
    model = small_model(precision="float16")
    model.compile("adam")
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)


def test_predict_gives_padded_boxes_in_the_pixels_of_its_input(trained, photos):
    pixels = np.array(Image.open(photos[0]).resize((128, 96)))
    found, expected = trained.predict(pixels[None], verbose=0), trained.detect(pixels)
    assert len(expected) > 0
    np.testing.assert_allclose(found["boxes"][0, : len(expected)], expected.boxes, atol=1e-3)
    assert (found["labels"][0] >= 0).sum() == found["count"][0]
    assert trained.predict(pixels[None, :70, :90], verbose=0)["boxes"].max(axis=(0, 1))[
        2:
    ].tolist() <= [90, 70]


def test_predict_gives_the_same_for_one_batch_as_for_several(trained, photos):
    pixels = np.stack([Image.open(photo) for photo in photos[:3]])
    whole, in_parts = trained.predict(pixels), trained.predict(pixels, batch_size=2, verbose=0)
    for key, values in in_parts.items():
        assert (type(whole[key]), whole[key].dtype) == (np.ndarray, values.dtype)
        np.testing.assert_allclose(whole[key], values, atol=1e-3)


def test_one_graph_serves_every_size_until_a_weight_changes(run, photos, monkeypatch):
    model, graphs, build = tfdet.load(run), [], graph_cache.cpu_graph
    monkeypatch.setattr(
        graph_cache, "cpu_graph", lambda *arguments: graphs.append(1) or build(*arguments)
    )
    assert len(model.detect(photos[0])) > 0
    model.detect([np.zeros((9, 99, 3)), np.zeros((99, 9, 3))], score=0.1, iou=0.3, size=64)
    assert len(graphs) == 1
    for stride in (8, 16, 32):
        bias = model.get_layer(f"scale{stride}_output").bias
        bias.assign_sub(np.full(bias.shape, 9, "float32"))
    assert len(model.detect(photos[0])) == 0


@pytest.mark.parametrize("name", ["yolov3-lite", "yolov3-tiny", "ssd300", "faster-rcnn-mobilenet"])
def test_the_frozen_graph_finds_what_the_plain_one_does_at_any_size(name, photos):
    model = lively(build_form(name, class_names=SHAPES))
    images = [photos[0], Image.open(photos[1]).resize((40, 120))]
    expected = live_graph(model).detect(images, 0.001)
    assert_agree(model.detect(images, 0.001), expected)
    assert_agree([model.detect(image, 0.001) for image in images], expected)


def test_a_depthwise_backbone_of_keras_layers_detects_too():
    images = keras.Input((None, None, 3))
    maps = [keras.layers.Rescaling(1 / 255)(images)]
    for _ in range(5):
        maps.append(keras.layers.SeparableConv2D(8, 3, 2, "same")(maps[-1]))
    model = tfdet.build_yolov3(
        variant="lite", backbone=keras.Model(images, maps[3:]), num_classes=1
    )
    found = model.detect(pixels := np.full((320, 320, 3), 200, "uint8"), 0.001)
    assert found.scores[0] == pytest.approx(model.predict(pixels[None])["scores"][0, 0], rel=1e-4)


def test_bfloat16_is_close_to_float32(run, trained, photos):
    fast, exact = tfdet.load(run, "bfloat16").detect(photos[0]), trained.detect(photos[0])
    assert 0 < abs(fast.scores[0] - exact.scores[0]) < 0.03


def test_new_classes_keep_every_other_weight(trained, photos, capsys):
    changed = trained.with_classes(["triangle", "star"])
    assert "star" in capsys.readouterr().err
    x = np.array(Image.open(photos[0]).resize((128, 96)))[None]
    (old_boxes, old_scores), (new_boxes, new_scores) = trained.candidates(x), changed.candidates(x)
    np.testing.assert_allclose(new_boxes, old_boxes, atol=1e-3)
    np.testing.assert_allclose(new_scores[..., 0], old_scores[..., 2], atol=1e-5)
    assert not set(map(id, changed.weights)) & set(map(id, trained.weights))


def test_a_keras_file_as_weights_brings_its_architecture(run, trained, photos):
    model = tfdet.build_yolov3(weights=run / "model.keras", num_classes=3, precision="float32")
    assert_same_detections(model.detect(photos[0]), trained.detect(photos[0]))


def test_a_saved_model_keeps_its_settings_and_what_is_frozen(tmp_path):
    model = small_model(["猫", "a b"], resize="stretch", anchors=np.arange(1, 13).reshape(6, 2))
    model.backbone.layers[-1].trainable = False
    model.get_layer("scale8_mix").norm.trainable = False
    model.save(tmp_path / "m.keras")
    loaded = tfdet.load(tmp_path / "m.keras")
    assert loaded.settings == model.settings
    np.testing.assert_array_equal(loaded.anchors, model.anchors)
    assert [w.trainable for w in loaded.weights] == [w.trainable for w in model.weights]


@pytest.mark.parametrize(
    "imports", ["keras, tfdet", "tfdet, keras", "tfdet.ops.nms, keras", "tfdet.losses, keras"]
)
def test_keras_loads_our_models_after_a_bare_import(run, imports):
    code = f"import sys, {imports}; print(keras.saving.load_model(sys.argv[1]).class_names)"
    assert python("-c", code, run / "model.keras") == "['circle', 'square', 'triangle']\n"


@pytest.mark.parametrize("name", ["absent.keras", "junk.keras", "junk.tflite", "junk.h5", "."])
def test_what_is_no_model_is_refused_by_name(tmp_path, name):
    if name.startswith("junk"):
        (tmp_path / name).write_bytes(b"junk")
    with pytest.raises(tfdet.WeightsError, match=(tmp_path / name).name):
        tfdet.load(tmp_path / name)


def test_loading_runs_no_code_from_the_file(tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x)]).save(
        tmp_path / "m.keras"
    )
    with pytest.raises(tfdet.WeightsError, match="cannot be loaded"):
        tfdet.load(tmp_path / "m.keras")


def test_new_anchors_reach_the_loss_and_detect(run, photos):
    model = tfdet.load(run)
    model.compile()
    before = model.detect(photos[0]).boxes[0]
    model.anchors = model.anchors / 2
    after = model.detect(photos[0]).boxes[0]
    np.testing.assert_allclose(after[2:] - after[:2], (before[2:] - before[:2]) / 2, rtol=0.1)
    assert model.loss.decoder == model.decoder
