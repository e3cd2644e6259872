"""`load_dataset`: read a dataset's files, and pick a split."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tfdet.common.console import note
from tfdet.common.errors import DatasetError, TfdetError
from tfdet.common.files import PathLike
from tfdet.data.dataset import Dataset
from tfdet.data.formats.recognise import read_any
from tfdet.data.formats.records import Finding, Findings, Record, refuse
from tfdet.data.formats.split_names import canonical_split
from tfdet.data.repair import to_samples
from tfdet.data.sample import Sample

TRAIN_SPLITS = ("train", "trainval")


def load_dataset(
    path: PathLike,
    split: str | None = None,
    images: PathLike | None = None,
    format: str | None = None,
) -> Dataset:
    """Read a detection dataset in any supported format.

    Unambiguous faults, such as reversed corners, are repaired in memory and reported in a note.
    Nothing is written to disk, and pixels are decoded only when they are used.

    Args:
        path: The dataset's folder, or one annotation file. For TFRecords, it may also be a glob
            pattern or any URL that `tf.io.gfile` reads.
        split: The split to read, such as "train" or "val". None reads every image once.
        images: The image folder, if the images are not stored with the annotations.
        format: "voc", "coco", "cvat", "yolo", "csv" or "tfrecord". By default it is the first of
            these whose annotations cover most of the images.

    Returns:
        A `Dataset`. Its class names are those of the whole dataset, whichever split is read.

    Raises:
        DatasetError: If the path or the split does not exist, or an annotation cannot be repaired.
            The message lists the files at fault and the causes.
        TfdetError: If `format` is unknown.

    Example:
        ```python
        data = tfdet.load_dataset("BCCD", split="train")
        print(len(data), data.class_names)
        ```
    """
    return DatasetFiles(path, images, format).load(split)


def as_dataset(
    data: Dataset | DatasetFiles | PathLike,
    split: str | None,
    images: PathLike | None,
    defaults: tuple[str, ...],
) -> Dataset:
    """Load `split` or, if it is None, the first of `defaults` that the dataset has.

    A `Dataset` is returned unchanged.
    """
    if not isinstance(data, Dataset):
        files = data if isinstance(data, DatasetFiles) else DatasetFiles(data, images)
        return files.load(split or files.default_split(defaults))
    if split is not None:
        raise DatasetError(
            f"The split {split!r} needs a path; a loaded dataset is one split already."
        )
    return data


class DatasetFiles:
    """The annotations of all the splits, read once."""

    def __init__(
        self, path: PathLike, images: PathLike | None = None, format: str | None = None
    ) -> None:
        self.path = os.fspath(path)
        self.format, self.index = read_any(self.path, images, format)
        self.splits = sorted({split for record in self.index.records for split in record.splits})
        spellings = Counter(name.casefold() for name in self.index.class_names)
        if alike := [name for name in self.index.class_names if spellings[name.casefold()] > 1]:
            note(f"These are separate classes, but differ only in case: {', '.join(alike)}.")

    def default_split(self, preferred: tuple[str, ...]) -> str | None:
        """Return the first of `preferred` that exists, or None if the dataset is not divided."""
        found = [split for split in preferred if split in (*self.splits, *self.index.broken_splits)]
        if not found and len({frozenset(record.splits) for record in self.index.records}) > 1:
            refuse(self.index.problems)
            raise DatasetError(
                f"{self.path} has the splits {', '.join(self.splits)}; pick one with --split."
            )
        return found[0] if found else None

    def load(self, split: str | None) -> Dataset:
        records = self.index.records if split is None else self._in_split(canonical_split(split))
        samples, findings = self.examine(records)
        if split is not None and (unsplit := len(self.unsplit)):
            note(f"{unsplit} of the images in {self.path} are in no split.")
        return Dataset(accept(findings, samples), self.index.class_names)

    def load_all(self) -> tuple[Dataset, dict[str, list[Sample]]]:
        """Return the whole dataset, and the samples of each split."""
        samples, findings = self.examine_all()
        return Dataset(accept(findings, samples), self.index.class_names), self.by_split(samples)

    @property
    def unsplit(self) -> set[Path | None]:
        loose = {record.image for record in self.index.records if not record.splits}
        return loose and loose - {record.image for record in self.index.records if record.splits}

    def examine_all(self) -> tuple[dict[Record, Sample], Findings]:
        samples, findings = self.examine(self.index.records)
        for split, broken in self.index.broken_splits.items():
            # Exported datasets often name a test split that they lack, and training never needs it.
            absent = split == "test" and split not in self.splits
            (findings.repairs if absent else findings.problems).extend(broken)
        return samples, findings

    def examine(self, records: Sequence[Record]) -> tuple[dict[Record, Sample], Findings]:
        """Return a sample for each image, and the problems and repairs that were found."""
        findings = Findings(list(self.index.problems), list(self.index.repairs))
        unique: dict[object, Record] = {}
        for record in records:
            first = unique.setdefault((record.image and str(record.image)) or record, record)
            if first is not record and _objects(first) != _objects(record):
                problem = (
                    f"this file and {first.file} label {record.image} differently; "
                    "pass the one you mean"
                )
                findings.problems.append(Finding(record.file, problem, record.line))
        return to_samples(list(unique.values()), self.index.class_names, findings), findings

    def by_split(self, samples: dict[Record, Sample]) -> dict[str, list[Sample]]:
        by_image = {record.image: sample for record, sample in samples.items()}
        splits: dict[str, dict[Sample, None]] = {split: {} for split in self.splits}
        for record in self.index.records:
            for split in record.splits if record.image in by_image else ():
                splits[split][by_image[record.image]] = None
        return {split: list(members) for split, members in splits.items()}

    def _in_split(self, split: str) -> list[Record]:
        wanted = {"train", "val"} if split == "trainval" and split not in self.splits else {split}
        broken = [
            each for name in wanted | {split} for each in self.index.broken_splits.get(name, [])
        ]
        if broken or not wanted <= set(self.splits):
            refuse([*self.index.problems, *broken])
            known = (
                f"its splits are {', '.join(self.splits)}" if self.splits else "it has no splits"
            )
            raise DatasetError(f"{self.path} has no split {split!r}; {known}.")
        return [record for record in self.index.records if record.splits & wanted]


def accept(findings: Findings, samples: dict[Record, Sample]) -> list[Sample]:
    """Raise if there are problems. Otherwise report any repairs, and return the samples."""
    refuse(findings.problems)
    if counts := Counter(repair.what for repair in findings.repairs):
        note("Repaired: " + "; ".join(f"{what} ({count})" for what, count in counts.items()) + ".")
    return list(samples.values())


def _objects(record: Record) -> list[tuple[str, tuple[float, ...]]]:
    return sorted((annotation.name, tuple(annotation.box)) for annotation in record.annotations)


def check_outside(out: PathLike, data: PathLike) -> None:
    """Raise if `out` is inside the dataset's folder, where it would later be read as data."""
    home = Path(data).resolve()
    if Path(out).resolve().is_relative_to(home.parent if home.is_file() else home):
        raise TfdetError(f"{out} is inside the dataset's folder; choose a path outside it.")
