import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from darknet_files import write_weights
from helpers import assert_same_detections
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import tfdet
from tfdet.cli.main import app
from tfdet.weights.darknet.cfg import read_cfg
from tfdet.weights.darknet.cfg_model import _plan

CFG = Path(__file__).with_name("v4_like.cfg")
TEXT = CFG.read_text()
PHOTO = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype="uint8")
DENSE = """[net] height=16 width=16
[convolutional] filters=4 size=3 stride=2 pad=1 activation=leaky
[local] filters=3 size=3 pad=1 activation=leaky
[connected] output=20 batch_normalize=1 activation=leaky
[connected] output=32 activation=linear
[detection] side=2 num=1 classes=3 sqrt=1""".replace(" ", "\n")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    write_weights(CFG, path := tmp_path_factory.mktemp("cfg") / "net.weights")
    return path


@pytest.fixture(scope="module")
def model(weights):
    return tfdet.from_darknet(weights, CFG, precision="float32")


def edited(folder, old, new):
    assert old in TEXT
    (path := folder / "edited.cfg").write_text(TEXT.replace(old, new, 1))
    return path


def test_what_v4_adds_matches_opencv(model, weights):
    peer = cv2.dnn.readNetFromDarknet(str(CFG), str(weights))
    peer.setInput(cv2.dnn.blobFromImage(PHOTO, 1 / 255))
    expected = np.vstack(peer.forward(["yolo_15", "yolo_12"]))
    boxes, scores = (np.array(each[0]) for each in model.decoder(model(PHOTO[None])))
    centre_form = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    np.testing.assert_allclose(centre_form / 96, expected[:, :4], atol=1e-4)
    kept = expected[:, 5:] > 0  # OpenCV zeroes the low ones
    assert kept.sum() > 100
    np.testing.assert_allclose(scores[kept], expected[:, 5:][kept], atol=1e-4)


@pytest.mark.parametrize("text", [TEXT, DENSE], ids=["v4", "dense"])
def test_an_imported_model_trains_saves_and_exports(text, scenes, tmp_path):
    (tmp_path / "net.cfg").write_text(text)
    write_weights(tmp_path / "net.cfg", tmp_path / "net.weights")
    imported = tfdet.from_darknet(tmp_path / "net.weights", precision="float32")
    tfdet.train(imported, scenes / "val", tmp_path, epochs=1, freeze="none")
    model = tfdet.load(tmp_path, "float32")
    assert model.class_names == ["circle", "square", "triangle"]
    photo = PHOTO[: model.input_size[0], : model.input_size[1]]
    mobile = tfdet.load(model.export(tmp_path / "m.tflite", "litert", size=model.input_size))
    assert_same_detections(
        *(each.detect(photo, 0.002, max_detections=5) for each in (mobile, model))
    )


@pytest.mark.parametrize(("name", "ap", "ap50"), [("1.1", 0.144, 0.309), ("1.1-xl", 0.231, 0.460)])
def test_yolo_fastest_scores_what_it_does_in_opencv(shared, name, ap, ap50):
    model = tfdet.from_darknet(shared / f"weights/yolo-fastest/yolo-fastest-{name}.weights")
    scores = tfdet.evaluate(model, shared / "datasets/coco-val-74")
    assert (scores["AP"], scores["AP50"]) == pytest.approx((ap, ap50), abs=0.005)


def test_the_resize_rule_follows_the_cfg_and_else_the_fork_that_wrote_the_file(weights, tmp_path):
    (fork := tmp_path / "fork.weights").write_bytes(
        np.int32([0, 2, 5]).tobytes() + weights.read_bytes()[12:]
    )
    boxed = edited(tmp_path, "mosaic=1", "letter_box=1")
    rules = [
        tfdet.from_darknet(*files).settings.resize
        for files in ((weights, CFG), (fork, CFG), (fork, boxed))
    ]
    assert rules == ["letterbox", "stretch", "letterbox"]


def test_a_cfg_as_people_save_it_gives_the_same_model(model, weights, tmp_path):
    text = TEXT.replace("=", " = ").replace("filters = 14", "filters = 14  # (2+5)*2\nfilters=255")
    (cfg := tmp_path / "net.cfg").write_text(f"; mine\n{text}\n\n", "utf-8-sig", newline="\r\n")
    found = tfdet.from_darknet(weights, cfg, precision="float32").detect(PHOTO)
    assert_same_detections(found, model.detect(PHOTO))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[dropout]", "[sam]", "not a section"),
        ("activation=mish", "activation=gelu", "may be linear"),
        ("groups=8", "antialiasing=1", "may change the result"),
        ("groups=8", "dilation=2", "only with dilation=1"),
        ("iou_loss=ciou", "new_coords=1", "only with new_coords=0"),
        ("channels=3", "channels=1", "only with channels=3"),
        ("layers=-1,0", "layers=-1,-9", "before the first"),
        ("layers=-1,6", "layers=-1,7", "different sizes"),
        ("groups=4", "groups=5", "must divide"),
        ("filters=16", "filters=1e", "not a number"),
        ("filters=16", "filters 16", "option=value"),
        ("mask=0,1", "mask=0,5", "from the 5 anchors"),
        ("[yolo]", "[yolo]\nclasses=3", "takes 16 values, but the layer before gives 14"),
        ("[convolutional]", "[convolutional]\nfilters=100000000", "parameters"),
    ],
)
def test_what_would_change_the_result_is_refused_with_its_line(
    weights, tmp_path, old, new, message
):
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    with pytest.raises(tfdet.WeightsError, match=rf"edited\.cfg, line {line}: .*{message}"):
        tfdet.from_darknet(weights, edited(tmp_path, old, new))


@given(st.data())
def test_a_mutated_cfg_is_planned_or_refused(tmp_path_factory, data):
    lines = data.draw(st.sampled_from([TEXT, DENSE])).splitlines()
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(lines) - 1))
        value = data.draw(st.sampled_from(["", "0", "-1", "3", "1,2", "2.5", "nan", "99999"]))
        lines[at] = re.sub(r"=.*", f"={value}", lines[at]) if "=" in lines[at] else ""
    (cfg := tmp_path_factory.getbasetemp() / "mutated.cfg").write_text("\n".join(lines))
    try:
        net, *sections = read_cfg(cfg)
        assert _plan(net, sections).heads
    except tfdet.WeightsError as error:
        assert "mutated.cfg" in str(error)  # noqa: PT017


def test_saving_gives_back_the_very_file(model, weights, tmp_path):
    assert tfdet.save_darknet(model, tmp_path / "w").read_bytes() == weights.read_bytes()


def test_only_a_file_that_is_named_as_partial_may_be(tmp_path, capsys):
    write_weights(CFG, partial := tmp_path / "net.conv.3", layers=3)
    tfdet.from_darknet(partial, CFG)
    assert "first 2 convolutions" in capsys.readouterr().err
    with pytest.raises(tfdet.WeightsError, match="cut short"):
        tfdet.from_darknet(shutil.copy(partial, tmp_path / "net.weights"), CFG)


def test_the_import_command(model, weights, tmp_path):
    (names := tmp_path / "obj.names").write_text("crane\r\ncrane\r\n\r\n")
    arguments = ["import", weights, "--cfg", CFG, "--names", names, "--out", tmp_path / "m.keras"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    loaded = tfdet.load(tmp_path / "m.keras", "float32")
    assert loaded.class_names == ["crane", "crane (2)"]
    np.testing.assert_array_equal(loaded.detect(PHOTO).boxes, model.detect(PHOTO).boxes)
    with pytest.raises(tfdet.WeightsError, match="2 classes, but 1 are named"):
        tfdet.from_darknet(weights, CFG, names=["crane"])
    with pytest.raises(tfdet.WeightsError, match="--cfg or --model"):
        tfdet.from_darknet(weights)
