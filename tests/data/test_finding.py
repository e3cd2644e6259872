from pathlib import Path

import pytest

from tfdet.data.formats.finding import ImageFinder
from tfdet.data.formats.records import UnreadableError

FRAMES = [Path(f"/set/clip{clip}/images/{frame}.jpg") for clip in range(9) for frame in range(3)]


def test_frames_of_one_name_are_told_apart_by_the_path_or_by_the_nearest_labels():
    finder = ImageFinder(FRAMES)
    for frame in FRAMES:
        clip = frame.parents[1]
        assert finder.find(f"D:/{clip.name}/images/{frame.name}", Path("/set/all.json")) == frame
        assert finder.find(f"images/{frame.name}", clip / "labels/all.json") == frame
        assert finder.find(frame.name, frame.with_suffix(".xml")) == frame
    with pytest.raises(UnreadableError, match="could be"):
        finder.find("images/0.jpg", Path("/set/all.json"))


def test_the_exact_name_far_off_beats_another_case_nearby():
    finder = ImageFinder(map(Path, ["/set/a/X.jpg", "/set/b/x.jpg", "/set/c/X.jpg"]))
    assert finder.find("x.jpg", Path("/set/a/all.json")) == Path("/set/b/x.jpg")
