import pytest
from dataset_files import (
    BOX,
    CAT,
    COCO,
    CSV,
    ONE_OF_EACH,
    objects,
    write,
)
from helpers import bright_box, painted, save_turned, voc_xml

import tfdet


def test_an_annotation_file_finds_its_images(tmp_path):
    write(
        tmp_path,
        {
            "set/annotations/val.json": COCO,
            "set/val/a.jpg": None,
            "set/train/a.jpg": None,
            "far/a.jpg": None,
        },
    )
    file = tmp_path / "set/annotations/val.json"
    assert tfdet.load_dataset(file)[0].path.parent.name == "val"
    assert tfdet.load_dataset(file, images=tmp_path / "far")[0].path.parent.name == "far"


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_on_stored_pixels_are_turned(tmp_path, orientation):
    stored = save_turned(painted((64, 96), BOX), tmp_path / "a.jpg", orientation)
    x0, y0, x1, y1 = bright_box(stored)
    write(tmp_path, {"a.xml": voc_xml([("cat", x0 + 1, y0 + 1, x1, y1)], size=(96, 64))})
    assert tfdet.load_dataset(tmp_path)[0].boxes.tolist() == [BOX]


def test_an_image_that_is_cut_short_is_found_before_training(tmp_path):
    write(tmp_path, ONE_OF_EACH["voc"] | {"a.jpg": None})
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-60])
    with pytest.raises(tfdet.DatasetError, match=r"a\.jpg: .*truncated"):
        tfdet.train("yolov3-lite", tmp_path, tmp_path / "run", weights="none")


def test_mirrored_subfolders_keep_equal_names_apart(tmp_path):
    for folder, name in (("d1", "cat"), ("d2", "dog")):
        write(
            tmp_path,
            {
                f"Annotations/{folder}/a.xml": voc_xml([(name, *CAT[1:])]),
                f"JPEGImages/{folder}/a.jpg": None,
            },
        )
    write(tmp_path, {"ImageSets/Main/train.txt": "d2/a", "ImageSets/Main/bird_train.txt": "a -1"})
    assert objects(tmp_path, "train") == {"a": [("dog", *BOX)]}
    assert {name: each["images"] for name, each in tfdet.check(tmp_path)["splits"].items()} == {
        "train": 1,
        "no split": 1,
    }


@pytest.mark.parametrize("written", ["my%20caf%C3%A9.jpg", "MY CAFÉ.JPG", "my cafe\u0301.jpg"])
def test_image_names_as_other_systems_spell_them(tmp_path, written):
    write(tmp_path, {"l.csv": CSV.replace("a.jpg", written), "my café.jpg": None})
    assert objects(tmp_path) == {"my café": [("cat", *BOX)]}
