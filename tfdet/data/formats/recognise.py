"""Detect a dataset's format by trying each reader."""

import os
from pathlib import Path

from tfdet.common.console import note
from tfdet.common.errors import DatasetError, check_choice
from tfdet.common.files import PathLike
from tfdet.data.formats import coco, csv, cvat, tfrecord, voc, yolo
from tfdet.data.formats.finding import IMAGE_FOLDERS, ImageFinder, stem_and_suffix
from tfdet.data.formats.folders import dataset_files, list_files
from tfdet.data.formats.records import Index

READERS = {
    "voc": voc.read,
    "coco": coco.read,
    "cvat": cvat.read,
    "yolo": yolo.read,
    "csv": csv.read,
    "tfrecord": tfrecord.read,
}


def read_any(written: str, images: PathLike | None, format: str | None) -> tuple[str, Index]:
    if format is not None:
        check_choice("format", format, READERS)
    if tfrecord.is_for_gfile(written):
        attempts = {"tfrecord": tfrecord.read_pattern(written)}
    else:
        root, files, finder = _survey(Path(written), images)
        attempts = {}
        for name in [format] if format else READERS:
            attempts[name] = READERS[name](root, files, finder)
            # A format that covers fewer images may be only a stray file, so try the others too.
            if len(attempts[name].records) > len(finder.images) / 2:
                break
    found = {name: index for name, index in attempts.items() if index.records or index.problems}
    if not found:
        raise DatasetError(
            f"{written}: found no annotations. tfdet reads Pascal VOC, COCO JSON, CVAT XML, YOLO "
            "text, CSV (with filename, class, xmin, ymin, xmax and ymax) and TFRecords."
        )
    best = max(found, key=lambda name: _coverage(found[name])) if len(found) > 1 else min(found)
    if found[best].records and (others := ", ".join(name for name in found if name != best)):
        note(f"Reading the {best} labels in {written}, and not those in {others} format.")
    return best, found[best]


def _coverage(index: Index) -> tuple[int, bool]:
    """Rank by how many images have a label file or an entry of their own."""
    images = {each.image for each in index.records if each.image and each.file != each.image}
    return len(images), bool(index.records)


def _survey(path: Path, images: PathLike | None) -> tuple[Path, list[Path], ImageFinder]:
    """Return the dataset's folder, the files that may hold labels, and a finder of its images."""
    for given in (path, images):
        if given is not None and not os.path.exists(given):
            raise DatasetError(f"{given}: no such file or folder.")
    root = path if path.is_dir() else path.parent
    below = dataset_files(root)
    files = [file for file in below if not stem_and_suffix(file.name)[1]]
    if images is not None:
        pictures = list_files(Path(images))
    elif len(files) < len(below):
        pictures = below
    elif (home := root.resolve()).name.lower() == "annotations":
        pictures = list_files(home.parent)
    else:
        beside = (each for each in home.parent.iterdir() if each.name.lower() in IMAGE_FOLDERS)
        pictures = [file for folder in beside for file in list_files(folder)]
    return root, files if path.is_dir() else [path], ImageFinder(pictures)
