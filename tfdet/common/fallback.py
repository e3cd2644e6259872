"""The guard around each use of a private part of TensorFlow or Keras."""

import textwrap
from collections.abc import Callable

from tfdet.common.console import note

reported: set[str] = set()


def attempt[Result](private: Callable[[], Result], what: str, instead: str) -> Result | None:
    """Return the result of `private`. If it fails, say so once and return None.

    Args:
        private: Imports or calls the private part.
        what: The name of that part, for the note.
        instead: What the caller does without it, for the note.
    """
    try:
        return private()
    except Exception as error:  # another release may remove the part, or change it in any way
        if what not in reported:
            reported.add(what)
            cause = textwrap.shorten(f"{type(error).__name__}: {error}", 160)
            note(f"tfdet could not use {what} ({cause}), so {instead}.")
        return None
