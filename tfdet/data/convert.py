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
    """Write a dataset in another annotation format, with all its splits.

    The copy has repaired annotations, and its own upright JPEG or PNG images. Pascal VOC marks
    crowd boxes as difficult, and YOLO leaves them out.

    Args:
        data: A `Dataset`, or the path of a dataset's folder or annotation file.
        to: The format to write: "coco", "voc", "yolo" or "tfrecord".
        out: The folder to write. It must be new or empty, and outside the dataset's folder.
        images: The image folder, if `data` is a path and its images are stored elsewhere.
        format: The format to read if `data` is a path: "voc", "coco", "cvat", "yolo", "csv" or
            "tfrecord". By default it is detected.

    Returns:
        The path of `out`.

    Raises:
        DatasetError: If the dataset cannot be read.
        ImageError: If an image cannot be decoded.
        TfdetError: If a format is unknown, or `out` is not empty or is inside the dataset.

    Example:
        ```python
        tfdet.convert("BCCD", to="yolo", out="BCCD-yolo")
        ```
    """
    check_choice("format", to, WRITERS)
    check_empty(out := Path(out))
    splits: dict[str, list[Sample]] = {}
    if not isinstance(data, Dataset):
        check_outside(out, data)
        data, splits = DatasetFiles(data, images, format).load_all()
    if set(splits.get("trainval", ())) == {*splits.get("train", ()), *splits.get("val", ())}:
        splits.pop("trainval", None)  # the reader rebuilds it from train and val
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
    """Give each image a file stem that is unique even on a case-insensitive file system."""
    stems, taken = {}, {"train", "val", "test", "classes", "labels"}
    for at, sample in enumerate(samples):
        stem = stem_and_suffix(sample.path.name)[0].strip().lstrip(".") or "image"
        while stem.lower() in taken:
            stem = f"{stem}-{at}"
        taken.add(stem.lower())
        stems[sample] = stem
    return stems
