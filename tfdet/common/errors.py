"""Errors that a user's input causes. Commands print these without a traceback."""

import math
from collections.abc import Iterable


class TfdetError(ValueError):
    """An argument or a file cannot be used. The message says which one and why.

    This is the base class of tfdet's errors, and is itself a `ValueError`.

    Example:
        ```python
        try:
            tfdet.convert("BCCD", "pdf", "converted")
        except tfdet.TfdetError as error:
            print(error)
        ```
    """


class DatasetError(TfdetError):
    """A dataset is missing, has invalid annotations, or does not suit the model.

    For invalid annotations, the message lists the files at fault. `check` lists every problem.

    Example:
        ```python
        try:
            tfdet.load_dataset("BCCD", split="no-such-split")
        except tfdet.DatasetError as error:
            print(error)
        ```
    """


class ImageError(TfdetError):
    """An image or a video is missing, damaged or in an unsupported format.

    Example:
        ```python
        model = tfdet.load("runs/cells/model.keras")
        try:
            model.detect(b"not an image")
        except tfdet.ImageError as error:
            print(error)
        ```
    """


class WeightsError(TfdetError):
    """A model or a weights file is missing or damaged, or the weights do not fit the network.

    Example:
        ```python
        try:
            tfdet.load("missing.keras")
        except tfdet.WeightsError as error:
            print(error)
        ```
    """


def check_choice(what: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if value not in choices:
        raise TfdetError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_format(what: object, version: int, newest: int) -> None:
    if version > newest:
        raise WeightsError(
            f"{what} was written by a newer tfdet, in format {version}. This version reads "
            f"formats up to {newest}, so upgrade it."
        )


def check_positive(**flags: float | None) -> None:
    """Raise unless each value is None, or is finite and above 0. Keywords name CLI options."""
    for name, value in flags.items():
        if value is not None and not 0 < value < math.inf:
            raise TfdetError(f"--{name.replace('_', '-')} must be above 0, not {value}.")
