"""The output of every reader: annotations as written, not yet checked against their images."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from tfdet.common.errors import DatasetError
from tfdet.imaging.read import Header, ImageSource

MAX_LISTED = 20
MAX_NORMALIZED = 2.0
"""A coordinate this large must be in pixels, rather than a fraction of the image's side."""
COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


class Finding(NamedTuple):
    """A problem in a dataset's file, or a repair that was made to it."""

    file: str | Path
    what: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.what}"


class UnreadableError(ValueError):
    """Part of an annotation file is invalid. `Findings.about` records it with the file's name."""

    def __init__(self, what: str, line: int = 0) -> None:
        super().__init__(what)
        self.line = line


# These are structs, which the garbage collector can skip, as a large dataset has a million.
class Annotation(msgspec.Struct, gc=False):
    name: str
    box: Sequence[float]
    """`x0, y0, x1, y1`, where `x1` and `y1` are exclusive."""
    line: int = 0
    crowd: bool = False
    difficult: bool = False
    area: float = 0.0
    """The area of the object's mask, or 0 if it is not known."""


class Record(msgspec.Struct, gc=False, eq=False):
    """One image's annotations.

    Attributes:
        file: The annotation file.
        image: The image file, or None if none matches `image_name`.
        image_name: The image's name as the annotation file gives it.
        declared_size: The height and width that the file gives, or zeros if it gives none.
        is_normalized: Whether boxes are fractions of the image's sides, rather than pixels.
        embedded: The image, if it is in memory or in a shard. `image` is then only a name.
        header: The image's size and EXIF orientation, if the reader has already read them.
    """

    file: str | Path
    image: Path | None
    image_name: str
    annotations: list[Annotation] = []
    declared_size: tuple[float, float] = (0, 0)
    splits: set[str] = set()
    line: int = 0
    is_normalized: bool = False
    embedded: ImageSource | None = None
    header: Header | None = None


@dataclass
class Findings:
    problems: list[Finding] = field(default_factory=list)
    repairs: list[Finding] = field(default_factory=list)

    @contextmanager
    def about(self, file: str | Path, line: int = 0) -> Iterator[None]:
        """Record a `ValueError` or `OSError` in the block as a problem of `file`, and go on."""
        try:
            yield
        except (ValueError, OSError) as error:
            what = getattr(error, "strerror", None) or str(error).removeprefix(os.fspath(file))
            self.problems.append(
                Finding(file, what.lstrip(": "), getattr(error, "line", 0) or line)
            )


@dataclass
class Index(Findings):
    """The records of a whole dataset, with every split, and the faults found in reading them."""

    class_names: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    broken_splits: dict[str, list[Finding]] = field(default_factory=dict)
    """Problems, by split, that are raised only when that split is loaded."""

    def add_classes(self, listed: Sequence[str] = ()) -> Index:
        """Set `class_names` to the `listed` classes, followed by any others in use, sorted."""
        used = sorted({each.name for record in self.records for each in record.annotations})
        self.class_names = list(dict.fromkeys([*listed, *used]))
        return self

    def break_split(self, split: str, problem: Finding) -> None:
        self.broken_splits.setdefault(split, []).append(problem)


def refuse(problems: Sequence[Finding]) -> None:
    """Raise one error that lists the problems, if there are any."""
    if len(problems) == 1:
        raise DatasetError(str(problems[0]))
    if problems:
        lines = [f"{len(problems)} problems:", *map(str, problems[:MAX_LISTED])]
        if len(problems) > MAX_LISTED:
            lines.append(f"and {len(problems) - MAX_LISTED} more, which `tfdet check` lists")
        raise DatasetError("\n  ".join(lines))


def number(text: str | None, what: str, line: int = 0, marks: str = ".") -> float:
    """Parse a number whose decimal mark is a point or a comma.

    A number such as "1,234" is ambiguous, and is accepted only if its mark is one of `marks`.
    `what` names the value in error messages.
    """
    if text and (match := COULD_BE_THOUSANDS.fullmatch(text.strip())) and match[1] not in marks:
        problem = f"is {text}, which may have decimals or thousands; write it with no separator"
        raise UnreadableError(f"{what} {problem}", line)
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        problem = "is missing" if not text else f"is {text[:40]!r}, which is not a number"
        raise UnreadableError(f"{what} {problem}", line) from None


def bounding_box(points: Sequence[float]) -> tuple[float, ...]:
    """Return the bounding box of a polygon that is given as `x, y, x, y, ...`."""
    if len(points) < 4 or len(points) % 2 or any(value != value for value in points):
        raise UnreadableError("a polygon is not pairs of numbers")
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def rotated_bounds(box: Sequence[float], degrees: float, oval: bool = False) -> tuple[float, ...]:
    """Return the bounding box of `box` rotated about its centre, or of its ellipse if `oval`."""
    x0, y0, x1, y1 = box
    x, y, a, b = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    join = math.hypot if oval else lambda one, other: one + other
    across, down = join(a * cos, b * sin), join(a * sin, b * cos)
    return x - across, y - down, x + across, y + down
