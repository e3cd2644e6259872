"""Expand files, folders and glob patterns into a list of images and videos."""

import glob
from collections.abc import Callable, Iterable
from pathlib import Path

from tfdet.common.errors import TfdetError
from tfdet.data.formats.folders import list_files
from tfdet.imaging.read import IMAGE_SUFFIXES

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"}

OnError = Callable[[TfdetError], None]


def is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def list_sources(sources: Iterable[Path], out: Path | None, on_error: OnError) -> list[Path]:
    """Return each file once. Folders and patterns skip an earlier run's output in `out`."""
    files: list[Path] = []
    out = out and out.resolve()
    for source in sources:
        if source.is_file():
            files.append(source)
            continue
        matches = [source] if source.exists() else _matching(source)
        inside = (file for match in matches for file in list_files(match) or [match])
        found = [file for file in inside if is_video(file) or file.suffix.lower() in IMAGE_SUFFIXES]
        if out is not None:
            found = [each for each in found if out not in each.resolve().parents] or found
        if not found:
            cause = "no images or videos there" if matches else "no such file or folder"
            on_error(TfdetError(f"{source}: {cause}."))
        files += found
    return list(dict.fromkeys(files))


def _matching(pattern: Path) -> list[Path]:
    return sorted(map(Path, glob.glob(str(pattern.expanduser()), recursive=True)))
