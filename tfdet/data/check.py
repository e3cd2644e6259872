"""`check`: report a dataset's problems and statistics."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.common.files import PathLike, check_suffix, written_whole
from tfdet.data.formats.records import Finding
from tfdet.data.load import DatasetFiles, check_outside
from tfdet.data.sample import Sample
from tfdet.data.sheet import draw_sheet
from tfdet.data.thumbnails import read_thumbnails
from tfdet.imaging.boxes import areas
from tfdet.imaging.read import encoded

SIZE_RANGES = {"small": 32**2, "medium": 96**2, "large": np.inf}
"""COCO's object size ranges, each with the upper limit of its area in square pixels."""


def check(
    data: PathLike,
    images: PathLike | None = None,
    format: str | None = None,
    sheet: PathLike | None = None,
) -> dict[str, Any]:
    """Check every annotation and image of a dataset, and count what it contains.

    Faulty annotations and damaged images are listed in the result rather than raised.

    Args:
        data: The dataset's folder, or one annotation file.
        images: The image folder, if the images are not stored with the annotations.
        format: "voc", "coco", "cvat", "yolo", "csv" or "tfrecord". By default it is detected.
        sheet: A .jpg or .png file to write, outside the dataset's folder. It shows up to eight
            images with their boxes, and below them the same images augmented.

    Returns:
        The report that `tfdet check --json` prints, as a dict with these keys:

        - `ok`: whether the dataset has no problems, apart from those that loading repairs.
        - `format` and `classes`: the format that was read, and the class names.
        - `splits`: for each split, the counts of images, boxes, backgrounds and boxes per class.
        - `box_sizes`: the counts of small, medium and large boxes, and their widths and heights.
        - `duplicates`: groups of identical image files that occur in more than one split.
        - `problems`: the `file`, `line` and `problem` of each, and whether it is `repaired`.

    Raises:
        DatasetError: If the path does not exist or has no annotations.
        TfdetError: If `format` is unknown, or `sheet` is not a valid output path.

    Example:
        ```python
        report = tfdet.check("BCCD")
        print(report["ok"], report["splits"]["train"]["per_class"])
        ```
    """
    if sheet is not None:
        check_suffix(sheet, ".jpg", ".jpeg", ".png")
        check_outside(sheet, data)
    files = DatasetFiles(data, images, format)
    by_record, findings = files.examine_all()
    samples, names = list(by_record.values()), files.index.class_names
    _, damaged = read_thumbnails(samples)
    problems = [*findings.problems, *damaged.values()]
    sound = [sample for sample in samples if sample not in damaged]
    if sheet is not None and sound:
        with written_whole(Path(sheet)) as draft:
            draw_sheet(sound, names).save(draft)

    splits, unsplit = files.by_split(by_record), files.unsplit
    if unsplit or not splits:
        splits["no split" if splits else "all"] = [each for each in samples if each.path in unsplit]
    return {
        "ok": not problems,
        "format": files.format,
        "classes": names,
        "splits": {name: _counts(members, names) for name, members in splits.items()},
        "box_sizes": _box_sizes(samples),
        "duplicates": _duplicates(splits),
        "problems": [_entry(each, False) for each in problems]
        + [_entry(each, True) for each in findings.repairs],
    }


def _entry(finding: Finding, repaired: bool) -> dict[str, Any]:
    file, problem, line = finding
    return {"file": str(file), "line": line or None, "problem": problem, "repaired": repaired}


def _counts(samples: Sequence[Sample], names: Sequence[str]) -> dict[str, Any]:
    labels = Counter(label for sample in samples for label in sample.labels.tolist())
    return {
        "images": len(samples),
        "boxes": labels.total(),
        "backgrounds": sum(not len(sample.labels) for sample in samples),
        "per_class": {name: labels[label] for label, name in enumerate(names)},
    }


def _box_sizes(samples: Sequence[Sample]) -> dict[str, Any]:
    boxes = np.concatenate([np.zeros((0, 4)), *(sample.boxes for sample in samples)])
    sides = boxes[:, 2:] - boxes[:, :2]
    ranges = np.searchsorted(list(SIZE_RANGES.values()), areas(boxes), "right")
    spread = np.percentile(sides, [0, 50, 100], axis=0).T.round(1).tolist() if len(sides) else []
    return {name: int((ranges == at).sum()) for at, name in enumerate(SIZE_RANGES)} | {
        side: dict(zip(("least", "median", "most"), values, strict=True))
        for side, values in zip(("width", "height"), spread, strict=False)
    }


def _duplicates(splits: dict[str, list[Sample]]) -> list[dict[str, list[str]]]:
    """Return each group of identical files that occurs in splits which should not overlap."""
    if len(splits) < 2:
        return []
    homes = defaultdict(set)
    for split, samples in splits.items():
        for sample in samples:
            homes[sample].add(split)
    lengths = {
        sample: getattr(sample.embedded, "length", None) or sample.path.stat().st_size
        for sample in homes
    }
    counts, groups = Counter(lengths.values()), defaultdict(list)
    for sample, length in lengths.items():
        twin = counts[length] > 1
        groups[hashlib.sha256(encoded(sample.source)).digest() if twin else sample].append(sample)

    found = []
    for group in groups.values():
        names = set().union(*(homes[sample] for sample in group))
        if len(names - {"trainval"} if names & {"train", "val"} else names) > 1:
            found.append({"files": [str(sample.path) for sample in group], "splits": sorted(names)})
    return found
