"""Write a copy of each image or video with its detections drawn on it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tfdet.common.errors import TfdetError
from tfdet.common.files import written_whole
from tfdet.common.threads import in_threads
from tfdet.detect_files.results import Result
from tfdet.detect_files.sources import is_video
from tfdet.imaging.video import read_comment, writing_video

MARK = "Drawn by tfdet"
"""A comment in the metadata of every output. A file without it is never overwritten."""


def places_for(files: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Return each source's output path. Subfolders are kept, so that equal names do not clash."""
    common = os.path.commonpath([os.path.abspath(file.parent) for file in files])
    places = {file: out / os.path.relpath(file, common) for file in files}
    originals = {file.resolve() for file in files}
    for file, place in places.items():
        if place.suffix.lower() not in (".jpg", ".jpeg", ".png", ".mp4"):
            places[file] = place.with_name(place.name + (".mp4" if is_video(file) else ".jpg"))
        if {place.resolve(), places[file].resolve()} & originals:
            raise TfdetError(
                f"Pictures in {out} would replace source images; choose another --out."
            )
    for place, count in Counter(places.values()).items():
        if count > 1:  # For example, clip.mov and clip.mov.mp4 would clash.
            raise TfdetError(f"Two sources would both be drawn as {place}; rename one of them.")
    if taken := [place for place in places.values() if place.exists() and not _is_drawing(place)]:
        raise TfdetError(
            f"{taken[0]} would be replaced, and tfdet did not draw it; choose another --out."
        )
    return places


def _is_drawing(file: Path) -> bool:
    if is_video(file):
        return read_comment(file) == MARK
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(file, formats=("JPEG", "PNG")) as image,
    ):
        return image.info.get("comment") in (MARK, MARK.encode())
    return False


def write_pictures(results: Iterable[Result], places: dict[Path, Path]) -> Iterator[Result]:
    (text := PngInfo()).add_text("comment", MARK)

    def save(result: Result) -> Result:
        with written_whole(places[result.file]) as draft:
            result.found.draw().save(draft, quality=90, comment=MARK, pnginfo=text)
        return result

    for video, group in groupby(results, lambda result: result.moment and result.file):
        if video is None:
            yield from in_threads(save, group)
            continue
        with writing_video(places[video], MARK) as writer:
            for result, picture in in_threads(lambda each: (each, each.found.draw()), group):
                writer.add(picture, result.moment)
                yield result
