"""Write each image or video again, with its detections drawn."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from tfdet.detecting.results import Result
from tfdet.detecting.sources import is_video
from tfdet.detecting.video import writing_video
from tfdet.errors import TfdetError
from tfdet.threads import in_threads


def places_for(files: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Return where each file's picture goes, within the folders that tell equal names apart."""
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
    return places


def write_pictures(results: Iterable[Result], places: dict[Path, Path]) -> Iterator[Result]:
    def save(result: Result) -> Result:
        places[result.file].parent.mkdir(parents=True, exist_ok=True)
        result.found.draw().save(places[result.file], quality=90)
        return result

    for video, group in groupby(results, lambda result: result.moment and result.file):
        if video is None:
            yield from in_threads(save, group)
            continue
        with writing_video(places[video]) as writer:
            for result, picture in in_threads(lambda each: (each, each.found.draw()), group):
                writer.add(picture, result.moment)
                yield result
