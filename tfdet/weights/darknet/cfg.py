"""Parse a Darknet `.cfg` file into sections of options, with line numbers for errors."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from tfdet.common.errors import WeightsError
from tfdet.common.files import read_text

MAX_BYTES = 2**20
ALIASES = {"network": "net", "conv": "convolutional", "conn": "connected", "max": "maxpool"}


@dataclass
class Section:
    """One section of a cfg. It records which options are read, so `finish` can reject the rest."""

    path: Path
    kind: str
    line: int
    values: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)

    def refuse(self, problem: str, option: str = "") -> NoReturn:
        where = f"{option}={self.values[option]}" if option in self.values else f"[{self.kind}]"
        line = self.lines.get(option, self.line)
        raise WeightsError(f"{self.path}, line {line}: {where} {problem}.")

    def text(self, option: str, default: str | None = None) -> str:
        self.asked.add(option)
        if (value := self.values.get(option, default)) is None:
            self.refuse(f"needs {option}=")
        return value

    def choice(self, option: str, default: str, choices: Collection[str]) -> str:
        if (value := self.text(option, default)) not in choices:
            self.refuse(f"is not supported; {option} may be {', '.join(choices)}", option)
        return value

    def numbers(self, option: str, default: float | None = None) -> list[float]:
        text = self.text(option, None if default is None else str(default))
        try:
            numbers = [float(part) for part in text.rstrip(",").split(",")]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            self.refuse("is not a number, or a list of them", option)
        return numbers

    def integers(self, option: str, default: int | None = None) -> list[int]:
        numbers = self.numbers(option, default)
        if any(number % 1 for number in numbers):
            self.refuse("must be whole, with no decimal part", option)
        return [int(number) for number in numbers]

    def integer(self, option: str, default: int | None = None, least: int = 1) -> int:
        value, *more = self.integers(option, default)
        if more or value < least:
            self.refuse(f"must be one number that is at least {least}", option)
        return value

    def flag(self, option: str) -> bool:
        return self.integer(option, 0, least=0) > 0

    def expect(self, option: str, wanted: float, default: float | None = None) -> None:
        """Raise unless the option is `wanted`. Pass Darknet's `default` if it is different."""
        if self.numbers(option, wanted if default is None else default) != [wanted]:
            self.refuse(f"is supported only with {option}={wanted:g}", option)

    def finish(self, harmless: Collection[str]) -> None:
        for option in self.values:
            if option not in self.asked and option not in harmless:
                self.refuse(f"is not supported in [{self.kind}], and may change the result", option)


def read_cfg(path: Path) -> list[Section]:
    """Parse a cfg. As in Darknet, spaces are ignored and a repeated option's first value wins."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise WeightsError(f"{path} is over {MAX_BYTES:,} bytes, so it is not a Darknet cfg.")
    sections: list[Section] = []
    for number, raw in enumerate(read_text(path).splitlines(), start=1):
        line = "".join(raw.partition("#")[0].partition(";")[0].split())
        option, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(path, ALIASES.get(line[1:-1], line[1:-1]), number))
        elif equals and sections:
            sections[-1].values.setdefault(option, value)
            sections[-1].lines.setdefault(option, number)
        elif line:
            raise WeightsError(
                f"{path}, line {number}: expected [section] or option=value, not {raw[:60]!r}."
            )
    if not sections or sections[0].kind != "net":
        raise WeightsError(f"{path} is not a Darknet cfg: it must begin with [net].")
    return sections
