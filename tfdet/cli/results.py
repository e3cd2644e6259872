"""Print the results of `tfdet detect` as they arrive."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, takewhile
from pathlib import Path

from tfdet.common.console import note, progress_bar
from tfdet.common.interrupts import Interrupts, leave
from tfdet.detect_files.outputs import Writer
from tfdet.detect_files.results import Result
from tfdet.detection.detects import FAINT_SCORE


def written(results: Iterator[Result], write: Writer) -> Iterator[Result]:
    """Yield results as they are written. Ctrl-C ends the stream, so the output is still valid."""
    # Wait for a first result, so that an early error or Ctrl-C leaves existing output untouched.
    if (first := next(results, None)) is None:
        return
    with Interrupts() as interrupts:
        yield from write(chain([first], takewhile(lambda _: not interrupts.received, results)))
    if interrupts.received:
        note("Stopped early. The output holds the results so far.")
        leave(interrupts.received)


def print_results(
    results: Iterable[Result], files: Sequence[Path], lowest_score: float, as_json: bool
) -> None:
    """Print a line for each file or, in JSON, for each image and each frame."""
    places = {file: place for place, file in enumerate(files)}
    with progress_bar(above=sys.stdout.isatty()) as bar:
        task = bar.add_task("detecting", total=len(files))
        for file, group in groupby(results, lambda result: result.file):
            counts, best, frames = Counter[str](), (0.0, ""), 0
            for result in group:
                counts.update(result.found.names)
                best = max(
                    [best, *zip(result.best.scores.tolist(), result.best.names, strict=True)]
                )
                done, title = 1.0, f"{places[file] + 1} of {len(files)}"
                if moment := result.moment:
                    frames += 1
                    done, title = frames / max(frames, moment.frames), f"{title}, frame {frames}"
                bar.update(task, completed=places[file] + done, description=title)
                if as_json:
                    print(json.dumps(result.to_dict()), flush=True)
            line = f"{file}: {_summary(counts, *best, frames, lowest_score)}"
            if not as_json:
                print(line, flush=True)
            elif not counts:
                note(line)


def _summary(counts: Counter[str], score: float, name: str, frames: int, lowest: float) -> str:
    if counts:
        found = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        return f"{found}, over {frames} frames" if frames else found
    if score:
        return f"nothing; the best score was {score:.3f}, for {name}"
    return f"nothing; the best score was under {max(FAINT_SCORE, lowest):g}"
