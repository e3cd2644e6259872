"""What every reader produces: annotations as written, not yet checked against their images."""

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
MAX_SHARE = 2.0
"""A coordinate this large is in pixels, and no share of the image."""
COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


class Finding(NamedTuple):
    """A problem, or a repair."""

    file: str | Path
    what: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.what}"


class UnreadableError(ValueError):
    def __init__(self, what: str, line: int = 0) -> None:
        super().__init__(what)
        self.line = line


# Structs, as a large dataset makes a million, and the garbage collector need not visit them.
class Annotation(msgspec.Struct, gc=False):
    name: str
    box: Sequence[float]
    """`x0, y0, x1, y1`, half-open."""
    line: int = 0
    crowd: bool = False
    difficult: bool = False
    area: float = 0.0
    """Of its mask, where known."""


class Record(msgspec.Struct, gc=False, eq=False):
    """One image's annotations.

    Attributes:
        image: None if no image answers to `image_name`.
        declared_size: The height and width, or zeros where the file does not say.
        in_shares: Whether boxes are shares of the image's sides, rather than pixels.
        embedded: The image, if it is no file of its own; `image` is then only a name.
        header: If the reader has seen it already.
    """

    file: str | Path
    image: Path | None
    image_name: str
    annotations: list[Annotation] = []
    declared_size: tuple[float, float] = (0, 0)
    splits: set[str] = set()
    line: int = 0
    in_shares: bool = False
    embedded: ImageSource | None = None
    header: Header | None = None


@dataclass
class Findings:
    problems: list[Finding] = field(default_factory=list)
    repairs: list[Finding] = field(default_factory=list)

    @contextmanager
    def about(self, file: str | Path, line: int = 0) -> Iterator[None]:
        """Note what goes wrong in here as a problem of that file, and go on."""
        try:
            yield
        except (ValueError, OSError) as error:
            what = getattr(error, "strerror", None) or str(error).removeprefix(os.fspath(file))
            self.problems.append(
                Finding(file, what.lstrip(": "), getattr(error, "line", 0) or line)
            )


@dataclass
class Index(Findings):
    """A whole dataset, with every split."""

    class_names: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    broken_splits: dict[str, list[Finding]] = field(default_factory=dict)
    """Problems that matter only to whoever asks for that split."""

    def add_classes(self, listed: Sequence[str] = ()) -> Index:
        """Take the listed classes in their order, then any others in use, alphabetically."""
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
    """Read a number with either decimal mark. Before three digits, it must be one of `marks`."""
    if text and (match := COULD_BE_THOUSANDS.fullmatch(text.strip())) and match[1] not in marks:
        problem = f"is {text}, which may have decimals or thousands; save it with no separator"
        raise UnreadableError(f"{what} {problem}", line)
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        problem = "is missing" if not text else f"is {text[:40]!r}, which is not a number"
        raise UnreadableError(f"{what} {problem}", line) from None


def around(points: Sequence[float]) -> tuple[float, ...]:
    """Return the box of a polygon that is given as `x, y, x, y, ...`."""
    if len(points) < 4 or len(points) % 2 or any(value != value for value in points):
        raise UnreadableError("a polygon is not pairs of numbers")
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def turned(box: Sequence[float], degrees: float, oval: bool = False) -> tuple[float, ...]:
    """Return the box around a rectangle, or the ellipse within it, that turns about its centre."""
    x0, y0, x1, y1 = box
    x, y, a, b = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    join = math.hypot if oval else lambda one, other: one + other
    across, down = join(a * cos, b * sin), join(a * sin, b * cos)
    return x - across, y - down, x + across, y + down
