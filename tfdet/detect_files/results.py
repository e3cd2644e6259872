"""Stream a model's detections for each image and each video frame."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from tfdet.common.errors import ImageError
from tfdet.common.threads import in_threads
from tfdet.detect_files.sources import OnError, is_video
from tfdet.detection.detections import Detections
from tfdet.detection.detects import FAINT_SCORE, Detects
from tfdet.imaging.video import FrameInfo, read_frames


class Result(NamedTuple):
    """The detections in one image, or in the video frame at `moment`."""

    file: Path
    moment: FrameInfo | None
    found: Detections
    best: Detections
    """The highest-scoring box, if there is one, even if it is below the score threshold."""

    @property
    def stem(self) -> str:
        return f"{self.file.stem}_{self.moment.frame:06}" if self.moment else self.file.stem

    def to_dict(self) -> dict[str, Any]:
        when = self.moment and {"frame": self.moment.frame, "time": round(self.moment.seconds, 3)}
        return self.found.to_dict() | {"image": str(self.file)} | (when or {})


def results_in(
    files: Sequence[Path], model: Detects, score: float, on_error: OnError, **options: Any
) -> Iterator[Result]:
    """Yield a result for each image and frame, in order. `options` are keywords of `detect`."""
    find = model.finder(score, down_to=FAINT_SCORE, **options)

    def result(file: Path, image: Path | Image.Image, moment: FrameInfo | None = None) -> Result:
        found = find(image)
        return Result(file, moment, found.select(found.scores >= score), found.select(slice(1)))

    for are_videos, group in groupby(files, is_video):
        yield from (_of_videos if are_videos else _of_images)(list(group), result, on_error)


def _of_images(files: list[Path], result: Callable[..., Result], on_error: OnError) -> Any:
    def attempt(file: Path) -> Result | ImageError:
        try:
            return result(file, file)
        except ImageError as error:
            return error

    for outcome in in_threads(attempt, files):
        if isinstance(outcome, ImageError):
            on_error(outcome)
        else:
            yield outcome


def _of_videos(files: list[Path], result: Callable[..., Result], on_error: OnError) -> Any:
    def frames() -> Iterator[tuple[Path, Image.Image, FrameInfo]]:
        for file in files:
            try:
                yield from ((file, *frame) for frame in read_frames(file))
            except ImageError as error:
                on_error(error)

    return in_threads(lambda frame: result(*frame), frames())
