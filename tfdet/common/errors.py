"""Errors that a user's input causes. Commands print these without a traceback."""

import math
from collections.abc import Iterable


class TfdetError(ValueError):
    """An argument or a file cannot be used; the message says which and why."""


class DatasetError(TfdetError):
    """A dataset cannot be read as it is."""


class ImageError(TfdetError):
    """An image cannot be decoded."""


class WeightsError(TfdetError):
    """Weights or a model cannot be found, or do not fit the network."""


def check_choice(what: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if value not in choices:
        raise TfdetError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_format(what: object, version: int, newest: int) -> None:
    if version > newest:
        raise WeightsError(
            f"{what} was written by a newer tfdet, in format {version}. This one reads formats up "
            f"to {newest}; upgrade it."
        )


def check_positive(**flags: float | None) -> None:
    """Raise unless each value is None, or is finite and above 0."""
    for name, value in flags.items():
        if value is not None and not 0 < value < math.inf:
            raise TfdetError(f"--{name.replace('_', '-')} must be above 0, not {value}.")
