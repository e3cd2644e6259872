"""`detect --out` replaces only what it would write again, and keeps what it has found."""

import json
import signal

import pytest
import stub_model
from dataset_files import write
from helpers import write_video
from PIL import Image

import tfdet
from tfdet.detect_files.results import results_in
from tfdet.imaging.video import read_frames


@pytest.fixture
def detect(command, monkeypatch, tmp_path):
    monkeypatch.setitem(vars(tfdet), "load", stub_model.load)
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"new/a.jpg": None, "new/b.png": None})
    write_video(tmp_path / "new/c.mp4", [Image.new("RGB", (64, 48))] * 4, [0, 40, 80, 120])
    return lambda *words: command("detect", "model", *words)


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("out", ["archive", "new/old"])
@pytest.mark.parametrize("name", ["a.jpg", "b.png", "c.mp4"])
def test_a_drawing_replaces_no_other_picture(detect, tmp_path, out, name):
    before = snapshot(write(tmp_path, {f"{out}/{name}": (tmp_path / "new" / name).read_bytes()}))
    code, _, errors = detect("new", "--out", out)
    assert snapshot(tmp_path) == before
    assert (code, errors.count("\n")) == (1, 1)
    assert f"{out}/{name} would be replaced" in errors


def test_a_drawing_replaces_no_other_of_the_same_command(detect, tmp_path):
    write(tmp_path, {"new/d.bmp": None, "new/d.bmp.jpg": None})
    assert "both be drawn as out/d.bmp.jpg" in detect("new", "--out", "out")[2]


@pytest.mark.parametrize(
    ("format", "name", "content"),
    [
        ("jsonl", "detections.jsonl", "my notes"),
        ("jsonl", "detections.jsonl", {"image": "new/a.jpg"}),
        ("coco", "results.json", {"accuracy": 0.9}),
        ("coco", "results.json", [{"image_id": "a", "category_id": 1, "bbox": [], "score": 1}]),
    ],
)
def test_results_replace_no_other_file(detect, tmp_path, format, name, content):
    before = snapshot(write(tmp_path, {f"out/{name}": content}))
    code, _, errors = detect("new", "--format", format, "--out", "out")
    assert (code, snapshot(tmp_path)) == (1, before)
    assert name in errors


@pytest.mark.parametrize("format", ["jsonl", "coco"])
def test_results_for_other_images_stay(detect, tmp_path, format):
    words = "--format", format, "--out", "out"
    detect("new/a.jpg", *words)
    before = snapshot(tmp_path)
    assert detect("new/b.png", *words)[0] == detect("new/a.jpg", "--score", 2, *words)[0] == 1
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("format", ["pictures", "jsonl", "coco"])
def test_a_command_can_be_repeated(detect, tmp_path, format):
    sizes = []
    for score in (1, 0.5, 1):
        assert detect("new", "--score", score, "--format", format, "--out", "new/out")[0] == 0
        sizes.append(sum(map(len, snapshot(tmp_path / "new/out").values())))
    assert sizes[0] == sizes[2] != sizes[1]


COUNTS = {
    "jsonl": lambda out: len([*map(json.loads, (out / "detections.jsonl").open())]),
    "coco": lambda out: len(json.loads((out / "results.json").read_text())),
    "voc": lambda out: len(tfdet.load_dataset(out)),
    "yolo": lambda out: len(tfdet.load_dataset(out)),
    "pictures": lambda out: len([*out.glob("*.??g"), *read_frames(out / "c.mp4")]),
}


@pytest.mark.parametrize("format", COUNTS)
def test_ctrl_c_keeps_the_results_so_far(detect, tmp_path, monkeypatch, format):
    def interrupted(*arguments, **options):
        for number, result in enumerate(results_in(*arguments, **options)):
            if number == 4:
                signal.raise_signal(signal.SIGINT)
            yield result

    monkeypatch.setattr("tfdet.detect_files.results.results_in", interrupted)
    code, _, errors = detect("new", "--format", format, "--out", "out")
    assert (code, COUNTS[format](tmp_path / "out")) == (130, 4)
    assert "Stopped early" in errors
    assert not [*tmp_path.rglob(".tfdet-*")]
