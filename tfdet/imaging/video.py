"""Read and write videos a frame at a time."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from PIL import Image

from tfdet.common.errors import ImageError
from tfdet.common.files import written_whole
from tfdet.imaging.containers import is_cut_short

# Allow only these containers. A playlist, whatever its name, would make FFmpeg open other files.
CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegvideo,mpegts,asf"}
TICK = Fraction(1, 90_000)
QUICK = {"preset": "veryfast"}
USUAL_RATE = 25
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
YUV_MATRICES = {1, 4, 5, 6, 7, 9}
"""FFmpeg's ids for the colour spaces that it can convert to."""
UNSPECIFIED = 2


class DisplayTags(NamedTuple):
    """The pixel aspect ratio and colour tags that a player needs to show a frame correctly."""

    pixel_aspect: Fraction
    """A pixel's width divided by its height, in the upright frame."""
    colours: dict[str, int]


class FrameInfo(NamedTuple):
    """A frame's position in its video, and the properties needed to write it out again."""

    frame: int
    seconds: float
    rate: Any
    frames: int
    """The number of frames in the whole video, or 0 if the file does not say."""
    look: DisplayTags


def read_frames(path: Path) -> Iterator[tuple[Image.Image, FrameInfo]]:
    """Yield each upright frame. A truncated file raises `ImageError` after its last frame."""
    try:
        with _opened(path) as (file, video):
            if not video.streams.video:
                raise ImageError(f"{path}: it has no video stream.")
            stream = video.streams.video[0]
            rate = stream.guessed_rate or USUAL_RATE
            start = float((stream.start_time or 0) * (stream.time_base or 0))
            for number, frame in enumerate(video.decode(stream)):
                seconds = number / float(rate) if frame.time is None else frame.time - start
                look = _look(frame, stream)
                yield _upright(frame), FrameInfo(number, seconds, rate, stream.frames, look)
            if is_cut_short(file, video.format.name):
                raise ImageError(f"{path}: not a whole video (the file is cut short).")
    except (av.FFmpegError, OSError) as error:
        raise ImageError(f"{path}: not a whole video ({error.strerror}).") from error


def read_comment(path: Path) -> str | None:
    """Return the video's comment tag, or None if it has none or the file is not a video."""
    with suppress(av.FFmpegError, OSError), _opened(path) as (_, video):
        return video.metadata.get("comment")
    return None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, Any]]:
    with path.open("rb") as file, av.open(file, "r", container_options=CONTAINERS) as video:
        yield file, video


def _upright(frame: av.VideoFrame) -> Image.Image:
    image = frame.to_image()
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = struct.unpack_from("5i", matrix)
        if a * d < b * c:  # The matrix mirrors the frame. `rotation` applies after this flip.
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return image.rotate(frame.rotation, expand=True)


def _look(frame: av.VideoFrame, stream: Any) -> DisplayTags:
    stored = stream.sample_aspect_ratio
    aspect = Fraction(stored.numerator, stored.denominator) if stored else Fraction(1)
    colours = {tag: int(getattr(frame, tag)) for tag in COLOUR_TAGS}
    if colours["colorspace"] not in YUV_MATRICES:
        colours["colorspace"] = UNSPECIFIED
    return DisplayTags(1 / aspect if frame.rotation % 180 == 90 else aspect, colours)


class VideoWriter:
    """Writes H.264 frames with their original timestamps, as phones use a variable frame rate."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream: Any = None
        self._tick = -1

    def add(self, image: Image.Image, moment: FrameInfo) -> None:
        if self._stream is None:
            width, height = (side + side % 2 for side in image.size)  # players need even sides
            shape = {"width": width, "height": height, "time_base": TICK}
            self._stream = self._container.add_stream("libx264", moment.rate, QUICK, **shape)
            tags = moment.look.colours | {"sample_aspect_ratio": moment.look.pixel_aspect}
            for tag, value in tags.items():
                setattr(self._stream.cctx, tag, value)
        self._tick = max(self._tick + 1, round(moment.seconds / TICK))
        codec = self._stream.cctx
        frame = av.VideoFrame.from_image(image).reformat(
            codec.width,
            codec.height,
            codec.pix_fmt,
            dst_colorspace=codec.colorspace,
            dst_color_range=codec.color_range,
        )
        frame.pts, frame.time_base = self._tick, TICK
        self._container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        self._container.mux(self._stream.encode())


@contextmanager
def writing_video(path: Path, comment: str) -> Iterator[VideoWriter]:
    # Write through a Python file object, so that a failed write raises a plain `OSError`.
    with written_whole(path) as draft, draft.open("wb") as file, av.open(file, "w", "mp4") as video:
        video.metadata["comment"] = comment
        yield (writer := VideoWriter(video))
        writer.flush()
