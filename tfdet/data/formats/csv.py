"""Read CSV files with a row for each box: `filename, class, xmin, ...`, or Open Images."""

import csv
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tfdet.common.files import open_text
from tfdet.data.formats.finding import ImageFinder, stem_and_suffix
from tfdet.data.formats.records import (
    COULD_BE_THOUSANDS,
    Annotation,
    Finding,
    Index,
    Record,
    UnreadableError,
    number,
)
from tfdet.data.formats.split_names import canonical_split, split_of_file

# The accepted headings for each column, best first, in lower case and without punctuation.
HEADINGS = {
    "image": (
        "filename",
        "imagepath",
        "imagename",
        "filepath",
        "file",
        "image",
        "path",
        "imageid",
        "frame",
        "name",
    ),
    "class": ("class", "classname", "label", "labelname", "category", "categoryname", "name"),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
    "crowd": ("iscrowd", "isgroupof"),
    "difficult": ("difficult",),
    "split": ("split", "subset"),
}
CORNER_AND_SIZE = ("bboxx", "bboxy", "bboxwidth", "bboxheight")
BOX_HEADINGS = (
    *(("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1")),
    *(("left", "top", "right", "bottom"), CORNER_AND_SIZE),
)
RETINANET = ["path", "x1", "y1", "x2", "y2", "class"]
"""The columns of keras-retinanet's files, which have no header."""
MAX_TITLE_ROWS = 20
NUMBER_OR_EMPTY = re.compile(r"[-+\d.,e]*")
IN_PIXELS = re.compile(r"[1-9]\d")

Row = dict[str, str]


class Table(NamedTuple):
    columns: dict[str, str]
    """The file's heading for each key of `HEADINGS`, or "" if it has no such column."""
    corners: tuple[str, ...]
    delimiter: str
    rows: Iterator[tuple[int, Row]]
    """Each row with its line number, read lazily."""


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    index = Index()
    for file in files:
        if file.suffix.lower() in (".csv", ".tsv") and "submission" not in file.name.lower():
            with index.about(file):
                _add_records(file, split_of_file(file, root), finder, index)
    return index.add_classes()


def _add_records(file: Path, splits: set[str], finder: ImageFinder, index: Index) -> None:
    if (table := _table(file)) is None:
        return
    columns, corners, delimiter, _ = table
    is_open_images = (columns["image"], columns["class"]) == ("imageid", "labelname")
    rows = list(_of_downloaded(table, file, finder, index) if is_open_images else table.rows)
    written_corners = [row.get(name, "") for _, row in rows for name in corners]
    marks = _decimal_marks(written_corners, delimiter)
    is_normalized = is_open_images and not any(map(IN_PIXELS.match, written_corners))
    names = _open_images_names(file) if is_open_images else {}

    records: dict[str, Record] = {}
    for line, row in rows:
        cells = {key: row.get(heading, "") if heading else "" for key, heading in columns.items()}
        with index.about(file, line):
            written, split = cells["image"], cells["split"]
            if (key := f"{split}/{written}") not in records:
                image = _find(written, split, file, finder)
                own = {canonical_split(split)} if split else splits
                records[key] = Record(
                    file, image, written, splits=own, line=line, is_normalized=is_normalized
                )
            height, width = (
                number(cells[side] or "0", side, marks=marks) for side in ("height", "width")
            )
            records[key].declared_size = height, width
            if cells["class"] or any(row.get(name) for name in corners):
                box = [number(row.get(name), name, marks=marks) for name in corners]
                if corners is CORNER_AND_SIZE:
                    box[2:] = box[0] + box[2], box[1] + box[3]
                if not (name := names.get(cells["class"], cells["class"])):
                    raise UnreadableError("the class is missing")
                flags = (
                    cells[flag].lower() in ("1", "1.0", "true") for flag in ("crowd", "difficult")
                )
                records[key].annotations.append(Annotation(name, box, line, *flags))
    index.records += records.values()


def _find(written: str, split: str, file: Path, finder: ImageFinder) -> Path | None:
    return (split and finder.find(f"{split}/{written}", file)) or finder.find(written, file)


def _of_downloaded(
    table: Table, file: Path, finder: ImageFinder, index: Index
) -> Iterator[tuple[int, Row]]:
    """Yield the Open Images rows whose images are on disk.

    The official files cover millions of images, and people download only some of them.
    """
    absent: set[str] = set()
    present: set[str] = set()
    left_out = None
    for line, row in table.rows:
        written, split = row.get("imageid", ""), row.get(table.columns["split"], "")
        if (key := f"{split}/{written}") not in absent and key not in present:
            is_official = row.get("labelname", "").startswith("/") and not any(
                IN_PIXELS.match(row.get(name, "")) for name in table.corners
            )
            is_absent = False
            with suppress(UnreadableError):  # An ambiguous name is reported with its row.
                is_absent = is_official and not _find(written, split, file, finder)
            (absent if is_absent else present).add(key)
        if key in present:
            yield line, row
        else:
            left_out = left_out or (line, row)
    if left_out and present:
        index.repairs.append(Finding(file, f"labels of {len(absent)} absent images left out"))
    elif left_out:
        yield left_out  # One is enough to report that the images are missing.


def _table(file: Path) -> Table | None:
    """Detect the delimiter and the header. Return None if the file is not a table of boxes."""
    for delimiter in ",;\t|":
        rows = _rows(file, delimiter)
        for line, cells in itertools.islice(rows, MAX_TITLE_ROWS):
            headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            if (
                len(cells) == 6
                and stem_and_suffix(cells[0])[1]
                and all(map(NUMBER_OR_EMPTY.fullmatch, cells[1:5]))
            ):
                headings, rows = RETINANET, itertools.chain([(line, cells)], rows)
            if corners := _corners(headings, line):
                # Concatenated files repeat their header.
                body = (row for row in rows if row[1] != cells or headings is RETINANET)
                columns = _columns(headings, line)
                used = {*columns.values(), *corners} - {""}
                places = {name: at for at, name in enumerate(headings) if name in used}
                named = ((at, _row(places, len(headings), row, at)) for at, row in body)
                return Table(columns, corners, delimiter, named)
            if len(cells) > 4 and stem_and_suffix(cells[0])[1]:
                break  # this is a data row, so the file has no header
    return None


def _corners(headings: list[str], line: int) -> tuple[str, ...] | None:
    names = max(BOX_HEADINGS, key=lambda names: len(set(names) & set(headings)))
    if not (missing := [name for name in names if name not in headings]):
        return names
    if len(missing) == 1:
        raise UnreadableError(f"no column is headed {missing[0]}", line)
    if {"x", "y"} <= set(headings) and {"w", "width"} & set(headings):
        raise UnreadableError(
            "x and y may be a corner or the centre; for the top-left corner, name the columns "
            "bbox_x, bbox_y, bbox_width and bbox_height",
            line,
        )
    return None


def _columns(headings: list[str], line: int) -> dict[str, str]:
    columns = {
        key: next(filter(headings.__contains__, names), "") for key, names in HEADINGS.items()
    }
    for key in ("image", "class"):
        if not columns[key] or (key == "class" and columns[key] == columns["image"]):
            raise UnreadableError(f"no column is headed {HEADINGS[key][0]}", line)
    return columns


def _rows(file: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    with open_text(file) as text:
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise UnreadableError(f"not valid CSV ({error})", reader.line_num) from None


def _row(places: dict[str, int], width: int, cells: list[str], line: int) -> Row:
    if any(cells[width:]):
        raise UnreadableError(f"it has {len(cells)} cells under {width} headings", line)
    return {heading: cells[at] for heading, at in places.items() if at < len(cells)}


def _decimal_marks(cells: list[str], delimiter: str) -> str:
    """Return which of "." and "," are decimal marks, judging by the unambiguous numbers."""
    plain = "".join(cell for cell in cells if not COULD_BE_THOUSANDS.fullmatch(cell))
    return "".join(mark for mark in ".," if mark in plain) or ("" if delimiter == ";" else ".")


def _open_images_names(file: Path) -> dict[str, str]:
    """Map ids such as /m/01g317 to class names, from a list beside the file or in metadata/."""
    places = (file.parent, file.parent.parent / "metadata")
    found = (path for place in places for path in place.glob("*class*.csv"))
    # Skip "classification" files, which label images rather than name classes.
    lists = (path for path in found if "classification" not in path.name)
    return {row[0]: row[1] for path in lists for _, row in _rows(path, ",") if row[1:]}
