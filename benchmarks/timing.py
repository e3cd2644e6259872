"""Time several contenders side by side."""

import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sized
from pathlib import Path
from typing import Any

from tfdet.common.threads import cpu_count

THREADS = cpu_count()
"""What every contender is given."""
TURN_SECONDS = 0.4
"""Long enough for a quick contender to have the caches, and the last one's threads to sleep."""
OPTIONAL = ("jax", "pandas", "scipy", "sklearn")
"""Keras imports these wherever it finds them, and the peers bring them."""


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return f"{names[0] if names else platform.processor()}, {THREADS} threads"


def race(
    title: str,
    contenders: Mapping[str, Callable[[], Any]],
    rounds: int = 5,
    images: int = 1,
    warm: bool = True,
) -> dict[str, float]:
    """Give each a turn in every round. Print and return its median seconds for one of `images`."""
    results = {name: run() for name, run in contenders.items() if warm}  # it may compile
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            deadline = time.perf_counter() + TURN_SECONDS
            while (began := time.perf_counter()) < deadline:
                run()
                times[name].append((time.perf_counter() - began) / images)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    peer = next(iter(medians.values()))
    print(f"{title} ({processor()})")
    for name, median in medians.items():
        found = results.get(name)
        boxes = f"{len(found):5} boxes" if images == 1 and isinstance(found, Sized) else ""
        print(f"  {name:<40}{1000 * median:9.2f} ms {peer / median:6.2f}x{boxes}", flush=True)
    return medians


def tfdet_command(*arguments: object) -> None:
    in_new_process("from tfdet.cli.main import main; main()", *arguments)


def in_new_process(code: str, *arguments: object) -> str:
    """Run Python as it would run with only tfdet's own dependencies, and return what it prints."""
    plain = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL}))\n"
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-c", plain + code, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout
