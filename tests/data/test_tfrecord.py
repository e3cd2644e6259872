import io

import numpy as np
import pytest
import tensorflow as tf
from dataset_files import BOX, objects, write_tfrecord
from helpers import bright_box, painted, save_turned, small_model
from hypothesis import given
from hypothesis import strategies as st

import tfdet
from tfdet.data import order
from tfdet.data.formats import tfrecord
from tfdet.data.pipeline import Batches
from tfdet.imaging.settings import Settings

LABEL_MAP = """# Made by hand
item { name: "/m/1" id: 7 display_name: "cat" keypoints { id: 0 label: "nose" } }
item {
  id: 2,
  name: 'd\\303\\266g'
}"""


def jpeg(orientation=1):
    stored = save_turned(painted((64, 96), BOX), file := io.BytesIO(), orientation, format="JPEG")
    return file.getvalue(), bright_box(stored)


IMAGES = {"a.jpg": jpeg()[0]}


@pytest.mark.parametrize("text", [None, [b"/m/1"], [b"cat"]])
def test_classes_come_from_the_text_or_the_label_map(tmp_path, text):
    write_tfrecord(tmp_path / "train.record", IMAGES, **{"object/class/text": text})
    (tmp_path / "map.pbtxt").write_text(LABEL_MAP)
    for path in (tmp_path, tmp_path / "train.record", tmp_path / "*.record"):
        data = tfdet.load_dataset(path, "train")
        assert (data.class_names, objects(data)) == (["dög", "cat"], {"a": [("cat", *BOX)]})
        assert bright_box(data[0].image()) == BOX


def test_boxes_on_stored_pixels_are_turned(tmp_path):
    encoded, stored = jpeg(6)
    shares = np.divide(stored, [64, 96] * 2).tolist()
    corners = {
        f"object/bbox/{name}": [shares[i]]
        for i, name in enumerate(("xmin", "ymin", "xmax", "ymax"))
    }
    write_tfrecord(tmp_path / "a.tfrecord", {"a.jpg": encoded}, height=[96], width=[64], **corners)
    assert objects(tmp_path) == {"a": [("cat", *BOX)]}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("a.record", {"object/class/text": None}, "record 1: class 7 is in no label map"),
        ("a.record", {"object/bbox/xmax": [44.0]}, "look like pixels"),
        ("a.record", {"object/bbox/xmax": [0.1, 0.2]}, "differ in number"),
        ("a.record-00000-of-00002", {}, "only 1 of 2 shards"),
    ],
)
def test_problems_name_the_shard(tmp_path, name, changes, message):
    write_tfrecord(tmp_path / name, IMAGES, **changes)
    with pytest.raises(tfdet.DatasetError, match=rf"a\.record.*{message}"):
        tfdet.load_dataset(tmp_path)


def test_a_damaged_image_does_not_refuse_its_shard_and_check_names_it(tmp_path):
    write_tfrecord(tmp_path / "a.record", IMAGES | {"b.jpg": IMAGES["a.jpg"][:-60]})
    assert len(tfdet.load_dataset(tmp_path)) == 2
    (problem,) = tfdet.check(tmp_path)["problems"]
    assert problem["file"].endswith("a.record/2/b.jpg")
    assert "truncated" in problem["problem"]


@given(st.integers(1, 900), st.booleans())
def test_a_damaged_shard_is_refused(tmp_path_factory, place, cut):
    path = write_tfrecord(tmp_path_factory.mktemp("shard") / "a.tfrecord", IMAGES)
    whole = path.read_bytes()
    path.write_bytes(
        whole[:place] + (b"" if cut else bytes([whole[place] ^ 1]) + whole[place + 1 :])
    )
    with pytest.raises(tfdet.DatasetError):
        tfdet.load_dataset(path)


def test_a_run_reads_shards_from_another_file_system(scenes, tmp_path):
    for file in tfdet.convert(scenes / "val", "tfrecord", tmp_path / "records").iterdir():
        tf.io.gfile.copy(str(file), f"ram://bucket/{file.name}")
    model = tfdet.train(small_model(), "ram://bucket/*.tfrecord-*", tmp_path / "run", epochs=1)
    remote, local = (tfdet.evaluate(model, data) for data in ("ram://bucket/*", scenes / "val"))
    assert remote["AR100"] == pytest.approx(local["AR100"])
    assert local["AR100"] > 0


def test_an_epoch_reads_each_block_once(tmp_path, monkeypatch):
    monkeypatch.setattr(tfrecord, "BLOCK_BYTES", 2000)
    write_tfrecord(tmp_path / "a.tfrecord", {f"{i}.jpg": IMAGES["a.jpg"] for i in range(400)})
    data = tfdet.load_dataset(tmp_path)
    blocks = {sample.embedded.block for sample in data}
    assert len(blocks) > 3 * tfrecord.CACHED_BLOCKS > 6 * order.BLOCKS_AT_ONCE
    monkeypatch.setattr("tfdet.data.pipeline.CACHE_BYTES", 0)
    batches = Batches(data.samples, Settings(("cat",), (32, 32)), 8, tfdet.Augmentation())
    for step in range(batches.steps_per_epoch):
        batches[step]
    assert tfrecord._read.cache_info().misses == len(blocks)
