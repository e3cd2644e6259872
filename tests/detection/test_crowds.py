"""Every object gets a box, however many there are, and only one."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from helpers import detections, sample, small_two_stage, tiny_model
from PIL import Image

import tfdet
from tfdet.data.dataset import Dataset
from tfdet.detection.tiles import detect_in_tiles
from tfdet.models.yolo.output import YoloOutput

CELLS, STRIDE = 18, 32
SIDE = CELLS * STRIDE
IMAGE = np.full((SIDE, SIDE, 3), 200, "uint8")
CENTRES = (np.indices((CELLS, CELLS)).reshape(2, -1).T + 0.5) * STRIDE
BOXES = np.hstack([CENTRES - 10, CENTRES + 10])
NOTHING = [-20, 0, 0]


def model_of(*anchors, size=SIDE):
    """Each anchor gives its logits of objectness, "cell" and "speck", in every cell."""
    model = tiny_model(["cell", "speck"], input_size=size, anchors=[(20, 20), (21, 21), (6, 6)])
    (output,) = (layer for layer in model.layers if isinstance(layer, YoloOutput))
    output.kernel.assign(output.kernel * 0)
    output.bias.assign(np.ravel([[0, 0, 0, 0, *logits] for logits in anchors]))
    return model


def data_of(boxes, labels, image=IMAGE):
    one = replace(sample(boxes, labels, size=image.shape[:2]), embedded=image)
    return Dataset([one], ["cell", "speck"])


@pytest.fixture(scope="module")
def perfect():
    return model_of([9, 9, 0], NOTHING, NOTHING)


def test_detect_and_its_tiles_return_every_box_that_passes(perfect):
    assert len(perfect.detect(IMAGE)) == CELLS**2
    assert len(perfect.detect(IMAGE, max_detections=7)) == 7
    assert len(perfect.detect(np.tile(IMAGE, (1, 2, 1)), tile=SIDE)) >= 2 * CELLS**2


def test_pre_labelling_writes_every_box(perfect, command, tmp_path):
    perfect.save(model := tmp_path / "model.keras")
    Image.fromarray(IMAGE).save(photo := tmp_path / "a.png")
    assert command("detect", model, photo, "--format", "voc", "--out", tmp_path / "out")[0] == 0
    assert len(tfdet.load_dataset(tmp_path / "out")[0].labels) == CELLS**2


@pytest.mark.parametrize(("metric", "key"), [("voc12", "AP50"), ("coco", "AP")])
def test_a_perfect_model_scores_one(perfect, metric, key, capsys):
    scores = tfdet.evaluate(perfect, data_of(BOXES, [0] * len(BOXES)), metric=metric)
    assert scores[key] == pytest.approx(1)
    assert f"{scores['max_detections']} boxes count" in capsys.readouterr().err


def test_up_to_100_objects_cocos_limit_stays(perfect):
    assert "max_detections" not in tfdet.evaluate(perfect, data_of(BOXES[:100], [0] * 100))


def test_validation_and_the_exports_have_room_for_the_training_data(tmp_path):
    data, model = data_of(BOXES, [0] * len(BOXES)), model_of([9, 9, 0], NOTHING, NOTHING)
    options = {"epochs": 1, "lr": 1e-9, "anchors": "keep", "report": False, "batch_size": 1}
    tfdet.train(model, data, tmp_path, val_data=data, **options)
    assert ",1.0" in (tmp_path / "log.csv").read_text().replace("1.0000", "1.0")
    for file in (
        tfdet.export_tflite(tmp_path, tmp_path / "a.tflite", data=data),
        tfdet.export_saved_model(tmp_path, tmp_path / "served"),
    ):
        assert len(tfdet.load(file).detect(IMAGE)) == CELLS**2


@pytest.mark.parametrize("name", ["served", "a.tflite", "no-nms.tflite"])
def test_classes_are_chosen_before_an_exports_rows_run_out(name, tmp_path):
    model = model_of([9, 9, 0], NOTHING, [1, 0, 9], size=128)
    options = {"nms": False} if name == "no-nms.tflite" else {}
    export = tfdet.export_saved_model if name == "served" else tfdet.export_tflite
    exported = tfdet.load(export(model, tmp_path / name, max_detections=16, **options))
    assert exported.detect(IMAGE, classes=["speck"]).names.tolist() == ["speck"] * 16
    assert exported.detect(IMAGE).names.tolist() == ["cell"] * 16


@pytest.mark.parametrize("labels", [[0], [0, 1]])
@pytest.mark.parametrize(
    "anchors",
    [([9, 0.4, 0], NOTHING), ([9, 9, 0], [1, 0, 9])],
    ids=["two classes in one box", "two boxes"],
)
def test_an_object_gets_one_box_unless_the_data_gave_it_several(anchors, labels, tmp_path):
    model = model_of(*anchors, NOTHING, size=64)
    assert len(model.detect(IMAGE)) == 8  # as an imported model does
    model.compile(keras.optimizers.SGD(0.0))
    truth = {"boxes": np.float32([[[6, 6, 26, 26]] * len(labels)]), "labels": np.int32([labels])}
    model.fit(IMAGE[None, :64, :64], truth, verbose=0)
    model.save(saved := tmp_path / "model.keras")
    exported = tfdet.load(tfdet.export_tflite(saved, tmp_path / "a.tflite"))
    for found in (model.detect(IMAGE), exported.detect(IMAGE)):
        assert found.labels.tolist() == sorted(labels * 4)


def test_changed_settings_reach_a_model_that_has_run():
    model = model_of([9, 0.4, 0], NOTHING, NOTHING, size=64)
    counts = []
    for multi_label in (True, False):
        model.settings = model.settings.updated(multi_label=multi_label)
        scores = model.predict(IMAGE[None, :64, :64])["scores"]
        counts.append((len(model.detect(IMAGE)), (scores >= 0.25).sum()))
    assert counts == [(8, 8), (4, 4)]


def test_a_second_class_keeps_a_low_score_as_it_is():
    """Lowering those too cost up to 0.025 AP, as a rare class is often a model's second guess."""
    model = model_of([9, 2, 0], NOTHING, NOTHING, size=64)
    before = model.detect(IMAGE, 0.1).scores
    model.settings = model.settings.updated(multi_label=False)
    np.testing.assert_allclose(model.detect(IMAGE, 0.1).scores, before)
    assert len(before) == 8


def test_two_tiles_do_not_give_one_object_two_classes():
    image = np.zeros((64, 112, 3), "uint8")
    image[:, :, 0] = np.arange(112)  # so that a tile's first pixel says where it lies

    def find(tile):
        left = int((pixels := np.asarray(tile))[0, 0, 0])
        found = detections([[51 - left, 20, 61 - left, 30]], [0.7 if left else 0.8], [left > 0])
        return replace(found, width=pixels.shape[1], height=64)

    assert detect_in_tiles(image, find, (64, 64)).scores.tolist() == pytest.approx([0.8, 0.7])
    first, second = detect_in_tiles(image, find, (64, 64), single_label=True).scores
    assert (first, second) == (pytest.approx(0.8), pytest.approx(0.245, abs=0.005))


def test_mosaics_do_not_count_as_crowds():
    model, image = model_of(NOTHING, NOTHING, NOTHING, size=64), IMAGE[:64, :64]
    data = data_of(BOXES[:80] / 9, [0] * 80, image)
    batches = data.pipeline(
        model, 4, training=True, augment=tfdet.Augmentation((0.3, 0.3), mosaic=1)
    )
    assert (next(iter(batches))[1]["labels"].numpy() >= 0).sum(axis=1).max() > 100
    model.compile()
    model.fit(batches, shuffle=False, verbose=0)
    assert model.settings.max_detections == 100


def test_faster_rcnn_proposes_enough_regions_for_a_crowd():
    model = small_two_stage()
    assert model.candidates(IMAGE[None, :96, :128])[0].shape[1] == 150
    model.settings = model.settings.updated(max_detections=400)
    assert model.candidates(IMAGE[None, :96, :128])[0].shape[1] > 400
