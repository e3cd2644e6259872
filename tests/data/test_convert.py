import xml.etree.ElementTree as ET

import numpy as np
import pytest
import yaml
from dataset_files import BOX, CAT, objects, write
from helpers import bright_box, painted, save_turned, voc_xml
from PIL import Image
from pycocotools.coco import COCO

import tfdet
from tfdet.data.load import DatasetFiles

formats = pytest.mark.parametrize("to", ["coco", "voc", "yolo", "tfrecord"])
AWKWARD = ["<a & 'b'>", 'no: "\\n" }', "007", "猫"]


@formats
def test_splits_names_and_images_round_trip(to, tmp_path):
    files = {
        "test/a.xml": voc_xml([]),
        "test/a.png": None,
        "val/a.xml": voc_xml([CAT]),
        "train/a.xml": voc_xml([("dog", 1.5, 1, 96, 63.25), CAT]),
    }
    source = write(tmp_path / "source", files)
    save_turned(painted((64, 96), BOX), source / "val/a.jpg", 6)
    painted((64, 96), BOX).convert("CMYK").save(source / "train/a.tif")
    before = sorted(source.rglob("*"))
    out = tfdet.convert(source, to, tmp_path / "out")
    assert sorted(source.rglob("*")) == before
    assert tfdet.check(out)["format"] == to
    dog = ("dog", 0, 0, 96, 63) if to == "voc" else ("dog", 0.5, 0, 96, 63.25)
    for split, found in {"train": [("cat", *BOX), dog], "val": [("cat", *BOX)], "test": []}.items():
        assert [*objects(out, split).values()] == [found]
        assert bright_box(tfdet.load_dataset(out, split)[0].image()) == BOX
    for picture in (
        *out.rglob("*.jpg"),
        *out.rglob("*.png"),
    ):  # upright for a tool that ignores EXIF
        with Image.open(picture) as image:
            assert bright_box(image) == BOX


@formats
def test_class_names_stay_text(to, tmp_path):
    data = tfdet.make_dataset([painted((64, 96), BOX)], [[BOX] * 4], [AWKWARD])
    assert objects(tfdet.convert(data, to, tmp_path)) == objects(data)


@formats
@pytest.mark.parametrize("name", ["voc2012-100", "coco-val-74"])
def test_real_datasets_round_trip(shared, name, to, tmp_path):
    source = tfdet.load_dataset(shared / "datasets" / name)
    copy = tfdet.load_dataset(tfdet.convert(source, to, tmp_path))
    by_name = {sample.path.name: sample for sample in copy}
    assert len(copy) == len(source)
    for old in source:
        new, kept = by_name[old.path.name], ~old.crowd if to == "yolo" else slice(None)
        assert [copy.class_names[i] for i in new.labels] == [
            source.class_names[i] for i in old.labels[kept]
        ]
        boxes = old.boxes[kept]
        if to == "voc":  # Its boxes are whole pixels, and at least one.
            boxes = boxes.round()
            boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
        np.testing.assert_allclose(new.boxes, boxes, atol=0.01)
        if to != "yolo":
            assert ((new.crowd | new.difficult) == (old.crowd | old.difficult)).all()
    if to == "coco":
        peer = COCO(tmp_path / "annotations/instances_all.json")
        assert len(peer.anns) == sum(len(sample.labels) for sample in source)


def test_nothing_is_written_over_or_into_a_dataset(scenes, tmp_path):
    with pytest.raises(tfdet.TfdetError, match="inside the dataset"):
        tfdet.convert(scenes, "voc", scenes / "voc")
    with pytest.raises(tfdet.TfdetError, match="new or empty"):
        tfdet.convert(scenes, "voc", write(tmp_path, {"mine.txt": ""}))


@pytest.mark.parametrize("to", ["coco", "voc", "yolo"])
def test_other_splits_are_kept_too(to, tmp_path):
    for name in ("trainval", "holdout"):
        files = {f"Annotations/{name}.jpg.xml": voc_xml([CAT]), f"JPEGImages/{name}.jpg.jpg": None}
        write(tmp_path / "in", files | {f"ImageSets/Main/{name}.txt": f"{name}.jpg"})
    report = tfdet.check(tfdet.convert(tmp_path / "in", to, tmp_path / "out"))
    assert report["ok"]
    assert {name: each["images"] for name, each in report["splits"].items()} == {
        "trainval": 1,
        "holdout": 1,
    }


def test_voc_has_what_its_tools_read(tmp_path):
    boxes = [[12.4, 7.6, 43.7, 40.2], [95.6, 3.1, 96, 3.3]]
    data = tfdet.make_dataset([painted((64, 96), BOX)], [boxes], [["cat", "cat"]])
    (file,) = tfdet.convert(data, "voc", tmp_path / "pets").glob("Annotations/*.xml")
    document = ET.parse(file)
    assert document.findtext("folder") == "pets"
    assert [" ".join("".join(each.itertext()).split()) for each in document.iter("object")] == [
        "cat Unspecified 0 0 13 9 44 40",
        "cat Unspecified 1 0 96 4 96 4",
    ]
    tags = [child.tag for child in document.find("object")]
    assert tags == ["name", "pose", "truncated", "difficult", "bndbox"]


def as_yolo(tmp_path, *folders):
    for folder in folders:
        write(tmp_path / "in" / folder, {"a.xml": voc_xml([CAT]), "a.jpg": None})
    return tfdet.convert(tmp_path / "in", "yolo", tmp_path / "out")


@pytest.mark.parametrize(
    ("splits", "train", "val"),
    [
        ([], "images", "images"),
        (["train"], "train.txt", "train.txt"),
        (["test", "trainval"], "trainval.txt", "trainval.txt"),
        (["test", "train"], "train.txt", "train.txt"),
        (["val"], "val.txt", "val.txt"),
        (["train", "val"], "train.txt", "val.txt"),
    ],
)
def test_yolo_has_what_its_tools_read_and_gains_no_split(splits, train, val, tmp_path):
    out = as_yolo(tmp_path, *splits or ["."])
    config = yaml.safe_load((out / "data.yaml").read_text())
    assert (config["train"], config["val"]) == (train, val)
    assert (out / "labels/classes.txt").read_text() == "cat\n"
    assert DatasetFiles(out).splits == splits
    assert len(tfdet.load_dataset(out)) == max(1, len(splits))


def test_a_stand_in_split_that_is_edited_counts(tmp_path):
    out = as_yolo(tmp_path, "train", "test")
    config = yaml.safe_load((out / "data.yaml").read_text())
    write(out, {"data.yaml": yaml.safe_dump(config | {"val": "test.txt"})})
    assert DatasetFiles(out).splits == ["test", "train", "val"]


def test_classes_that_labelimg_adds_or_reorders_are_noticed(tmp_path):
    (labels,) = (out := as_yolo(tmp_path, ".")).glob("labels/a.txt")
    labels.write_text("1" + labels.read_text()[1:])
    assert objects(write(out, {"labels/classes.txt": "cat\ndog\n"})) == {"a": [("dog", *BOX)]}
    with pytest.raises(tfdet.DatasetError, match=r"classes\.txt: 'cat' is class 1 here"):
        tfdet.load_dataset(write(out, {"labels/classes.txt": "dog\ncat\n"}))
