"""CPU time to merge the boxes of an image's tiles, at one and ten times the area."""

import time

import numpy as np
from PIL import Image

from tfdet.detection.detections import Detections
from tfdet.detection.tiles import detect_in_tiles
from tfdet.imaging.read import ImageSource, read_image

TILE = 320, 320
SPACING, SIDE = 32, 24
"""A tile shows 100 objects."""


def find(source: ImageSource) -> Detections:
    """Stand in for a model. The first pixel says where in the grid of objects the tile lies."""
    image = read_image(source)
    left, top, _ = np.asarray(image.crop((0, 0, 1, 1)), int).ravel()
    corners = np.mgrid[: TILE[1] : SPACING, : TILE[0] : SPACING].reshape(2, -1).T - [left, top]
    boxes = np.hstack([corners, corners + SIDE]).clip(0).astype("float32")
    boxes = boxes[(boxes[:, 2:] > 0).all(axis=1)]
    scores = (0.5 + boxes.sum(axis=1) % 7 / 20).astype("float32")
    labels = np.zeros(len(boxes), "int32")
    return Detections(boxes, scores, labels, labels.astype(str), *image.size, source)


for megapixels in (10, 100):
    side = round(1000 * megapixels**0.5)
    pixels = np.zeros((side, side, 3), "uint8")
    pixels[..., 0], pixels[..., 1] = np.ix_(*[np.arange(side) % SPACING] * 2)[::-1]
    slide = Image.fromarray(pixels)
    began = time.process_time()
    found = detect_in_tiles(slide, find, TILE)
    print(f"{megapixels:4} megapixels: {len(found):6} boxes in {time.process_time() - began:.1f} s")
