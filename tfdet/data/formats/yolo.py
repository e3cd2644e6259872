"""Read YOLO labels: a text file for each image, with a class, centre and size on each row."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfdet.common.class_names import read_names
from tfdet.common.files import entries
from tfdet.data.formats.finding import IMAGE_FOLDERS, ImageFinder, as_written, mirrored
from tfdet.data.formats.folders import dataset_files, list_files
from tfdet.data.formats.lists import apply_list, is_named_for_a_split
from tfdet.data.formats.records import (
    Finding,
    Index,
    Record,
    UnreadableError,
)
from tfdet.data.formats.split_names import canonical_split, split_named_in
from tfdet.data.formats.yolo_config import Config, read_config
from tfdet.data.formats.yolo_rows import read_row

NAME_FILES = ("classes.txt", "labels.txt", "predefined_classes.txt", "_darknet.labels")
TOOLS_NAME_FILES = ("classes.txt", "_darknet.labels")
"""The class lists that labelling tools write beside the label files."""
USUAL_CONFIGS = ("data.yaml", "dataset.yaml", "obj.data")
LOOKS_LIKE_A_ROW = re.compile(rb"\W*\d[\d.]*([\s,;]+[-+\d.e]+){4}")


class Place(NamedTuple):
    """A folder of images, or a file that lists images, and the split that it belongs to."""

    split: str
    path: Path


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    index = Index()
    configs = _configs(files, index)
    # a config or a class list stands for its whole folder
    if len(files) == 1 and (configs or _lists_names(files[0])):
        files = dataset_files(root)
    places = [place for config in configs for place in _places(config, index)]
    reached = {place: list(_reached_from(place.path)) for place in places}
    outside = [file for each in reached.values() for file in each if not _is_within(file, root)]
    finder.add(outside)

    tables = _class_tables(root, files, configs, index)
    lists = [
        file for file in files if is_named_for_a_split(file) and not finder.find(file.stem, file)
    ]
    others = {*lists, *filter(_lists_names, files), *(place.path for place in places)}
    keypoints = any(config.has_keypoints for config in configs)
    for file in dict.fromkeys([*files, *outside]):
        if file.suffix.lower() == ".txt" and file not in others:
            names = next((tables[folder] for folder in file.parents if folder in tables), None)
            with index.about(file):
                _add_record(
                    file, names or next(iter(tables.values()), None), keypoints, finder, index
                )
    if not index.records:
        if configs and not index.problems:
            index.problems.append(Finding(configs[0].file, "found no label files for its images"))
        return index

    _add_backgrounds(reached, finder, index)
    if places:
        _assign_splits(places, index)
        _keep_only_splits(index)
    else:
        _assign_splits([Place(canonical_split(file.stem), file) for file in lists], index)
        listed = {split for record in index.records for split in record.splits}
        for record in index.records:
            folders = Path(os.path.relpath(record.file, root)).parent.parts
            record.splits = record.splits or split_named_in(*folders) - listed
    if tables:
        return index.add_classes([table[key] for table in tables.values() for key in sorted(table)])
    highest = max(map(int, index.add_classes().class_names), default=-1)
    index.repairs.append(Finding(root, "classes numbered, as there is no data.yaml or classes.txt"))
    return index.add_classes([str(label) for label in range(highest + 1)])


def _configs(files: Iterable[Path], index: Index) -> list[Config]:
    """Return one dataset config for each folder that has any."""
    found: dict[Path, list[Config]] = defaultdict(list)
    for file in files:
        with index.about(file):
            if config := read_config(file):
                found[file.parent].append(config)
    chosen = []
    for configs in found.values():
        first, *rest = [each for each in configs if each.file.name in USUAL_CONFIGS] or configs
        if other := next((each for each in rest if each.names != first.names), None):
            index.problems.append(
                Finding(other.file, f"{first.file} has other classes; pass one of the two files")
            )
        chosen.append(first)
    return chosen


def _lists_names(file: Path) -> bool:
    return file.name.lower() in NAME_FILES or file.suffix.lower() == ".names"


def _class_tables(
    root: Path, files: list[Path], configs: list[Config], index: Index
) -> dict[Path, dict[int, str]]:
    """Return the class names for each folder.

    LabelImg leaves a class list in each folder of labels, and their orders can differ.
    """
    tables = {config.file.parent: config.names for config in configs}
    ruled = {config.file.parent: config for config in configs}
    for file in filter(_lists_names, files):
        config = next((ruled[folder] for folder in file.parents if folder in ruled), None)
        with index.about(file):
            if config is None:
                tables.setdefault(file.parent, dict(enumerate(read_names(file))))
            elif file.name.lower() in TOOLS_NAME_FILES:
                tables[file.parent] = _with_added_classes(config, file)
    above = root.resolve().parent  # this folder may be one split of a dataset
    if not tables and (
        usual := [
            above / name for name in (*USUAL_CONFIGS, *NAME_FILES) if (above / name).is_file()
        ]
    ):
        return _class_tables(above, usual, _configs(usual, index), index)
    return tables


def _with_added_classes(config: Config, file: Path) -> dict[int, str]:
    """Return the config's classes, and any that the class list `file` adds.

    When a user adds a class, LabelImg updates its own list but not the config.
    """
    listed = dict(enumerate(read_names(file)))
    for label, name in listed.items():
        if name != config.names.get(label) and name in config.names.values():
            raise UnreadableError(
                f"{name!r} is class {label} here but not in {config.file}; correct or remove the "
                "one that does not match the label files"
            )
    return listed | config.names


def _places(config: Config, index: Index) -> Iterator[Place]:
    for split, paths in config.splits.items():
        for path in paths:
            if place := config.locate(path):
                yield Place(split, Path(os.path.normpath(place)))
            else:
                index.break_split(split, Finding(config.file, f"found no {path}"))


def _reached_from(place: Path) -> Iterator[Path]:
    """Yield the files of a folder or a list, and their label files."""
    if place.is_dir():
        files = list_files(place)
    else:
        lines = map(as_written, place.read_text("utf-8-sig", "replace").splitlines())
        # Darknet's paths are relative to the folder where it ran, often the list's parent.
        tries = ([home / line for home in (place.parent, place.parent / "..")] for line in lines)
        found = (next(filter(os.path.isfile, each), None) for each in tries)
        files = [Path(os.path.normpath(file)) for file in found if file]
    for file in files:
        beside = file.with_suffix(".txt")
        labels = filter(None, (beside, mirrored(beside, IMAGE_FOLDERS, "labels")))
        yield from (file, *filter(os.path.isfile, labels))


def _is_within(file: str | Path, folder: Path) -> bool:
    return os.path.abspath(file).startswith(os.path.join(os.path.abspath(folder), ""))


def _add_record(
    file: Path, names: dict[int, str] | None, keypoints: bool, finder: ImageFinder, index: Index
) -> None:
    own = mirrored(file, ("labels",), "images") or Path(file.name)
    # Try a suffix first, so that the whole of a name such as "a.jpg.rf.1f" counts as the stem.
    image = finder.find(str(own.with_suffix(".jpg")), file) or finder.find(
        str(own.with_suffix("")), file
    )
    if image is None:
        with file.open("rb") as start:
            if not LOOKS_LIKE_A_ROW.match(start.read(200)):
                return  # not a label file, but a README for example
    record = Record(file, image, image.name if image else file.stem, is_normalized=True)
    index.records.append(record)
    for line, row in entries(file):
        if not row.startswith("#"):
            with index.about(file, line):
                record.annotations.append(read_row(row, line, names, keypoints))


def _add_backgrounds(reached: dict[Place, list[Path]], finder: ImageFinder, index: Index) -> None:
    """Add unlabelled images that are stored with labelled ones as backgrounds, as YOLO does."""
    labelled = {record.image for record in index.records if record.image}
    folders = {image.parent for image in labelled}
    stems = {image.with_suffix("") for image in labelled}
    in_use = {place.split for place, files in reached.items() if not labelled.isdisjoint(files)}
    listed = {file for place, files in reached.items() if place.split in in_use for file in files}
    for image in finder.images:
        if (image.parent in folders or image in listed) and image.with_suffix("") not in stems:
            index.records.append(Record(image, image, image.name))
            index.repairs.append(Finding(image, "images with no label file taken as background"))


def _assign_splits(places: list[Place], index: Index) -> None:
    for split, path in places:
        if not path.is_dir():
            apply_list(path, split, index.records, index)
            continue
        labels = (mirrored(path / "_", IMAGE_FOLDERS, "labels") or path / "_").parent
        for record in index.records:
            if _is_within(record.image or record.file, path) or _is_within(record.file, labels):
                record.splits.add(split)
    used = {split for record in index.records for split in record.splits}
    for split, path in places:
        if split not in used and path.is_dir():
            index.break_split(split, Finding(path, "found no label files for its images"))


def _keep_only_splits(index: Index) -> None:
    """Drop the records that are in none of the config's splits, as they may use other classes."""
    if not (kept := [record for record in index.records if record.splits]):
        return
    others = {record.file for record in index.records if not record.splits}
    index.records = kept
    index.problems = [problem for problem in index.problems if problem.file not in others]
    index.repairs = [repair for repair in index.repairs if repair.file not in others]
    index.repairs += (
        Finding(file, "files in none of the splits left out") for file in sorted(map(str, others))
    )
