"""CSV with a row for each box: `filename, class, xmin, ...` in pixels, and Open Images."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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
from tfdet.files import read_text

# Headings, in lower case and with only their letters and digits. The first that is there counts.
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

Row = dict[str, str]


class Table(NamedTuple):
    columns: dict[str, str]
    """The heading for each key of `HEADINGS`, or nothing."""
    corners: tuple[str, ...]
    delimiter: str
    rows: list[tuple[int, Row]]
    """With their lines."""


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    index = Index()
    for file in files:
        if file.suffix.lower() in (".csv", ".tsv") and "submission" not in file.name.lower():
            with index.about(file):
                _add_records(file, split_of_file(file, root), finder, index)
    return index.add_classes()


def _add_records(file: Path, splits: set[str], finder: ImageFinder, index: Index) -> None:
    if (table := _table(read_text(file))) is None:
        return
    columns, corners, delimiter, rows = table
    written_corners = [row.get(name, "") for _, row in rows for name in corners]
    marks = _decimal_marks(written_corners, delimiter)
    is_open_images = (columns["image"], columns["class"]) == ("imageid", "labelname")
    in_shares = is_open_images and not any(re.match(r"[1-9]\d", cell) for cell in written_corners)
    names = _open_images_names(file) if is_open_images else {}

    records: dict[str, Record] = {}
    for line, row in rows:
        cells = {key: row.get(heading, "") if heading else "" for key, heading in columns.items()}
        with index.about(file, line):
            written, split = cells["image"], cells["split"]
            if (key := f"{split}/{written}") not in records:
                image = (split and finder.find(key, file)) or finder.find(written, file)
                own = {canonical_split(split)} if split else splits
                records[key] = Record(
                    file, image, written, splits=own, line=line, in_shares=in_shares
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

    # The official files cover millions of images, of which people download a part.
    found = [record for record in records.values() if record.image]
    official = in_shares and all(row.get("labelname", "").startswith("/") for _, row in rows)
    if official and 0 < len(found) < len(records):
        absent = len(records) - len(found)
        index.repairs.append(Finding(file, f"labels of {absent} absent images left out"))
    index.records += found if official and found else records.values()


def _table(text: str) -> Table | None:
    """Return None for a CSV of another kind."""
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for line, cells in itertools.islice(rows, MAX_TITLE_ROWS):
            headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            if (
                len(cells) == 6
                and stem_and_suffix(cells[0])[1]
                and all(map(NUMBER_OR_EMPTY.fullmatch, cells[1:5]))
            ):
                headings, rows = RETINANET, itertools.chain([(line, cells)], rows)
            if corners := _corners(headings, line):
                # Files that were joined repeat their header.
                body = (row for row in rows if row[1] != cells or headings is RETINANET)
                named = [(at, _row(headings, row, at)) for at, row in body]
                return Table(_columns(headings, line), corners, delimiter, named)
            if len(cells) > 4 and stem_and_suffix(cells[0])[1]:
                break  # this is no title, so there is no header
    return None


def _corners(headings: list[str], line: int) -> tuple[str, ...] | None:
    names = max(BOX_HEADINGS, key=lambda names: len(set(names) & set(headings)))
    if not (missing := [name for name in names if name not in headings]):
        return names
    if len(missing) == 1:
        raise UnreadableError(f"no column is headed {missing[0]}", line)
    if {"x", "y"} <= set(headings) and {"w", "width"} & set(headings):
        raise UnreadableError(
            "x and y may be a corner or the centre; for a corner, head the box's columns "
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


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UnreadableError(f"not valid CSV ({error})", reader.line_num) from None


def _row(headings: list[str], cells: list[str], line: int) -> Row:
    if any(cells[len(headings) :]):
        raise UnreadableError(f"it has {len(cells)} cells under {len(headings)} headings", line)
    return dict(zip(headings, cells, strict=False))


def _decimal_marks(cells: list[str], delimiter: str) -> str:
    """Return the marks that the file's other numbers show to be decimal ones."""
    plain = "".join(cell for cell in cells if not COULD_BE_THOUSANDS.fullmatch(cell))
    return "".join(mark for mark in ".," if mark in plain) or ("" if delimiter == ";" else ".")


def _open_images_names(file: Path) -> dict[str, str]:
    """From ids such as /m/01g317 to names, if their list lies beside the file or in metadata/."""
    places = (file.parent, file.parent.parent / "metadata")
    lists = (path for place in places for path in place.glob("*class*.csv"))
    return {row[0]: row[1] for path in lists for _, row in _rows(read_text(path), ",") if row[1:]}
