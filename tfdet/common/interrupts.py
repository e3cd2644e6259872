"""Defer Ctrl-C and SIGTERM until a run can stop cleanly."""

import signal
import threading
from types import FrameType
from typing import Any, NoReturn, Self


class Interrupts:
    """A context in which SIGINT or SIGTERM only sets `received`. A second Ctrl-C acts at once."""

    def __enter__(self) -> Self:
        self.received = 0
        self._handlers: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self.received and number == signal.SIGINT:
            leave(number)
        self.received = number


def leave(number: int) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
