"""Notes and progress go to standard error, so that standard output holds only results."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Class and file names are printed as they are, never read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def note(message: str) -> None:
    console.print(message)


def progress_bar(above: bool = False) -> Progress:
    """Return a progress bar that is shown only on a terminal.

    With `above`, standard output is redirected so that printed lines appear above the bar.
    """
    return Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=2,
        redirect_stdout=above,
    )


@contextmanager
def keeping_logging_config() -> Iterator[None]:
    """Stop TensorFlow from changing the user's logging set-up inside this block.

    TensorFlow logs through absl, which configures the root logger if it has no handler.
    """
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
