"""Find the image that an annotation refers to."""

import functools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tfdet.data.formats.records import UnreadableError
from tfdet.data.formats.split_names import split_named_in
from tfdet.imaging.read import IMAGE_SUFFIXES

IMAGE_FOLDERS = ("images", "jpegimages")
MASK_FOLDERS = (("SegmentationClass",), ("SegmentationObject",))
"""These are skipped, because VOC's masks have the same names as its photographs."""

Folder = tuple[str, ...]


def mirrored(file: Path, old: tuple[str, ...], new: str) -> Path | None:
    """Rename the path's last folder that is in `old` to `new`, or return None if it has none."""
    parts = list(file.parts)
    if not (places := [i for i, part in enumerate(parts[:-1]) if part.lower() in old]):
        return None
    parts[places[-1]] = new
    return Path(*parts)


def as_written(path: str) -> PurePosixPath:
    """Parse a path that may have been written on Windows or on a POSIX system."""
    return PurePosixPath(path.strip().replace("\\", "/"))


def stem_and_suffix(written: str) -> tuple[str, str]:
    """Split a path's file name into its stem and its image suffix, which is "" for other files.

    It uses string operations, which are faster than `pathlib`, as it runs for every file.
    """
    name = written.replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if dot + suffix.lower() in IMAGE_SUFFIXES else (name, "")


class ImageFinder:
    """An index of image files, for finding the one that an annotation refers to."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[str, dict[Folder, list[Path]]] = defaultdict(dict)
        self._under: dict[Folder, set[Folder]] = defaultdict(set)
        self._ending: dict[Folder, set[Folder]] = defaultdict(set, {(): set()})
        """The image folders, keyed by each prefix (`_under`) and reversed suffix (`_ending`)."""
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        for file in files:
            stem, suffix = stem_and_suffix(file.name)
            if not suffix or (folder := file.parts[:-1])[-1:] in MASK_FOLDERS:
                continue
            if file not in (namesakes := self._by_stem[_plain(stem)].setdefault(folder, [])):
                namesakes.append(file)
            if folder not in self._ending[()]:
                for length in range(len(folder) + 1):
                    self._under[folder[:length]].add(folder)
                    self._ending[folder[::-1][:length]].add(folder)

    @property
    def images(self) -> list[Path]:
        return [each for homes in self._by_stem.values() for each in chain(*homes.values())]

    def find(self, written: str, near: Path) -> Path | None:
        """Return the image that best matches a path, or None if there is none.

        Args:
            written: The path as the annotation gives it, perhaps from another machine.
            near: The annotation file. Among images with the same name, the closest is preferred.
        """
        stem, suffix = stem_and_suffix(written)
        # If the folder in the written path exists here, ignore images in other folders.
        ending = as_written(written).parts[-2::-1] if "/" in written or "\\" in written else ()
        while ending not in self._ending:
            ending = ending[:-1]
        images = self._candidates(stem, ending, near.parts[:-1])
        if len(images) < 2:
            return images[0] if images else None

        def fit(image: Path) -> tuple[int, ...]:
            folders = image.parts[:-1]
            return (
                image.stem == stem,
                _shared(folders, near.parts[:-1]),
                bool(split_named_in(*folders[::-1]) & split_named_in(*near.parts[::-1])),
                image.suffix == suffix,
                folders == near.parts[:-1] or image.parent.name.lower() in IMAGE_FOLDERS,
            )

        second, best = sorted(sorted(images), key=fit)[-2:]
        if fit(best) == fit(second):
            raise UnreadableError(
                f"{written!r} could be {second} or {best}; name the folder with --images"
            )
        return best

    def _candidates(self, stem: str, ending: Folder, near: Folder) -> list[Path]:
        """Return the images with this stem, searching outwards from the folder `near`.

        The search stops early, because the frames of a thousand videos may share their names.
        """
        homes, allowed = self._by_stem.get(_plain(stem), {}), self._ending[ending]

        def among(folders: Iterable[Folder]) -> list[Path]:
            possible = (each for each in folders if each in homes and each in allowed)
            return [x for each in possible if not _in_two_splits(each, near) for x in homes[each]]

        if len(homes) < 2:
            return among(homes)
        fewest = min(homes.keys(), allowed, key=len)
        for length in range(len(near), 0, -1):
            if len(close := self._under.get(near[:length], ())) >= len(fewest):
                break
            images = among(close)
            if any(image.stem == stem for image in images):
                return images
        return among(fewest)


def _plain(stem: str) -> str:
    """Normalise a stem: Windows ignores case, macOS decomposes accents and web tools write %20."""
    return unicodedata.normalize("NFC", unquote(stem)).lower()


@functools.lru_cache(256)
def _in_two_splits(a: Folder, b: Folder) -> bool:
    """Return whether the folders belong to different splits, which may reuse file names."""
    one, other = (split_named_in(*folders[_shared(a, b) :][:2]) for folders in (a, b))
    return bool(one and other and one != other and "trainval" not in one | other)


def _shared(a: Folder, b: Folder) -> int:
    """Return the length of the common prefix."""
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )
