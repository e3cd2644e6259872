"""Notes and progress go to standard error, so that standard output holds only results."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

# Class and file names are printed as they are, never read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def note(message: str) -> None:
    console.print(message, soft_wrap=True)


@contextmanager
def sparing_logging() -> Iterator[None]:
    """TensorFlow logs through absl, which configures the root logger if that has no handler."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
