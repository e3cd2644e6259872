"""Reload an export and compare it with the source model before moving it to its final path."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfdet.backends.graphs import live_graph
from tfdet.common.console import keeping_logging_config, note
from tfdet.common.errors import TfdetError
from tfdet.common.files import contents, written_whole
from tfdet.deploy.source import Source, generated_scenes
from tfdet.detection.detections import Detections
from tfdet.detection.detects import Detects
from tfdet.detection.second_classes import may_be_lowered
from tfdet.evaluation.scoring import detect_all, score_all
from tfdet.imaging.boxes import ious
from tfdet.imaging.read import read_image
from tfdet.runtimes.opening import open_export

PROBES = 4
MOST_SCORED = 500
MARGIN = np.array([-1, -1, 1, 1])
"""Boxes grow by a pixel on each side before comparison, as the IoU of thin boxes is unstable."""
TIE = 1e-4
"""Between scores this close, NMS may choose either box."""


class Tolerance(NamedTuple):
    score: float
    """The factor by which a box's score may differ."""
    iou: float
    share: float
    """The fraction of the boxes, weighted by score, that both models must find."""

    def allows(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.asarray((one <= other * self.score) & (other <= one * self.score))


EXACT = Tolerance(1.02, 0.9, 0.9)
ROUNDED = Tolerance(3, 0.5, 0.5)


def write_checked(
    source: Source, write: Callable[[Source, Path], None], path: Path, exact: bool
) -> Path:
    """Make an export with `write`, verify it, and print its size, latency and any AP scores.

    `exact` selects the tight tolerance for float32 rather than the loose one for lower precisions.
    """
    probes, tolerance = _probes(source), EXACT if exact else ROUNDED
    # Replace only a folder that exists now. One that appears later belongs to another export.
    with (
        written_whole(path, replace_folder=bool(contents(path))) as draft,
        keeping_logging_config(),
    ):
        write(source, draft)
        exported = open_export(draft)
        if not exported.is_consistent(probes[0]):
            raise TfdetError(f"{path} was not written: its signatures disagree.")
        share, seconds = _compare(source, exported, probes, tolerance)
        if share is None and source.score > 0:  # empty lists would agree whatever the graph does
            unfiltered, twin = replace(source, score=0), draft.with_name(f"all-{draft.name}")
            write(unfiltered, twin)
            share, _ = _compare(unfiltered, open_export(twin), probes, tolerance)
        if share is not None and not share >= tolerance.share:
            advice = "" if exact else " Its precision may be too low for this model."
            raise TfdetError(
                f"{path} was not written: the export and the model agree on only {share:.0%} of "
                f"their detections.{advice}"
            )
        size = sum(file.stat().st_size for file in (draft, *draft.rglob("*")) if file.is_file())
        verdict = "It finds what the model finds." if share else "Neither finds any box."
        lines = [
            f"Exported {size / 1e6:.1f} MB, {1000 * seconds:.0f} ms per image on this machine. "
            f"{verdict}"
        ]
        lines += _scores(source, exported)
    note("\n".join(lines))
    return path


def agreement(
    pairs: Sequence[tuple[Detections, Detections]], floor: float, limit: int, tolerance: Tolerance
) -> float | None:
    """Return the score-weighted fraction of boxes that have a match in the other of their pair.

    The result is None if every box is too close to a threshold or a tie to require a match.

    Args:
        pairs: The detections of the two models, for each image.
        floor: The score threshold that both models used.
        limit: The maximum number of boxes that both models return.
        tolerance: How closely two boxes must agree to match.
    """
    found = total = 0.0
    for one, other in (order for pair in pairs for order in (pair, pair[::-1])):
        if not (np.isfinite(one.boxes).all() and np.isfinite(one.scores).all()):
            return 0.0
        # A box near the score threshold, or tied with another, may be left out by either.
        cut = max([floor, *(each.scores[-1] for each in (one, other) if len(each) >= limit)])
        ties = np.isclose(one.scores[:, None], one.scores, TIE, 0).sum(axis=1) > 1
        due = one.select((one.scores > cut * tolerance.score) & ~ties)
        same = (
            (due.labels[:, None] == other.labels)
            & (ious(due.boxes[:, None] + MARGIN, other.boxes + MARGIN) >= tolerance.iou)
            & tolerance.allows(due.scores[:, None], other.scores)
        )
        found += float(due.scores[same.any(axis=1)].sum())
        total += float(due.scores.sum())
    return found / total if total else None


def _probes(source: Source) -> list[Image.Image]:
    """Return test images at exactly the input size, so that both models get the same pixels."""
    size = tuple(source.frame.fitted.tolist())
    data = source.scoring or source.calibration
    if data is None:
        return generated_scenes(size, PROBES)
    return [read_image(sample.source, size) for sample in data[:: -(-len(data) // PROBES)]]


def _compare(
    source: Source, exported: Detects, probes: list[Image.Image], tolerance: Tolerance
) -> tuple[float | None, float]:
    """Return the agreement between the model and the export, and the export's seconds per image."""
    settings, score = source.settings, source.score
    rows = settings.max_detections
    expect = replace(live_graph(source.model), settings=settings).finder(score, None, rows)
    pairs, seconds = [], []
    for probe in probes:
        began = time.perf_counter()
        found = exported.detect(probe, score, None, rows)
        seconds.append(time.perf_counter() - began)
        pairs.append((expect(probe), found))
    share = agreement(pairs, score, rows, tolerance)
    expected, found = pairs[0]
    if share is None and len(found):
        share = _among_candidates(source, probes[0], found, tolerance)
    elif share is None and expected.scores.max(initial=0) > score * tolerance.score:
        share = 0.0
    return share, statistics.median_low(seconds)


def _among_candidates(
    source: Source, probe: Image.Image, found: Detections, tolerance: Tolerance
) -> float:
    """Return the fraction of the export's best boxes that the model also has before NMS.

    Unlike a comparison after NMS, this is not affected by tied scores.
    """
    place = source.settings.place((found.height, found.width))
    outputs = source.model.candidates(place.render(probe, "float32")[None], place.extent)
    boxes, scores = (np.asarray(each[0]) for each in outputs)
    least_iou = min(tolerance.iou, ROUNDED.iou if source.settings.vote else 1)
    # NMS gives an object's second class a new score. The best box is never one.
    found, matched = found[~may_be_lowered(found.scores) | (found.scores == found.scores[0])], []
    for box, score, label in zip(found.boxes[:10], found.scores, found.labels, strict=False):
        rivals, _ = place.to_source(boxes[:, label] if boxes.ndim == 3 else boxes)
        alike = tolerance.allows(scores[:, label], score)
        matched.append((ious(box + MARGIN, rivals[alike] + MARGIN) >= least_iou).any())
    return float(np.mean(matched))


def _scores(source: Source, exported: Detects) -> list[str]:
    if (data := source.scoring) is None or not any(len(sample.labels) for sample in data):
        return []
    data = data.at_most(MOST_SCORED).for_classes(exported.class_names)
    before, after = (score_all(data, detect_all(model, data)) for model in (source.model, exported))
    changes = (f"{key} {before[key] or 0:.3f} -> {after[key] or 0:.3f}" for key in ("AP", "AP50"))
    return [f"On {len(data)} images, from the model to the export: {', '.join(changes)}."]
