"""Assign splits from text files that list one image on each line."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfdet.common.files import entries
from tfdet.data.formats.finding import ImageFinder, stem_and_suffix
from tfdet.data.formats.records import Findings, Index, Record, UnreadableError
from tfdet.data.formats.split_names import SPLIT_NAME


def is_named_for_a_split(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and bool(SPLIT_NAME.fullmatch(file.stem.lower()))


def apply_list(file: Path, split: str, records: Sequence[Record], index: Index) -> None:
    """Add to `split` the records that `file` lists, by image name or by annotation file name."""
    by_stem, by_image = defaultdict(list), defaultdict(list)
    for record in records:
        by_stem[Path(record.file).stem].append(record)
        by_image[record.image].append(record)
    finder = ImageFinder(filter(None, by_image))

    def named(text: str) -> list[Record]:
        if len(own := by_stem.get(text.removesuffix(".xml"), [])) == 1:
            return own
        if image := finder.find(text, file):
            return by_image[image]
        # Match records whose image is missing, so that the missing image is what gets reported.
        return [each for each in by_stem.get(stem_and_suffix(text)[0], []) if each.image is None]

    listed = Findings()
    with listed.about(file):
        for number, line in entries(file):
            with listed.about(file, number):
                # Some lists have a label or a second path after the name.
                if not (found := named(line) or named(line.split()[0])):
                    raise UnreadableError(f"found no annotation for {line!r}")
                for record in found:
                    record.splits.add(split)
    for problem in listed.problems:
        index.break_split(split, problem)
