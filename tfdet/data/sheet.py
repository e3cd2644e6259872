"""Draw a contact sheet of samples, as they are labelled and after augmentation."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfdet.data.augment import Augmentation
from tfdet.data.pipeline import Batches
from tfdet.data.sample import Sample
from tfdet.imaging.draw import draw_boxes
from tfdet.imaging.settings import Settings

COLUMNS, ROWS, SIDE, GAP = 4, 2, 416, 8


def draw_sheet(samples: Sequence[Sample], class_names: Sequence[str]) -> Image.Image:
    """Return a grid of up to eight labelled images, above the same images augmented."""
    chosen = [
        samples[i] for i in np.random.default_rng(0).permutation(len(samples))[: COLUMNS * ROWS]
    ]
    settings = Settings(tuple(class_names) or ("",), (SIDE, SIDE))
    halves = [
        Batches(chosen, settings, len(chosen), augment)[0]
        for augment in (None, Augmentation().suiting(class_names))
    ]
    _, height, width, _ = np.add(halves[0][0].shape, GAP).tolist()
    rows = -(-len(chosen) // COLUMNS)
    sheet = Image.new("RGB", (min(COLUMNS, len(chosen)) * width, 2 * rows * height), "white")
    for half, batch in enumerate(halves):
        for place, (pixels, boxes, labels) in enumerate(zip(*batch, strict=True)):
            boxes, labels = boxes[labels >= 0], labels[labels >= 0]
            tile = draw_boxes(
                Image.fromarray(pixels), boxes, labels, [class_names[i] for i in labels]
            )
            row, column = divmod(place, COLUMNS)
            sheet.paste(tile, (column * width + GAP // 2, (half * rows + row) * height + GAP // 2))
    return sheet
