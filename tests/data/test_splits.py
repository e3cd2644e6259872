import pytest
from dataset_files import (
    BOX,
    CAT,
    COCO,
    objects,
    write,
)
from helpers import voc_xml

import tfdet


def test_splits_from_lists_share_one_class_list(tmp_path):
    files = {f"JPEGImages/{name}.jpg": None for name in "abc"}
    files |= {
        f"Annotations/{name}.xml": voc_xml([(label, *CAT[1:])])
        for name, label in zip("abc", ["dog", "cat", "dog"], strict=True)
    }
    lists = {"train": "a\r\n\r\n", "val": "b.jpg", "test": "c\nd", "cat_train": "a -1"}
    write(tmp_path, files | {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    train = tfdet.load_dataset(tmp_path, "train")
    assert (train.class_names, train[0].labels.tolist()) == (["cat", "dog"], [1])
    assert [
        len(tfdet.load_dataset(tmp_path, split)) for split in ("validation", "trainval", None)
    ] == [1, 2, 3]
    with pytest.raises(tfdet.DatasetError, match=r"test\.txt, line 2"):
        tfdet.load_dataset(tmp_path, "test")
    with pytest.raises(tfdet.DatasetError, match="splits are test, train, val"):
        tfdet.load_dataset(tmp_path, "dev")


def test_splits_from_folders_with_equal_file_names(tmp_path):
    write(
        tmp_path,
        {
            f"{split}/{name}": content
            for split in ("train", "valid")
            for name, content in (("a.xml", voc_xml([CAT])), ("a.jpg", None))
        },
    )
    assert tfdet.load_dataset(tmp_path, "val")[0].path == tmp_path / "valid/a.jpg"
    assert len(tfdet.load_dataset(tmp_path)) == 2


def test_several_years_of_voc_keep_equal_names_apart(tmp_path):
    for year, (name, split) in {2007: ("cat", "test"), 2012: ("dog", "train")}.items():
        files = {"Annotations/a.xml": voc_xml([(name, *CAT[1:])]), "JPEGImages/a.jpg": None}
        write(tmp_path / f"VOC{year}", files | {f"ImageSets/Main/{split}.txt": "a"})
    assert objects(tmp_path, "train") == {"a": [("dog", *BOX)]}
    assert tfdet.load_dataset(tmp_path, "test")[0].path.parts[-3] == "VOC2007"


@pytest.mark.parametrize(
    ("path", "split"),
    [
        ("train_val/val/a", "val"),
        ("covid-test-kits/valid/a", "val"),
        ("test/train/a", "test"),
        ("train/drug-test", "train"),
        ("train_val", "trainval"),
        ("instances_holdout", "holdout"),
    ],
)
def test_a_whole_name_outranks_a_mention_of_a_split(tmp_path, path, split):
    is_voc = path.endswith("/a")
    write(
        tmp_path,
        {f"{path}.xml": voc_xml([CAT]), f"{path}.jpg": None}
        if is_voc
        else {f"{path}.json": COCO, "a.jpg": None},
    )
    assert list(tfdet.check(tmp_path)["splits"]) == [split]
