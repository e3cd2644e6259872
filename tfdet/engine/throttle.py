"""Keep a repeated job, such as validating or saving, to a share of a run's time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Throttle:
    """Says when a job is due again, from how long it took the last time.

    Args:
        share: The share of the time that the job may take. By default it is always due.
    """

    def __init__(self, share: float = math.inf) -> None:
        self.share = share
        self._ended, self._took = time.monotonic(), 0.0

    @property
    def waited(self) -> float:
        """The seconds since the job last ended."""
        return time.monotonic() - self._ended

    @property
    def is_due(self) -> bool:
        return self._took + self.waited >= self._took / self.share

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Run the job inside this."""
        began = time.monotonic()
        yield
        self._ended = time.monotonic()
        self._took = self._ended - began
