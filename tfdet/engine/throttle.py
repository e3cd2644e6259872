"""Limit a repeated job, such as validating or saving, to a fraction of a run's time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Throttle:
    """Decides when a job is due again, based on how long it took last time.

    Args:
        share: The fraction of the time that the job may take. By default the job is always due.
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
        """Time the job, which runs inside this block."""
        began = time.monotonic()
        yield
        self._ended = time.monotonic()
        self._took = self._ended - began
