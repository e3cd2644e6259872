"""Videos are read as a player shows them, and their annotated copies play alike."""

from fractions import Fraction

import av
import numpy as np
import pytest
import stub_model

import tfdet
from tfdet.imaging.video import read_frames

NOISE = np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), "uint8")
ORANGE = np.full((3, 96, 128, 3), (230, 90, 20), "uint8")


def write_clip(path, frames, codec="libx264", options=None, turn=(), **tags):
    with av.open(path, "w", options=options) as video:
        stream = video.add_stream(codec, 25, width=frames.shape[2], height=frames.shape[1])
        for tag, value in tags.items():
            setattr(stream.cctx, tag, value)
        if turn:
            stream.set_display_rotation(*turn)
        colours = {f"dst_{tag}": tags[tag] for tag in ("colorspace", "color_range") if tag in tags}
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels).reformat(format="yuv420p", **colours)
            frame.pts = number
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mpeg4"), ("a.mkv", "libx264"), ("a.webm", "libvpx"), ("a.wmv", "wmv2")],
)
def test_half_a_video_is_reported_after_its_frames(tmp_path, name, codec):
    whole = (path := write_clip(tmp_path / name, NOISE, codec)).read_bytes()
    for tail in (b"", bytes(100), b"a camera's own notes" * 5):
        path.write_bytes(whole + tail)
        assert len([*read_frames(path)]) == 30
    path.write_bytes(whole[: len(whole) // 2])
    frames = []
    with pytest.raises(tfdet.ImageError, match=f"{name}: not a whole video"):
        frames.extend(read_frames(path))
    assert 0 < len(frames) < 30


def test_an_mp4_that_ends_between_two_frames_is_reported(tmp_path):
    path = write_clip(tmp_path / "a.mp4", NOISE, options={"movflags": "faststart"})
    with av.open(path) as video:
        end = [packet.pos for packet in video.demux()][15]
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(tfdet.ImageError, match="cut short"):
        [*read_frames(path)]


def test_a_live_recording_is_whole_though_it_states_no_length(tmp_path):
    assert len([*read_frames(write_clip(tmp_path / "a.mkv", NOISE, options={"live": "1"}))]) == 30


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [(False, False), (True, False), (False, True)])
def test_a_display_matrix_turns_and_then_mirrors(tmp_path, degrees, mirror):
    stored, _ = next(read_frames(write_clip(tmp_path / "a.mp4", NOISE[:1])))
    shown, _ = next(read_frames(write_clip(tmp_path / "b.mp4", NOISE[:1], turn=(degrees, *mirror))))
    axes = [axis for axis, is_mirrored in zip((1, 0), mirror, strict=True) if is_mirrored]
    np.testing.assert_array_equal(shown, np.flip(np.rot90(stored, degrees // 90), axes))


@pytest.mark.parametrize(
    ("degrees", "aspect", "colours"),
    [(0, Fraction(4, 3), (1, 1, 1, 1)), (90, Fraction(3, 4), (9, 2, 9, 18))],
)
def test_the_copy_keeps_the_pixels_shape_and_colours(
    command, monkeypatch, tmp_path, degrees, aspect, colours
):
    monkeypatch.setitem(vars(tfdet), "load", stub_model.load)
    names = "colorspace", "color_range", "color_primaries", "color_trc"
    tags = dict(zip(names, colours, strict=True))
    clip = tmp_path / "a.mp4"
    write_clip(clip, ORANGE, turn=(degrees,), sample_aspect_ratio=Fraction(4, 3), **tags)
    assert command("detect", "model", clip, "--out", tmp_path / "out")[0] == 0
    with av.open(tmp_path / "out/a.mp4") as video:
        frame = next(video.decode(video=0))
        assert float(video.streams.video[0].sample_aspect_ratio) == float(aspect)
    assert {name: getattr(frame, name) for name in names} == tags
    np.testing.assert_allclose(frame.to_image().getpixel((90, 90)), ORANGE[0, 0, 0], atol=4)
