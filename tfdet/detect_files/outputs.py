"""Choose how `tfdet detect` writes its results to `--out`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from tfdet.common.errors import TfdetError, check_choice
from tfdet.data.convert import check_empty
from tfdet.detect_files import labels, pictures
from tfdet.detect_files.results import Result

FORMATS = ("pictures", "jsonl", "coco", "voc", "yolo")

Writer = Callable[[Iterable[Result]], Iterator[Result]]
"""A function that writes each result and then yields it."""


def choose_writer(
    files: Sequence[Path],
    class_names: Sequence[str],
    out: Path | None,
    format: str,
    coco_ids: Path | None,
) -> Writer:
    """Return the writer for `format`. Bad options and outputs raise now, before the model runs."""
    check_choice("format", format, FORMATS)
    if coco_ids is not None and format != "coco":
        raise TfdetError("--coco-ids can be used only with --format coco.")
    if out is None:
        if format != "pictures":
            raise TfdetError(f"--format {format} needs an output folder: add --out.")
        return iter
    if out.is_file():
        raise TfdetError(f"{out} is a file; --out takes a folder.")
    if format == "pictures":
        return partial(pictures.write_pictures, places=pictures.places_for(files, out))
    if format == "jsonl":
        path = out / "detections.jsonl"
        _check_replaceable(path, partial(labels.renews_lines, files=files))
        return partial(labels.write_lines, path=path)
    if format == "coco":
        path, ids = out / "results.json", labels.CocoIds(files, class_names, coco_ids)
        _check_replaceable(path, partial(labels.renews_coco_results, ids=ids))
        return partial(labels.write_coco_results, path=path, ids=ids)
    check_empty(out)
    return partial(labels.write_labelled, out=out, format=format, class_names=class_names)


def _check_replaceable(path: Path, is_renewed: Callable[[Path], bool]) -> None:
    if path.exists() and not is_renewed(path):
        raise TfdetError(
            f"{path} would be replaced, and it holds something other than tfdet's results for "
            "these images. Remove it, or choose another --out."
        )
