"""Work on several images at once. Pillow and the runtimes all release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Any

NAME = "tfdet"


def cpu_count() -> int:
    """Return how many threads are worth using: the cores that we may run on, up to eight."""
    return min(8, os.process_cpu_count() or 1)


def in_threads[Result](function: Callable[[Any], Result], items: Any) -> Iterator[Result]:
    """As `map`, but a few items ahead; only a few, so that an error or Ctrl-C ends it at once."""
    if is_one_of_several() or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    threads = cpu_count()
    with ThreadPoolExecutor(threads, NAME) as pool:
        yield from pool.map(function, items, buffersize=2 * threads)


def is_one_of_several() -> bool:
    """Whether `in_threads` is running this thread, so that the other cores have work already."""
    return threading.current_thread().name.startswith(NAME)
