"""Find small objects in a large image by detecting in overlapping tiles and merging the boxes."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tfdet.common.threads import in_threads
from tfdet.detection.detections import Detections
from tfdet.detection.second_classes import second_class_cap
from tfdet.imaging.boxes import ious
from tfdet.imaging.read import ImageSource, Size, read_image
from tfdet.imaging.settings import DEFAULT_SCORE, SAME_OBJECT_IOU, Settings

OVERLAP = 0.25
EDGE = 0.015
"""A box counts as cut by a tile's edge if it is within this fraction of the tile from it."""
SAME_IOU = 0.5
COCO_SIDE = 640
MOST_SHRINKING = 4
CELLS_A_SIDE = 4
"""The number of grid cells along a tile's side. The grid speeds up the search for nearby boxes."""
OUTWARD = np.array([-1, -1, 1, 1])


def default_tile(settings: Settings) -> Size:
    """Return a tile size like that of the training images, so objects have a familiar scale."""
    side = max(settings.input_size)
    size = settings.photo_size or np.multiply(settings.input_size, max(1, COCO_SIDE / side))
    height, width = np.rint(np.multiply(size, min(1, MOST_SHRINKING * side / max(size))))
    return int(height), int(width)


def lay_out(size: Size, tile: Size) -> np.ndarray:
    """Return the fewest evenly spread `x0, y0, x1, y1` windows that overlap enough."""
    spans = []
    for length, side in zip(size, np.minimum(size, tile), strict=True):
        count = 1 + int(np.ceil((length - side) / (side * (1 - OVERLAP))))
        spans.append([(at, at + side) for at in np.linspace(0, length - side, count).astype(int)])
    return np.array([(x0, y0, x1, y1) for (y0, y1), (x0, x1) in itertools.product(*spans)])


def detect_in_tiles(
    source: ImageSource,
    find: Callable[[ImageSource], Detections],
    tile: Size,
    single_label: bool = False,
) -> Detections:
    """Run `find` on the whole image and on each tile, and return their merged boxes."""
    whole = find(source)
    frame, sides = np.array([0, 0, whole.width, whole.height]), np.array(tile[::-1])
    windows = lay_out((whole.height, whole.width), tile)
    if len(windows) == 1:
        return whole
    image = read_image(source)

    def look(window: np.ndarray) -> Detections:
        found = find(image.crop(window.tolist()))
        return replace(found, boxes=found.boxes + np.tile(window[:2], 2).astype("f"), source=source)

    # From the pass over the whole image, keep only the objects that are larger than a tile.
    views = [*in_threads(look, windows), whole.select((_sides(whole.boxes) > sides).any(axis=1))]
    view = np.repeat(np.arange(len(views)), [len(each) for each in views])
    found, windows = whole.joined(views), np.vstack([windows, frame])[view]
    cut = (np.abs(found.boxes - windows) <= EDGE * np.tile(sides, 2)) & (windows != frame)
    # Drop thin boxes that an edge cuts: the overlapping tile shows more of the same object.
    is_thin = np.tile(_sides(found.boxes) < (OVERLAP - 2 * EDGE) * sides, 2)
    order = np.argsort(-found.scores, kind="stable")
    order = order[~(cut & is_thin).any(axis=1)[order]]
    cell = max(tile) / CELLS_A_SIDE
    found = _merge(found.select(order), view[order], windows[order], cut[order], cell)
    return _lower_second_classes(found, cell) if single_label else found


def _lower_second_classes(found: Detections, cell: float) -> Detections:
    """Do what NMS does within a tile, for an object that two tiles give different classes."""
    scores, grid = found.scores.copy(), defaultdict[tuple[int, int], list[int]](list)
    for row in np.flatnonzero(scores >= DEFAULT_SCORE).tolist():
        # Boxes with a high IoU contain each other's centres, so one cell holds all the rivals.
        x, y = (found.boxes[row].reshape(2, 2).mean(axis=0) // cell).astype(int).tolist()
        rivals = [at for at in grid[x, y] if found.labels[at] != found.labels[row]]
        if rivals and ious(found.boxes[row], found.boxes[rivals]).max() > SAME_OBJECT_IOU:
            scores[row] = second_class_cap(scores[row])
        for key in _cells(found.boxes[row], cell):
            grid[key].append(row)
    return replace(found, scores=scores).select(np.argsort(-scores, kind="stable"))


def _cells(box: np.ndarray, cell: float) -> Iterator[tuple[int, int]]:
    """Yield the column and row of each cell of the search grid that the box touches."""
    x0, y0, x1, y1 = (int(side // cell) for side in box.tolist())
    return itertools.product(range(x0, x1 + 1), range(y0, y1 + 1))


def _merge(
    found: Detections, view: np.ndarray, windows: np.ndarray, cut: np.ndarray, cell: float
) -> Detections:
    """Merge the boxes that different views (tiles, or the whole image) have of one object.

    In order of score, each box absorbs its best match from each other view. If a tile's edge cut
    the box, it grows to cover the match. Two boxes match if they have the same class and a high IoU
    within the region that both views show.

    Args:
        found: The boxes of all the views, best first.
        view: The index of the view that each box comes from.
        windows: The corners of that view, for each box.
        cut: Whether each of a box's four sides touches an inner edge of its tile.
        cell: The side of a cell of the search grid, in pixels.
    """
    boxes, kept = found.boxes.copy(), np.ones(len(found), bool)
    views, labels = view.tolist(), found.labels.tolist()

    def cells(row: int) -> Iterator[tuple[int, int, int]]:
        return ((labels[row], x, y) for x, y in _cells(boxes[row], cell))

    grid = defaultdict(list)
    for row in range(len(boxes)):
        for key in cells(row):
            grid[key].append(row)

    for row, box in enumerate(boxes):
        used = {views[row]}
        while kept[row]:
            near = {at for key in cells(row) for at in grid[key] if at > row}
            others = np.array(sorted(at for at in near if kept[at] and views[at] not in used), int)
            touching = (boxes[others, :2] < box[2:]) & (boxes[others, 2:] > box[:2])
            if not len(others := others[touching.all(axis=1)]):
                break
            low = np.tile(np.maximum(windows[row, :2], windows[others, :2]), 2)
            high = np.tile(np.minimum(windows[row, 2:], windows[others, 2:]), 2)
            agreement = ious(box.clip(low, high), boxes[others].clip(low, high))
            if not agreement.max() > SAME_IOU:
                break
            other = others[agreement.argmax()]
            kept[other] = False
            used.add(views[other])
            further = cut[row].any() & ((boxes[other] - box) * OUTWARD > 0)
            for table in (boxes, cut, windows):
                table[row, further] = table[other, further]
    return replace(found, boxes=boxes).select(kept)


def _sides(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(boxes[:, 2:] - boxes[:, :2])
