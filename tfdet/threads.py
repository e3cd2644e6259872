"""Work on several images at once. Pillow and the runtimes all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")
NAME = "tfdet"


def cpu_count() -> int:
    """Return how many threads are worth using: the cores that we may run on, up to eight."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(8, cores or 1)


def in_threads(function: Callable[[Any], Result], items: Any) -> Iterator[Result]:
    """As `map`, but a few items ahead; only a few, so that an error or Ctrl-C ends it at once."""
    if is_one_of_several() or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    threads = cpu_count()
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, NAME) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def is_one_of_several() -> bool:
    """Whether `in_threads` is running this thread, so that the other cores have work already."""
    return threading.current_thread().name.startswith(NAME)
