import json
import shutil

import numpy as np
import pytest
from darknet_files import DARKNET, write_weights
from helpers import large_but_for
from publisher import publishing
from typer.testing import CliRunner

import tfdet
from tfdet.cli.main import app
from tfdet.weights.catalogue import best_published
from tfdet.weights.download import cache_folder
from tfdet.zoo.builders import BUILDERS
from tfdet.zoo.published import converted

pytestmark = pytest.mark.skipif(not DARKNET.exists(), reason="needs Debian's darknet package")
KEY = ("yolov3-tiny", "coco")
PHOTO = DARKNET / "data/dog.jpg"


def seed(key, folder):
    """Write a file of the true format and size."""
    name, dataset = key
    cfg = DARKNET / f"cfg/{name}{'-voc' if dataset == 'voc' and 'v2' in name else ''}.cfg"
    remote = tfdet.CATALOGUE[key].weights
    write_weights(cfg, path := folder / remote.name)
    if path.stat().st_size == remote.size + 4:  # the older header
        path.write_bytes(np.int32([0, 1, 0, 0]).tobytes() + path.read_bytes()[20:])
    return path, cfg


@pytest.fixture
def published(tmp_path, monkeypatch):
    path, _ = seed(KEY, tmp_path)
    with publishing(KEY, tmp_path, monkeypatch):
        yield path


def test_a_name_is_downloaded_and_converted_once(published):
    result = CliRunner().invoke(app, ["detect", "yolov3-tiny", str(PHOTO), "--json"])
    assert json.loads(result.stdout)["detections"][0]["name"] in tfdet.CATALOGUE[KEY].classes
    assert "100%" in result.stderr
    published.unlink()
    (cache_folder() / published.name).unlink()
    model = tfdet.build_yolov3(variant="tiny", weights="coco", class_names=["dog", "fox"])
    assert model.anchors[0].tolist() == [23, 27]


def test_the_published_file_is_recognised_by_path(published):
    model = tfdet.from_darknet(published, model="yolov3-tiny")
    assert model.anchors[0].tolist() == [23, 27]


def test_training_starts_from_the_published_weights(published, scenes, tmp_path):
    model = tfdet.train("yolov3-tiny", scenes / "val", tmp_path / "run", epochs=1, size=64)
    start = tfdet.load("yolov3-tiny").backbone.get_layer("conv0").kernel
    np.testing.assert_array_equal(model.backbone.get_layer("conv0").kernel, start)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: None, "404"),
        (lambda data: b"<html>Moved</html>", "18 bytes"),
        (lambda data: data + bytes(4), "more than"),
        (lambda data: data[:-1] + b"?", "sha256"),
    ],
)
def test_a_failed_download_says_where_to_put_the_file(published, damage, cause):
    good = published.read_bytes()
    published.unlink()
    if bad := damage(good):
        published.write_bytes(bad)
    by_hand = cache_folder() / published.name
    with pytest.raises(tfdet.WeightsError, match=f"{cause}.*put it at {by_hand}.*--weights none"):
        tfdet.build_yolov3(variant="tiny", weights="coco")
    assert not list(cache_folder().glob("[!.]*"))

    by_hand.write_bytes(good[:-4])
    with pytest.raises(tfdet.WeightsError, match="not the published file"):
        tfdet.load("yolov3-tiny")
    if cause == "404":
        by_hand.write_bytes(good)
        assert tfdet.load("yolov3-tiny").name == "yolov3-tiny"


def test_weights_are_only_for_their_own_backbone():
    assert {name for name, _ in tfdet.CATALOGUE} == set(BUILDERS) - {"yolov3-lite", "ssd512"}
    assert [best_published("yolov2"), best_published("yolov1")] == ["coco", "voc"]
    assert best_published("faster-rcnn", "resnet18") is None
    with pytest.raises(tfdet.WeightsError, match="No coco weights"):
        tfdet.build_yolov3(backbone="resnet18", weights="coco")
    with pytest.raises(tfdet.WeightsError, match="No voc weights"):
        tfdet.build_ssd300(weights="voc")


DARKNETS = [key for key in tfdet.CATALOGUE if "yolo" in key[0]]
LIGHT_DARKNETS = [key for key in DARKNETS if key[0] not in ("yolov1", "yolov3-spp")]


@pytest.mark.slow
@pytest.mark.parametrize("key", large_but_for(LIGHT_DARKNETS, DARKNETS), ids="-".join)
def test_every_darknet_entry_has_the_size_and_the_network_of_its_cfg(key, tmp_path, monkeypatch):
    path, cfg = seed(key, tmp_path)
    for name in ("9k.tree", "9k.names", "coco9k.map"):
        shutil.copy(DARKNET / "data" / name, tmp_path)
    with publishing(key, tmp_path, monkeypatch):
        model = BUILDERS[key[0]](weights=key[1], precision="float32")
    expected = tfdet.from_darknet(path, cfg, precision="float32")
    shutil.rmtree(tmp_path)
    if key == KEY:
        expected.anchors = model.anchors
    side = 448 if "v1" in key[0] else 64
    x = np.random.default_rng(0).uniform(0, 255, (1, side, side, 3))
    for ours, theirs in zip(model.candidates(x), expected.candidates(x), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert model.class_names[0] == {"voc": "aeroplane"}.get(
        key[1], "thing" if "9000" in key[0] else "person"
    )
    if key[0] == "yolo9000":
        assert model.class_names.index("car") == 3802
        assert model.with_classes(["car", "fox cub"]).settings.parents is None


def test_weights_from_the_users_folder_never_stand_in_for_others(tmp_path, monkeypatch):
    path, _ = seed(KEY, tmp_path)
    monkeypatch.setenv("TFDET_WEIGHTS", str(tmp_path))
    first = converted(*KEY)
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    assert len({first, converted(*KEY), cache_folder() / "yolov3-tiny-coco.keras"}) == 3
