import json
import tracemalloc

import numpy as np
import pytest
from dataset_files import (
    BOX,
    CAT,
    COCO,
    CSV,
    CVAT_BOX,
    ONE_OF_EACH,
    ROW,
    coco_with,
    cvat_xml,
    objects,
    write,
)
from helpers import bright_box, painted, python, save_turned, voc_xml
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdet


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc_xml([CAT]), "a.jpg": None, "._a.xml": "junk", "other.xml": "<project/>"},
        {"annotations/a.xml": voc_xml([CAT]), "images/a.png": None},
        {
            "VOC2012/Annotations/a.xml": voc_xml([CAT], ""),
            "VOC2012/JPEGImages/a.jpg": None,
            "VOC2012/SegmentationClass/a.png": None,
        },
        {"b.v1.xml": voc_xml([CAT], "a.jpg"), "b.v1.jpg": None, "a.jpg": None},
        {"a.xml": voc_xml([("cat", 44, 40, 13, 9)], size=(0, 0)), "a.jpg": None},
        {
            "annotations/instances.json": COCO,
            "annotations/captions_x.json": COCO | {"annotations": [{}]},
            "pictures/a.jpg": None,
        },
        {"labels.json": "\ufeff" + json.dumps(COCO), "a.jpg": None, "notes.json": [1]},
        {
            "a.json": coco_with(area=float("nan"), attributes={"rotation": 90}),
            "a.jpg": None,
            "test.json": {"images": [], "categories": []},
        },
        {
            "a.txt": f"0 {ROW}",
            "classes.txt": "cat",
            "a.jpg": None,
            "compose.yml": "a: [",
            "runs/detect/predict/labels/a.txt": "5 1 1 1 1",
        },
        {"l.csv": "image_id,label_name,xmin,ymin,xmax,ymax\na,cat,12,8,44,40", "a.jpg": None},
        {"a.json": json.dumps(COCO).encode("utf-16"), "a.jpg": None, "broken.xml": "<"},
        {
            "a.json": coco_with(bbox=["12", "8", "32", "32"], image_id="5", iscrowd="0"),
            "a.jpg": None,
        },
        {"a.json": coco_with(bbox=[], segmentation=[[12, 8, 44, 9, 20, 40]]), "a.jpg": None},
        {"a.json": coco_with(bbox=[44, 40, -32, -32], category_id=9.0), "a.jpg": None},
        {
            "a.jpg": None,
            "_annotations.coco.json": COCO
            | {
                "categories": [
                    {"id": 0, "name": "pets", "supercategory": "none"},
                    {"id": 9, "name": "cat", "supercategory": "pets"},
                ]
            },
        },
        {"annotations.xml": cvat_xml(CVAT_BOX + '<tag label="day"/>'), "images/a.jpg": None},
        {"a.xml": cvat_xml('<polygon label="cat" points="12,8;44,20;30,40"/>'), "a.png": None},
        {
            "a.xml": cvat_xml('<ellipse label="cat" cx="28" cy="24" rx="16" ry="16"/>'),
            "a.png": None,
        },
        {"a.xml": "\n" + voc_xml([("cat", "13,0", 9, 44, 40)]), "a.jpg": None},
        {"labels.csv": CSV, "images/a.jpg": None, "prices.csv": "a,b\n1,2"},
        {
            "labels.tsv": "\ufeffCells\n\n"
            + CSV.replace(",", "\t").upper().replace("CAT", "cat").replace("A.JPG", "a.jpg"),
            "a.jpg": None,
        },
        {"labels.csv": "sep=;\n" + CSV.replace(",", ";").replace("12", "12,0"), "a.jpg": None},
        {
            "labels.csv": ",Y Max,x_max,y_min,X-Min,Label,Image Path\n"
            "0,40,44,8,12, cat ,C:\\me\\a.jpg",
            "a.jpg": None,
        },
        {"labels.csv": "/data/a.jpg,12,8,44,40,cat\n", "a.jpg": None},
        {
            "labels.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\n"
            "cat,12,8,32,32,a.jpg",
            "a.jpg": None,
        },
        {
            "labels/detections.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\n"
            "a,/m/1,0.125,0.458333,0.125,0.625\nz,/m/1,0,1,0,1",
            "metadata/classes.csv": "/m/1,cat\n/m/2,dog",
            "data/a.jpg": None,
        },
        {"a.txt": f"0 {ROW}", "classes.txt": "cat", "a.jpg": None, "README.txt": "1 image"},
        {
            "labels/a.txt": f"0.0,{ROW.replace(' ', ', ')},",
            "obj.names": "cat",
            "images/a.jpg": None,
        },
        {"a.txt": "0 " + ROW.replace(".", ",") + " 0,9", "_darknet.labels": "cat", "a.jpg": None},
        {
            "a.txt": "0 .125 .125 .458333 .125 .3 6.25e-1",
            "data.yaml": "names:\n  0: cat",
            "a.jpg": None,
        },
        {
            "a.txt": f"0 {ROW} .5 .5 2 0 0 0",
            "d.yml": "kpt_shape: [2, 3]\nnames: [cat]",
            "a.jpg": None,
        },
    ],
)
def test_layouts(tmp_path, files):
    data = tfdet.load_dataset(write(tmp_path, files))
    (sample,) = data
    assert (data.class_names, sample.labels.tolist()) == (["cat"], [0])
    np.testing.assert_allclose(sample.boxes, [BOX], atol=1e-3)
    assert bright_box(sample.image()) == BOX
    assert sample.path.stem == ("b.v1" if "b.v1.xml" in files else "a")


def test_classes_that_differ_only_in_case_are_pointed_out(tmp_path, capsys):
    tfdet.load_dataset(write(tmp_path, {"a.xml": voc_xml([CAT, ("Cat", *CAT[1:])]), "a.jpg": None}))
    assert "only in case: Cat, cat" in capsys.readouterr().err


def test_repairs_are_counted(tmp_path, capsys):
    write(tmp_path, {"a.xml": voc_xml([("cat", 51, 1, 101, 20)]), "a.jpg": None})
    assert tfdet.load_dataset(tmp_path)[0].boxes.tolist() == [[50, 0, 96, 20]]
    assert "clipped to their image (1)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no annotations"),
        ({"a.xml": voc_xml([CAT])[:90]}, r"a\.xml"),
        ({"b.xml": voc_xml([CAT], "b.jpg")}, r"b\.xml.*no image 'b\.jpg'"),
        ({"b.xml": voc_xml([CAT], "b.jpg"), "b.jpg": "text"}, r"b\.jpg: not a JPEG"),
        ({"a.xml": voc_xml([("cat", "x", 1, 2, 3)])}, "xmin> is 'x'"),
        ({"a.xml": voc_xml([("cat", "nan", 1, 2, 3)])}, "not a usable number"),
        ({"a.xml": voc_xml([("cat", 0.1, 0.2, 0.5, 0.6)])}, "fractions"),
        ({"a.xml": voc_xml([("cat", 200, 1, 300, 9)])}, "does not fit"),
        ({"a.xml": voc_xml([("cat", 20, 20, 150, 100)], size=(128, 192))}, "declared as 192x128"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'}, "Entities"),
        ({"train/b.xml": voc_xml([CAT], "b.jpg"), "val/b.jpg": None}, "no image 'b.jpg'"),
        ({"a.json": COCO | {"categories": [{"id": 9, "name": None}]}}, "no name"),
        (
            {"l.csv": CSV.replace("a.jpg", "one/b.jpg"), "one/c.jpg": None, "two/b.jpg": None},
            "no image",
        ),
        (
            {"Annotations/b.xml": voc_xml([CAT], "b.jpg"), "SegmentationClass/b.png": None},
            "no image",
        ),
        ({"l.csv": CSV, "val.csv": CSV.replace("ymax", "ymx")}, r"val\.csv, line 1: no column"),
        ({"l.csv": "filename,class,x,y,width,height\na.jpg,cat,1,1,2,2"}, "corner or the centre"),
        ({"a.xml": voc_xml([("cat", 1, 1, "1,234", 9)])}, "decimals or thousands"),
        ({"a.json": json.dumps(COCO)[:-9]}, r"a\.json: not valid JSON"),
        ({"a.json": coco_with(bbox=[1, 2, 3])}, "annotation 1: its bbox"),
        ({"a.json": coco_with(bbox=[12, 8, 400, 300])}, "does not fit"),
        ({"a.xml": voc_xml([("cat", 3, 3, 20, 20)], size=(32, 48))}, "enlarged"),
        ({"a.xml": voc_xml([("cat", 3, 3, 120, 20)], size=(0, 0))}, "does not fit"),
        ({"a.xml": cvat_xml(CVAT_BOX.replace("8.00", "y"))}, r"a\.xml, line 3: ytl is 'y'"),
        ({"l.csv": CSV + "a.jpg,96,64,,1,1,2,2"}, r"l\.csv, line 3: the class is missing"),
        ({"l.csv": CSV.replace("44", '"1,044"')}, "line 2: xmax is 1,044, which may"),
        ({"l.csv": CSV.replace("44", "44,5")}, "line 2: it has 9 cells"),
        ({"l.csv": CSV.replace("class", "kind")}, "no column is headed class"),
        ({"l.csv": CSV.replace("cat", "é").encode("cp1252")}, "UTF-8"),
        ({"a.txt": f"\n1 {ROW}", "classes.txt": "cat"}, r"a\.txt, line 2: there is no class 1"),
        ({"a.txt": "0 28 24 32 32", "classes.txt": "cat"}, "look like pixels"),
        ({"a.txt": "0 0.5 0.5 0.1", "classes.txt": "cat"}, "expected a class"),
        ({"b.txt": f"0 {ROW}", "classes.txt": "cat"}, r"b\.txt: found no image"),
        ({"labels/train/b.txt": f"0 {ROW}", "images/val/b.jpg": None}, "found no image"),
        ({"a.txt": f"0 {ROW}", "data.yaml": "nc: 2\nnames: [cat]"}, "declares 2 classes"),
        ({"a.txt": f"0 {ROW}", "data.yaml": "a: &a [b]\nnames: [*a]"}, "must be text"),
        ({"a.txt": f"0 {ROW}", "data.yaml": "names: [cat\nb: c"}, "line 2: not valid YAML"),
        ({"a.txt": f"0 {ROW}\n" * 100_001}, "more than 100,000 boxes"),
        ({"a.xml": "<annotation>", "b.xml": voc_xml([CAT], "b.jpg")}, r"(?s)a\.xml.*no image"),
        ({"a.json": COCO | {"categories": []}}, "category 9"),
        ({"a.json": COCO | {"images": COCO["images"] * 2}}, "two images"),
        ({"a.json": COCO, "b.json": COCO | {"annotations": []}}, "differently"),
        ({"a.xml": "<annotation>", "b.xml": "<annotation>"}, r"(?s)2 problems.*a\.xml.*b\.xml"),
    ],
)
def test_problems_name_the_file_and_the_cause(tmp_path, files, message):
    with pytest.raises(tfdet.DatasetError, match=message):
        tfdet.load_dataset(write(tmp_path, {"a.jpg": None} | files))


@settings(max_examples=150)
@pytest.mark.parametrize("kind", ONE_OF_EACH)
@given(st.data())
def test_a_mutated_file_gives_sound_boxes_or_a_dataset_error(tmp_path_factory, kind, data):
    name, text = data.draw(st.sampled_from(list(ONE_OF_EACH[kind].items())))
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(
        st.sampled_from(["", "-", "9e99", "null", "[]", '"', "<", "0", "é", "nan", "\n", "\0", ","])
    )
    mutated = text[:start] + patch + text[start + data.draw(st.integers(0, 4)) :]
    try:
        dataset = tfdet.load_dataset(
            write(
                tmp_path_factory.mktemp("mutant"),
                ONE_OF_EACH[kind] | {"a.jpg": None, name: mutated},
            )
        )
    except tfdet.DatasetError:
        return
    for x0, y0, x1, y1 in dataset[0].boxes:
        assert 0 <= x0 < x1 <= 96
        assert 0 <= y0 < y1 <= 64


def test_reading_needs_no_tensorflow(scenes):
    code = (
        "import sys, tfdet; data = tfdet.load_dataset(sys.argv[1]);"
        "print(len(data), 'tensorflow' in sys.modules)"
    )
    assert python("-c", code, scenes) == "456 False\n"


def test_a_cvat_video_and_a_turned_box(tmp_path):
    turned = CVAT_BOX.replace('ybr="40.00"', 'ybr="24" rotation="90" frame="7"')
    gone = CVAT_BOX.replace("<box", '<box frame="8" outside="1"')
    xml = f'<annotations><track label="cat">{turned}{gone}</track></annotations>'
    write(tmp_path, {"annotations.xml": xml, "images/frame_000007.PNG": None})
    assert objects(tmp_path) == {"frame_000007": [("cat", 20, 0, 36, 32)]}


def test_the_format_that_covers_the_images_is_read(tmp_path, capsys):
    files = {f"{name}.jpg": None for name in "abc"} | {f"{name}.txt": f"0 {ROW}" for name in "abc"}
    assert len(tfdet.load_dataset(write(tmp_path, files | {"a.xml": voc_xml([CAT])}))) == 3
    assert "not those in voc format" in capsys.readouterr().err


def test_samples_from_memory(tmp_path):
    image = painted((64, 96), BOX)
    save_turned(image, path := tmp_path / "a.jpg", 6)
    images = [np.array(image), image, path, path.read_bytes()]
    data = tfdet.make_dataset(
        images, [[BOX], [], [BOX, [0] * 4], [BOX]], [["dog"], [], [0, -1], [1]], ["cat", "dog"]
    )
    assert [sample.labels.tolist() for sample in data] == [[1], [], [0], [1]]
    assert [bright_box(sample.image()) for sample in data] == [BOX] * 4
    for boxes, labels, message in (
        (BOX, [0], "shape"),
        ([BOX], [2], "label 2"),
        ([[200, 0, 300, 9]], [0], "fit"),
    ):
        with pytest.raises(tfdet.DatasetError, match=f"image-0: .*{message}"):
            tfdet.make_dataset([image], [boxes], [labels], ["cat"])


def test_open_images_rows_of_absent_images_are_not_held(tmp_path, capsys):
    rows = [f"{at // 10:016x},/m/1,0.125,0.5,0.125,0.625\n" for at in range(10_000)]
    table = "".join(["ImageID,LabelName,XMin,XMax,YMin,YMax\n", *rows])
    write(tmp_path, {"boxes.csv": table, "classes.csv": "/m/1,cat"})
    with pytest.raises(tfdet.DatasetError, match=f"found no image '{0:016x}'"):
        tfdet.load_dataset(tmp_path)
    write(tmp_path, {f"{7:016x}.jpg": None})
    tracemalloc.start()
    found = objects(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == {f"{7:016x}": [("cat", 12, 8, 48, 40)] * 10}
    assert "labels of 999 absent images left out" in capsys.readouterr().err
    assert peak < len(table)
