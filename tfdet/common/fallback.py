"""Fall back to a public API when a private API of TensorFlow or Keras stops working."""

import textwrap
from collections.abc import Callable

from tfdet.common.console import note

reported: set[str] = set()


def attempt[Result](private: Callable[[], Result], what: str, instead: str) -> Result | None:
    """Return the result of `private()`. If it fails, print a note once and return None.

    Args:
        private: A function that imports or calls the private API.
        what: The name of that API, for the note.
        instead: What the caller does without it, for the note.
    """
    try:
        return private()
    except Exception as error:  # another release may remove the API, or change it in any way
        if what not in reported:
            reported.add(what)
            cause = textwrap.shorten(f"{type(error).__name__}: {error}", 160)
            note(f"tfdet could not use {what} ({cause}), so {instead}.")
        return None
