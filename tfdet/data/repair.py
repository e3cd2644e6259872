"""Check annotations against their images. Repair unambiguous faults, and report the rest.

The boxes of all images are checked together, as NumPy is slow on many small arrays.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfdet.common.errors import ImageError
from tfdet.data.formats.finding import stem_and_suffix
from tfdet.data.formats.records import Finding, Findings, Record
from tfdet.data.sample import Sample
from tfdet.imaging.boxes import areas
from tfdet.imaging.read import ORIENTATIONS, Size, read_header

MAX_BOXES = 100_000
# How far a box may extend past the edge, as a fraction of the image's side. It depends on whether
# the annotation declares the right image size: if not, the image may have been resized since.
OVERSHOOT_IF_SIZE = {"right": 0.5, "unknown": 0.15, "wrong": 0.03}


class Frame(NamedTuple):
    """The image's real size, and how a record's coordinates relate to it."""

    size: Size
    orientation: int
    """The EXIF orientation to apply to the boxes, or 1 if they are already upright."""
    declared: str
    """Whether the image size that the annotation declares is "right", "wrong" or "unknown"."""


def to_samples(
    records: Sequence[Record], class_names: Sequence[str], findings: Findings
) -> dict[Record, Sample]:
    """Return a sample for each record with a usable image. Log faults in `findings`."""
    framed = {record: frame for record in records if (frame := _frame(record, findings))}
    records, frames = list(framed), list(framed.values())
    rows = [annotation for record in records for annotation in record.annotations]
    counts = np.array([len(record.annotations) for record in records], int)
    owners, ends = np.repeat(np.arange(len(records)), counts), counts.cumsum()

    def note(found: list[Finding], which: np.ndarray, what: Callable[[int], str]) -> None:
        for row in np.flatnonzero(which).tolist():
            record = records[owners[row]]
            found.append(Finding(record.file, what(row), rows[row].line or record.line))

    def describe(row: int) -> str:
        corners = ", ".join(f"{value:g}" for value in rows[row].box)
        return f"the box [{corners}] in {records[owners[row]].image_name}"

    def misfit(row: int) -> str:
        record, frame = records[owners[row]], frames[owners[row]]
        declared = " but is declared as {1:g}x{0:g}".format(*record.declared_size)
        actual = "{1}x{0}".format(*frame.size) + (declared if frame.declared == "wrong" else "")
        return f"{describe(row)} does not fit the image, which is {actual}"

    written = np.array([annotation.box for annotation in rows], float).reshape(-1, 4)
    sound = (np.abs(written) < 1e9).all(axis=1)
    note(findings.problems, ~sound, lambda row: f"{describe(row)} is not a usable number")
    written[~sound] = 0
    boxes = np.sort(written.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    note(findings.repairs, (boxes != written).any(axis=1), lambda _: "reversed corners swapped")

    is_normalized = np.array([record.is_normalized for record in records], bool)[owners]
    large = np.bincount(owners, boxes.max(axis=1, initial=0) > 1, len(records))[owners] > 0
    fractions = ~is_normalized & ~large & (boxes % 1).any(axis=1)
    note(findings.problems, fractions, lambda row: f"{describe(row)} is in fractions, not pixels")

    limits = np.tile(np.reshape([frame.size[::-1] for frame in frames], (-1, 2)), 2)[owners]
    for at, frame in enumerate(frames):
        if frame.orientation != 1:
            own = slice(ends[at] - counts[at], ends[at])
            size = (1, 1) if records[at].is_normalized else frame.size
            boxes[own] = turn_boxes(boxes[own], size, frame.orientation)
    boxes[is_normalized] *= limits[is_normalized]

    clipped = np.clip(boxes, 0, limits)
    overshoot = np.abs(clipped - boxes)
    allowed = np.array([OVERSHOOT_IF_SIZE[frame.declared] for frame in frames])[owners, None]
    wrong = (overshoot > 1 + allowed * limits).any(axis=1) | (
        (areas(clipped) == 0) & (areas(boxes) > 0)
    )
    note(findings.problems, wrong, misfit)
    usable, keep = sound & ~wrong, areas(clipped) > 0
    # A corner at 0 in a VOC file overshoots by one pixel, and is too common to mention.
    note(
        findings.repairs,
        usable & (overshoot > 1).any(axis=1),
        lambda _: "boxes clipped to their image",
    )
    note(findings.repairs, usable & ~keep, lambda _: "boxes with no area dropped")

    labels = {name: label for label, name in enumerate(class_names)}
    mask_areas = np.array([annotation.area for annotation in rows], float)
    columns = [
        clipped.astype("float32"),
        np.array([labels[annotation.name] for annotation in rows], "int32"),
        np.array([annotation.crowd for annotation in rows], bool),
        np.array([annotation.difficult for annotation in rows], bool),
        np.where(mask_areas > 0, mask_areas, areas(clipped)),
    ]
    boxes, kinds, crowd, hard, area = (column[keep] for column in columns)
    bounds = [0, *np.bincount(owners[keep], minlength=len(records)).cumsum().tolist()]
    return {
        record: Sample(
            record.image or Path(),
            frame.size,
            boxes[own],
            kinds[own],
            crowd[own],
            hard[own],
            area[own],
            record.embedded,
            class_names,
        )
        for record, frame, own in zip(
            records, frames, starmap(slice, pairwise(bounds)), strict=True
        )
    }


def _frame(record: Record, findings: Findings) -> Frame | None:
    def note(found: list[Finding], what: str) -> None:
        found.append(Finding(record.file, what, record.line))

    if record.image is None:
        note(
            findings.problems,
            f"found no image {record.image_name!r}; if it is elsewhere, pass --images",
        )
        return None
    if len(record.annotations) > MAX_BOXES:
        note(findings.problems, f"{record.image_name} has more than {MAX_BOXES:,} boxes")
        return None
    try:
        size, orientation = record.header or read_header(
            record.image if record.embedded is None else record.embedded
        )
    except ImageError as error:
        note(findings.problems, str(error).rstrip("."))
        return None
    if not record.image_name.endswith(name := record.image.name):
        stem, suffix = stem_and_suffix(record.image_name)
        if suffix or stem != stem_and_suffix(name)[0]:
            note(findings.repairs, "stale image names ignored")

    declared = record.declared_size
    if declared == size:
        return Frame(size, 1, "right")
    if declared == size[::-1] and ORIENTATIONS[orientation][0]:
        note(findings.repairs, "images whose boxes were turned upright")
        return Frame(size, orientation, "right")
    if record.is_normalized or not all(0 < side < np.inf for side in declared):
        return Frame(size, 1, "right" if record.is_normalized else "unknown")
    if _looks_enlarged(record, size):
        was, now = ("{1:g}x{0:g}".format(*sides) for sides in (declared, size))
        note(
            findings.problems,
            f"{name} is {now} but is declared as {was}: was it enlarged after "
            "labelling? Scale the boxes, or correct the size",
        )
        return None
    note(findings.repairs, "wrong declared image sizes ignored")
    return Frame(size, 1, "wrong")


def _looks_enlarged(record: Record, size: Size) -> bool:
    """Return whether the image seems to have been scaled up after it was labelled.

    A shrunken image is caught because its boxes do not fit, but an enlarged one needs this check.
    """
    down, across = np.divide(size, record.declared_size)
    corners = np.reshape([annotation.box for annotation in record.annotations], (-1, 2))
    fit = len(corners) and (corners <= record.declared_size[::-1]).all()
    return bool(fit and down > 1.05 and abs(down / across - 1) < 0.02)


def turn_boxes(boxes: np.ndarray, upright_size: Size, orientation: int) -> np.ndarray:
    """Move boxes drawn on the stored pixels to the upright image."""
    swap, mirror_x, mirror_y = ORIENTATIONS[orientation]
    boxes = boxes[:, [1, 0, 3, 2]] if swap else boxes.copy()
    if mirror_x:
        boxes[:, [0, 2]] = upright_size[1] - boxes[:, [2, 0]]
    if mirror_y:
        boxes[:, [1, 3]] = upright_size[0] - boxes[:, [3, 1]]
    return boxes
