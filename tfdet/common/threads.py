"""Work on several images at once. Pillow and the runtimes all release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Any

NAME = "tfdet"


def cpu_count() -> int:
    """Return how many threads to use: one for each available core, up to eight."""
    return min(8, os.process_cpu_count() or 1)


def in_threads[Result](function: Callable[[Any], Result], items: Any) -> Iterator[Result]:
    """Map `function` over `items` in a thread pool, and yield the results in order.

    The pool works only a few items ahead, so that an error or Ctrl-C stops it promptly.
    """
    if is_worker_thread() or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    threads = cpu_count()
    with ThreadPoolExecutor(threads, NAME) as pool:
        yield from pool.map(function, items, buffersize=2 * threads)


def is_worker_thread() -> bool:
    """Return whether this is a worker of `in_threads`, so that the other cores are already busy."""
    return threading.current_thread().name.startswith(NAME)
