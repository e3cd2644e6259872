"""Parse one row of a YOLO label file."""

from tfdet.data.formats.records import (
    MAX_NORMALIZED,
    Annotation,
    UnreadableError,
    bounding_box,
    number,
)

MAX_UNNAMED_CLASSES = 100_000


def read_row(row: str, line: int, names: dict[int, str] | None, keypoints: bool) -> Annotation:
    cells = row.replace(";", " ").split()
    if len(cells) < 5 or any(cell.endswith(",") for cell in cells):  # commas separate the cells
        cells = row.replace(",", " ").split()
    values = [number(cell, "a value", marks=".,") for cell in cells[1 : 5 if keypoints else None]]
    if len(values) in (4, 5):  # the fifth is a score, or a track's id
        x, y, width, height = values = values[:4]
        box: tuple[float, ...] = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) >= 6 and len(values) % 2 == 0:
        box = bounding_box(values)
    else:
        raise UnreadableError("expected a class, and then x y width height or a polygon's points")
    if max(values) >= MAX_NORMALIZED:
        raise UnreadableError("these look like pixels, but YOLO's boxes are fractions of the image")
    return Annotation(_class_name(cells[0], names), box, line)


def _class_name(cell: str, names: dict[int, str] | None) -> str:
    if names and not cell[0].isdecimal() and cell in names.values():
        return cell
    label = number(cell, "the class")
    if names is None and label % 1 == 0 and 0 <= label < MAX_UNNAMED_CLASSES:
        return str(int(label))
    if label not in (names or {}):
        raise UnreadableError(
            f"there is no class {cell}; {len(names or {})} are listed, numbered from 0"
        )
    return (names or {})[int(label)]
