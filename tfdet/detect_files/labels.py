"""Write detections as JSON Lines, as COCO results, or as a dataset to be corrected by hand."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from tfdet.common.class_names import COCO_CLASSES, COCO_IDS, match_names
from tfdet.common.console import note
from tfdet.common.errors import TfdetError
from tfdet.common.files import explaining_full_disk, locked, open_text, read_text, written_whole
from tfdet.data.convert import write_dataset
from tfdet.data.dataset import Dataset
from tfdet.data.formats.coco import Id, read_listing
from tfdet.data.formats.finding import as_written
from tfdet.data.sample import Sample
from tfdet.detect_files.results import Result
from tfdet.detect_files.sources import is_video
from tfdet.imaging.boxes import areas
from tfdet.imaging.read import read_image

COCO_STARTS = '[\n{"image_id": ', "[\n]"
"""How tfdet's COCO results begin. One detection on each line sets them apart from other tools'."""


def write_lines(results: Iterable[Result], path: Path) -> Iterator[Result]:
    """Write JSON Lines, flushing each line so that it survives an interruption."""
    with (
        explaining_full_disk(path, "it holds only the results up to here"),
        locked(path.parent, path.stem) as is_free,
    ):
        if not is_free:
            raise TfdetError(f"Another command is writing {path}; choose another --out.")
        path.write_bytes(b"")
        whole = 0
        try:
            with path.open("ab") as file:
                for result in results:
                    file.write(f"{json.dumps(result.to_dict())}\n".encode())
                    file.flush()
                    whole = file.tell()
                    yield result
        finally:
            os.truncate(path, whole)  # A full disk may have left a partial line.


def renews_lines(path: Path, files: Sequence[Path]) -> bool:
    """Return whether the file holds only tfdet's results for these sources, so can be replaced."""
    sources = set(map(os.path.abspath, files))
    with suppress(ValueError, LookupError, TypeError), open_text(path) as lines:
        return all(
            "detections" in entry and os.path.abspath(entry["image"]) in sources
            for entry in map(json.loads, lines)
        )
    return False


def write_labelled(
    results: Iterable[Result], out: Path, format: str, class_names: Sequence[str]
) -> Iterator[Result]:
    """Write the images and their detections as a labelled dataset in `format`."""
    samples = []
    with written_whole(out.resolve()) as draft:
        frames = draft.with_name(f"frames-{draft.name}")
        for number, result in enumerate(results):
            found, path = result.found, result.file
            if result.moment:
                (path := frames / str(number) / f"{result.stem}.jpg").parent.mkdir(parents=True)
                read_image(found.source).save(path, quality=95)
            no, size = np.zeros(len(found), bool), (found.height, found.width)
            samples.append(
                Sample(path, size, found.boxes, found.labels, no, no, areas(found.boxes))
            )
            yield result
        write_dataset(Dataset(samples, class_names), format, draft, {})


class CocoIds:
    """The image and category ids for COCO results, read from an annotation file if there is one.

    Without a file, an image's id is its file name's stem. Categories have COCO's own ids if the
    model has COCO's classes, and are otherwise numbered from 1.
    """

    images: dict[Path, Id]
    categories: list[Id | None]

    def __init__(
        self, files: Sequence[Path], class_names: Sequence[str], path: Path | None
    ) -> None:
        if path is None:
            known = match_names(class_names, COCO_CLASSES)
            is_coco = len(known) == len(COCO_CLASSES) and None not in known
            self.categories = [COCO_IDS[at or 0] if is_coco else n for n, at in enumerate(known, 1)]
            self.images = {f: int(f.stem) if f.stem.isdecimal() else f.stem for f in files}
        else:
            self._read(path, files, class_names)
        if len(set(self.images.values())) < len(files):
            raise TfdetError(
                "COCO results identify images by file name, and some of these images share one. "
                "Rename them, or use --format jsonl."
            )

    def _read(self, path: Path, files: Sequence[Path], class_names: Sequence[str]) -> None:
        try:
            listed = read_listing(path)
        except (ValueError, RecursionError) as error:
            raise TfdetError(f"{path} is not a COCO annotation file: {error}.") from None
        ids = {as_written(each.file_name).name: each.id for each in listed.images}
        if len(ids) < len(listed.images):
            raise TfdetError(
                f"{path} lists several images with the same file name, so their ids are ambiguous. "
                "Give --coco-ids a file whose image names are unique."
            )
        if missing := [file.name for file in files if file.name not in ids]:
            raise TfdetError(
                f"{path} lacks {len(missing)} of the images, such as {missing[0]}. Give --coco-ids "
                "a file that lists them all."
            )
        self.images = {file: ids[file.name] for file in files}
        places = match_names(class_names, [str(each.name).strip() for each in listed.categories])
        self.categories = [None if at is None else listed.categories[at].id for at in places]
        if set(self.categories) == {None}:
            raise TfdetError(f"{path} has none of the model's classes.")
        if left := [name for name, at in zip(class_names, places, strict=True) if at is None]:
            note(f"Leaving out the classes that {path} lacks: {', '.join(left)}.")


def write_coco_results(results: Iterable[Result], path: Path, ids: CocoIds) -> Iterator[Result]:
    with written_whole(path) as draft, draft.open("w") as file:
        file.write("[")
        separator = "\n"
        for result in results:
            for entry in _coco_entries(result, ids):
                file.write(separator + json.dumps(entry))
                separator = ",\n"
            yield result
        file.write("\n]\n")


def renews_coco_results(path: Path, ids: CocoIds) -> bool:
    """Return whether the file holds only tfdet's results for these sources, so can be replaced."""
    known, videos = set(ids.images.values()), {file.stem for file in ids.images if is_video(file)}
    with suppress(ValueError, LookupError, TypeError):
        text = read_text(path)
        images = {entry["image_id"] for entry in json.loads(text)}
        others = {str(image).rpartition("_")[0] for image in images - known} - videos
        return text.startswith(COCO_STARTS) and not others
    return False


def _coco_entries(result: Result, ids: CocoIds) -> Iterator[dict[str, object]]:
    found, image = result.found, result.stem if result.moment else ids.images[result.file]
    # Coordinates are not rounded, as that could move a box across an IoU threshold in evaluation.
    rows = zip(found.boxes.tolist(), found.scores.tolist(), found.labels, strict=True)
    for (x0, y0, x1, y1), score, label in rows:
        if (category := ids.categories[label]) is not None:
            box = [x0, y0, x1 - x0, y1 - y0]
            yield {"image_id": image, "category_id": category, "bbox": box, "score": score}
