"""Find a dataset's files, the splits that their names stand for, and the image that one means."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tfdet.data.formats.records import UnreadableError
from tfdet.imaging.read import IMAGE_SUFFIXES

SPLIT_WORD = r"(train[\W_]?val|train(?:ing)?|val(?:id|idation)?|test(?:ing)?)"
SPLIT_NAME = re.compile(rf"(?<![a-z]){SPLIT_WORD}(?![a-z])")
ONLY_A_SPLIT = re.compile(rf"{SPLIT_WORD}[\W_\d]*")
IMAGE_FOLDERS = ("images", "jpegimages")
MASK_FOLDERS = (("SegmentationClass",), ("SegmentationObject",))
"""VOC's masks have the names of its photographs."""
PREDICTIONS = {("runs", task) for task in ("detect", "segment", "obb", "pose", "train", "val")}
"""Where the YOLO trainers leave their predictions, in the formats of labels."""


def list_files(root: Path) -> list[Path]:
    """Return the files at every depth, without the hidden ones that editors and macOS leave."""
    files: list[Path] = []
    seen = {root.resolve()}
    for name, children, names in os.walk(root, followlinks=True):
        # A link to a folder above would never end.
        seen.add(real := (folder := Path(name)).resolve())
        children[:] = sorted(
            child
            for child in children
            if not child.startswith((".", "__MACOSX")) and (real / child).resolve() not in seen
        )
        files += (folder / name for name in sorted(names) if not name.startswith((".", "~$")))
    return files


def dataset_files(root: Path) -> list[Path]:
    top = slice(len(root.parts), len(root.parts) + 2)
    return [file for file in list_files(root) if file.parts[top] not in PREDICTIONS]


def split_named_in(*names: str) -> set[str]:
    """Return the split of the first name that is one, or else of the first that mentions one."""
    for find in (ONLY_A_SPLIT.fullmatch, SPLIT_NAME.search):
        if splits := [
            canonical_split(match[1]) for match in map(find, map(str.lower, names)) if match
        ]:
            return {min(splits, key="trainval".__eq__)}  # a folder of that name may hold the two
    return set()


def split_of_file(file: Path, root: Path) -> set[str]:
    """For a file that holds many images' labels: by its name, or by its folders'."""
    own = re.fullmatch(r"instances_(?!default$|all$|rest$)(.+)", file.stem.lower())
    named = split_named_in(file.stem, *file.relative_to(root).parent.parts[::-1])
    return named or ({own[1]} if own else set())


def canonical_split(name: str) -> str:
    spellings = {"valid": "val", "validation": "val", "training": "train", "testing": "test"}
    name = re.sub(r"^train[\W_]val$", "trainval", name.lower())
    return spellings.get(name, name)


def mirrored(file: Path, old: tuple[str, ...], new: str) -> Path | None:
    """Return the path with its last folder of one of the `old` names renamed, if it has one."""
    parts = list(file.parts)
    if not (places := [i for i, part in enumerate(parts[:-1]) if part.lower() in old]):
        return None
    parts[places[-1]] = new
    return Path(*parts)


def as_written(path: str) -> PurePosixPath:
    """Read a path from any kind of machine."""
    return PurePosixPath(path.strip().replace("\\", "/"))


def stem_and_suffix(written: str) -> tuple[str, str]:
    """The suffix is empty unless it is an image's. In strings, as this runs for every file."""
    name = written.replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if dot + suffix.lower() in IMAGE_SUFFIXES else (name, "")


class ImageFinder:
    """Finds the image that an annotation file means, wherever among the files it lies."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._folder_ends: set[tuple[str, ...]] = {()}
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        for file in files:
            stem, suffix = stem_and_suffix(file.name)
            if not suffix or (folders := file.parts[-2::-1])[:1] in MASK_FOLDERS:
                continue
            if file not in (namesakes := self._by_stem[_plain(stem)]):
                namesakes.append(file)
            if folders not in self._folder_ends:
                self._folder_ends.update(folders[: end + 1] for end in range(len(folders)))

    @property
    def images(self) -> list[Path]:
        return [image for images in self._by_stem.values() for image in images]

    def find(self, written: str, near: Path) -> Path | None:
        """Return the image that best fits a path as written (perhaps on another machine)."""
        stem, suffix = stem_and_suffix(written)
        wanted = as_written(written).parts[-2::-1] if "/" in written or "\\" in written else ()
        # Where the written folder is here, an image of that name in another is not the one.
        here = wanted
        while here not in self._folder_ends:
            here = here[:-1]
        images = [
            image
            for image in self._by_stem.get(_plain(stem), [])
            if image.parts[-2::-1][: len(here)] == here
            and not _in_two_splits(image.parts[:-1], near.parts[:-1])
        ]
        if len(images) < 2:
            return images[0] if images else None

        def fit(image: Path) -> tuple[int, ...]:
            folders = image.parts[:-1]
            return (
                image.stem == stem,
                _shared(folders[::-1], wanted),
                _shared(folders, near.parts[:-1]),
                bool(split_named_in(*folders[::-1]) & split_named_in(*near.parts[::-1])),
                image.suffix == suffix,
                folders == near.parts[:-1] or image.parent.name.lower() in IMAGE_FOLDERS,
            )

        second, best = sorted(images, key=fit)[-2:]
        if fit(best) == fit(second):
            raise UnreadableError(
                f"{written!r} could be {second} or {best}; name the folder with --images"
            )
        return best


def _plain(stem: str) -> str:
    """Windows ignores case, macOS splits accents off, and web tools write spaces as %20."""
    return unicodedata.normalize("NFC", unquote(stem)).lower()


@functools.lru_cache(256)
def _in_two_splits(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    """Whether these are the folders of two splits, in which equal names are different images."""
    one, other = (split_named_in(*folders[_shared(a, b) :][:2]) for folders in (a, b))
    return bool(one and other and one != other and "trainval" not in one | other)


def _shared(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    """Return the length of the common start."""
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )
