"""`convert`: write a dataset in another format."""

from collections.abc import Sequence
from pathlib import Path

from tfdet.common.errors import TfdetError, check_choice
from tfdet.common.files import PathLike, contents, written_whole
from tfdet.data.dataset import Dataset
from tfdet.data.formats import writers
from tfdet.data.formats.finding import stem_and_suffix
from tfdet.data.load import DatasetFiles, check_outside
from tfdet.data.sample import Sample

WRITERS = {
    "coco": writers.write_coco,
    "voc": writers.write_voc,
    "yolo": writers.write_yolo,
    "tfrecord": writers.write_tfrecords,
}


def convert(
    data: Dataset | PathLike,
    to: str,
    out: PathLike,
    images: PathLike | None = None,
    format: str | None = None,
) -> Path:
    """Write every split, repaired and with upright images, into a new folder, and return that.

    Args:
        to: "coco", "voc", "yolo" or "tfrecord".
        format: That of `data`, if it has several.
    """
    check_choice("format", to, WRITERS)
    check_empty(out := Path(out))
    splits: dict[str, list[Sample]] = {}
    if not isinstance(data, Dataset):
        check_outside(out, data)
        data, splits = DatasetFiles(data, images, format).load_all()
    if set(splits.get("trainval", ())) == {*splits.get("train", ()), *splits.get("val", ())}:
        splits.pop("trainval", None)  # reading gives it back
    with written_whole(out.resolve()) as draft:
        write_dataset(data, to, draft, splits)
    return out


def write_dataset(data: Dataset, to: str, out: Path, splits: dict[str, list[Sample]]) -> None:
    out.mkdir()
    WRITERS[to](out, writers.Contents(data.class_names, _stems(data.samples), splits))


def check_empty(out: Path) -> None:
    if out.is_file() or contents(out):
        raise TfdetError(f"{out} exists; --out takes a new or empty folder.")


def _stems(samples: Sequence[Sample]) -> dict[Sample, str]:
    """Give each image a file name of its own, even where case does not count."""
    stems, taken = {}, {"train", "val", "test", "classes", "labels"}
    for at, sample in enumerate(samples):
        stem = stem_and_suffix(sample.path.name)[0].strip().lstrip(".") or "image"
        while stem.lower() in taken:
            stem = f"{stem}-{at}"
        taken.add(stem.lower())
        stems[sample] = stem
    return stems
