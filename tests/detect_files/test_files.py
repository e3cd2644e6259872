import json
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tfdet
from tfdet.common.class_names import COCO_CLASSES
from tfdet.detect_files.labels import CocoIds


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    return tfdet.export_tflite(trained, tmp_path_factory.mktemp("quick") / "m.tflite")


@pytest.fixture
def folder(photos, tmp_path):
    for name, photo in zip("ab", photos, strict=False):
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(photo, tmp_path / "in" / name / "x.jpg")
    return tmp_path / "in"


def test_it_goes_on_past_bad_files_and_keeps_equal_names_apart(command, model, folder, tmp_path):
    for name in ("bad.jpg", "bad.mp4"):
        (folder / "a" / name).write_text("text")
    sources = folder, tmp_path / "absent.jpg"
    code, output, errors = command("detect", model, *sources, "--json", "--out", tmp_path / "out")
    assert code == 1
    assert all(name in errors for name in ("bad.jpg", "bad.mp4", "absent.jpg"))
    first, _ = map(json.loads, output.splitlines())
    assert (first["image"], first["width"], first["height"]) == (str(folder / "a/x.jpg"), 160, 120)
    assert set(first["detections"][0]) == {"box", "score", "label", "name"}
    assert [Image.open(tmp_path / "out" / name / "x.jpg").size for name in "ab"] == [(160, 120)] * 2


def test_patterns_and_an_output_folder_among_the_sources(command, model, folder):
    for source in (folder, folder, folder / "**/*.jpg", folder / "[ab]"):
        code, output, _ = command("detect", model, source, "--out", folder / "drawn")
        assert (code, len(output.splitlines())) == (0, 2)


def test_with_nothing_found_it_gives_the_best_score(command, model, photos):
    best = tfdet.load(model).detect(photos[0])
    _, output, _ = command("detect", model, photos[0], "--score", 1)
    assert output.endswith(f"the best score was {best.scores[0]:.3f}, for {best.names[0]}\n")


def test_an_export_that_drops_faint_boxes_claims_no_more_than_it_knows(
    command, trained, photos, tmp_path
):
    file = tfdet.export_tflite(trained, tmp_path / "m.tflite", score=0.9999)
    assert command("detect", file, photos[0])[1].endswith("the best score was under 0.9999\n")


def test_the_class_filter_comes_before_the_limit(trained, photos):
    every = trained.detect(photos[0], 0.001)
    other = next(name for name in every.names if name != every.names[0])
    found = trained.detect(photos[0], 0.001, max_detections=1, classes=[other])
    assert found.scores.tolist() == every.scores[every.names == other][:1].tolist()


@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_labels_read_back_as_what_was_found(command, model, folder, tmp_path, format):
    assert command("detect", model, folder, "--format", format, "--out", tmp_path / "out")[0] == 0
    data = tfdet.load_dataset(tmp_path / "out")
    assert len(data) == 2
    for sample in data:
        found = tfdet.load(model).detect(sample.path)
        expected = found.boxes.round() if format == "voc" else found.boxes
        np.testing.assert_allclose(sample.boxes, expected, atol=0.01)
        assert [data.class_names[label] for label in sample.labels] == found.names.tolist() != []
    if format == "voc":
        assert ET.parse(tmp_path / "out/Annotations/x.xml").findtext("size/width") == "160"


def test_json_lines_are_what_json_prints(command, model, folder, tmp_path):
    _, output, _ = command(
        "detect", model, folder, "--json", "--format", "jsonl", "--out", tmp_path
    )
    assert (tmp_path / "detections.jsonl").read_text() == output != ""


def test_pycocotools_scores_the_results_as_eval_does(command, model, scenes, tmp_path):
    copy = tfdet.convert(scenes / "val", "coco", tmp_path / "val")
    (truth,) = copy.glob("annotations/*.json")
    words = "--score", 0.001, "--format", "coco", "--coco-ids", truth, "--out", tmp_path
    assert command("detect", model, copy, *words)[0] == 0
    labels = COCO(truth)
    evaluation = COCOeval(labels, labels.loadRes(str(tmp_path / "results.json")), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(tfdet.evaluate(model, scenes)["AP"], abs=1e-6)


def test_coco_s_own_ids_need_no_file(tmp_path):
    ids = CocoIds([image := tmp_path / "000000000139.jpg"], COCO_CLASSES, None)
    assert (ids.images[image], ids.categories[11], ids.categories[-1]) == (139, 13, 90)
    with pytest.raises(tfdet.TfdetError, match="share one"):
        CocoIds([tmp_path / "a/x.jpg", tmp_path / "b/x.jpg"], ["cat"], None)
