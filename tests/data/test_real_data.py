import json
import os
from pathlib import Path

import numpy as np
import pytest
from dataset_files import (
    objects,
)

import tfdet

CASES = sorted(Path(os.environ.get("TFDET_SHARED", "absent")).glob("cases/*/expected.json"))
NOT_READ_YET = (
    *("automl-csv", "coco-corners", "coco-masks-near", "createml", "csv-corner-and-size"),
    *("darknet-no-lists", "darknet-stale-list", "dota", "image-avif", "keras-yolo-list"),
    *("kitti", "label-studio-json", "labelme", "named-pixel-rows"),
    *("names-with-gaps", "rows-twice", "two-formats", "via", "voc-declared-encoding"),
    *("voc-masks-near", "voc-outline", "voc-rotated", "yolo-moved-path", "yolo-namesakes"),
    *("yolo-upload-prefix", "yolo-val-spelling", "zipped"),
)


def test_the_cases_are_there(shared):
    assert len(CASES) - len(NOT_READ_YET) >= 15


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.parent.name)
def test_files_as_tools_save_them(case, request):
    if case.parent.name in NOT_READ_YET:
        request.applymarker(pytest.mark.xfail(reason="a known gap", strict=True))
    expected = json.loads(case.read_bytes())
    path = case.parent / expected.get("open", "")
    if "error_names" in expected:
        with pytest.raises(tfdet.DatasetError, match=expected["error_names"]):
            tfdet.load_dataset(path)
        return
    data = tfdet.load_dataset(path, expected.get("split"))
    assert {sample.path.name for sample in data} == set(expected["images"])
    if other := expected.get("same_classes_as"):
        assert data.class_names == tfdet.load_dataset(path, other).class_names
    for sample in data:
        rows = expected["images"][sample.path.name]
        assert [data.class_names[label] for label in sample.labels] == [row[0] for row in rows]
        np.testing.assert_allclose(
            sample.boxes, np.reshape([row[1:] for row in rows], (-1, 4)), atol=1.5
        )


@pytest.mark.parametrize(
    "encoding",
    [
        "coco_format_v1",
        "coco_format_v2",
        "cvat_format",
        "openimages_format",
        "tfrecord_format",
        "yolo_format",
    ],
)
def test_every_encoding_of_voc_gives_the_same_boxes(shared, encoding):
    root = shared / "datasets/voc2012-100"
    expected = objects(root)
    found = objects(root / "other_formats" / encoding, images=root / "JPEGImages")
    assert found.keys() == expected.keys()
    for name, rows in expected.items():
        assert [row[0] for row in found[name]] == [row[0] for row in rows]
        np.testing.assert_allclose(
            [row[1:] for row in found[name]], [row[1:] for row in rows], atol=1.01
        )


def test_real_datasets(shared):
    def counts(name):
        data = tfdet.load_dataset(shared / "datasets" / name)
        return len(data), *np.sum(
            [(len(s.boxes), s.crowd.sum(), s.difficult.sum()) for s in data], axis=0
        )

    assert counts("coco-val-74") == (74, 629, 8, 0)
    assert counts("voc2012-100") == (100, 273, 0, 38)
    assert len(tfdet.load_dataset(shared / "datasets/bccd", "trainval")) == 292
    for path in ("raccoon", "raccoon/data", "raccoon/data/test_labels.csv"):
        assert len(tfdet.load_dataset(shared / "datasets" / path, "test")) == 40
