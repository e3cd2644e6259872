"""Read and write videos a frame at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from PIL import Image

from tfdet.errors import ImageError
from tfdet.files import written_whole

# Not all that FFmpeg knows: a playlist, whatever its name, would have it open other files.
CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegvideo,mpegts,asf"}
TICK = Fraction(1, 90_000)
QUICK = {"preset": "veryfast"}
USUAL_RATE = 25


class Moment(NamedTuple):
    frame: int
    seconds: float
    rate: Any
    frames: int
    """In the whole video, or 0 if it does not say."""


def read_frames(path: Path) -> Iterator[tuple[Image.Image, Moment]]:
    """Yield each upright frame."""
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=CONTAINERS) as video:
            if not video.streams.video:
                raise ImageError(f"{path}: it has no pictures.")
            stream = video.streams.video[0]
            rate = stream.guessed_rate or USUAL_RATE
            start = float((stream.start_time or 0) * (stream.time_base or 0))
            for number, frame in enumerate(video.decode(stream)):
                seconds = number / float(rate) if frame.time is None else frame.time - start
                image = frame.to_image().rotate(frame.rotation, expand=True)
                yield image, Moment(number, seconds, rate, stream.frames)
    except (av.FFmpegError, OSError) as error:
        raise ImageError(f"{path}: not a whole video ({error.strerror}).") from error


class VideoWriter:
    """Keeps each frame's time, as phones record at a rate that varies."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream: Any = None
        self._tick = -1

    def add(self, image: Image.Image, moment: Moment) -> None:
        if self._stream is None:
            width, height = (side + side % 2 for side in image.size)  # as players need
            shape = {"width": width, "height": height, "time_base": TICK}
            self._stream = self._container.add_stream("libx264", moment.rate, QUICK, **shape)
        self._tick = max(self._tick + 1, round(moment.seconds / TICK))
        frame = av.VideoFrame.from_image(image)
        frame.pts, frame.time_base = self._tick, TICK
        self._container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        self._container.mux(self._stream.encode())


@contextmanager
def writing_video(path: Path) -> Iterator[VideoWriter]:
    with written_whole(path) as draft, av.open(str(draft.resolve()), "w", "mp4") as container:
        yield (writer := VideoWriter(container))
        writer.flush()
