import json

import cv2
import numpy as np
import pytest
from helpers import write_video
from PIL import Image

import tfdet
from tfdet.detect_files.results import results_in
from tfdet.imaging.video import read_frames

TIMES = [0, 40, 80, 200, 240, 400]


@pytest.fixture
def clip(photos, tmp_path):
    """As a phone records: on its side, and at a rate that varies."""
    turned = [Image.open(photo).rotate(-90, expand=True) for photo in photos[:6]]
    return write_video(tmp_path / "clip.mov", turned, TIMES, rotation=90)


def test_frames_are_upright_as_opencv_shows_them(clip, photos):
    first, _ = next(read_frames(clip))
    for expected in (cv2.VideoCapture(clip).read()[1][..., ::-1], Image.open(photos[0])):
        assert np.abs(np.asarray(first, int) - expected).mean() < 8


def test_a_video_comes_out_annotated_and_on_time(command, run, trained, clip, photos, tmp_path):
    code, output, _ = command("detect", run, clip, "--json", "--out", tmp_path / "out")
    lines = list(map(json.loads, output.splitlines()))
    assert code == 0
    assert [(line["frame"], round(1000 * line["time"])) for line in lines] == [*enumerate(TIMES)]
    drawn = list(read_frames(tmp_path / "out/clip.mov.mp4"))
    assert [round(1000 * moment.seconds) for _, moment in drawn] == TIMES
    found = trained.detect(source := [image for image, _ in read_frames(clip)][3])
    assert len(lines[3]["detections"]) == len(found) > 0
    to_drawn, to_plain = (np.abs(np.asarray(drawn[3][0], int) - x) for x in (found.draw(), source))
    assert to_drawn.mean() < to_plain.mean()


def test_frames_can_be_labelled(command, run, clip, tmp_path):
    command("detect", run, clip, "--format", "yolo", "--out", tmp_path / "out")
    names = [sample.path.name for sample in tfdet.load_dataset(tmp_path / "out")]
    assert names == [f"clip_{frame:06}.jpg" for frame in range(6)]


def test_only_a_few_frames_are_read_ahead(trained, monkeypatch, tmp_path):
    frames = iter([(Image.new("RGB", (64, 48)), None)] * 1000)
    monkeypatch.setattr("tfdet.detect_files.results.read_frames", lambda _: frames)
    next(results_in([tmp_path / "long.mp4"], trained, 0.25, print))
    assert len(list(frames)) > 980


def test_a_playlist_is_not_followed(clip, tmp_path):
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {clip.name}\n")
    with pytest.raises(tfdet.ImageError, match=r"list\.mp4"):
        next(read_frames(tmp_path / "list.mp4"))
