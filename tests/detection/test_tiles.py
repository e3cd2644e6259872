import numpy as np
import pytest
from helpers import mosaic
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tfdet
from tfdet.detection.tiles import OVERLAP, detect_in_tiles, lay_out
from tfdet.imaging.read import read_image

sides = st.integers(32, 900)


@given(st.tuples(sides, sides), st.tuples(sides, sides))
def test_tiles_cover_the_image_and_overlap(size, tile):
    windows = lay_out(size, tile)
    for axis, (length, side) in enumerate(zip(size[::-1], tile[::-1], strict=True)):
        spans = np.unique(windows[:, axis::2], axis=0)
        assert (spans[0, 0], spans[-1, 1]) == (0, length)
        assert set(spans[:, 1] - spans[:, 0]) == {min(length, side)}
        assert (spans[:-1, 1] - spans[1:, 0] > OVERLAP * side - 1).all()


def find_patches(image):
    """A perfect detector of patches of one colour each, whose scores vary with the view."""
    pixels = np.asarray(read_image(image))[..., 0]
    places = [np.argwhere(pixels == shade)[:, ::-1] for shade in np.unique(pixels[pixels > 0])]
    boxes = np.float32([[*at.min(axis=0), *at.max(axis=0) + 1] for at in places]).reshape(-1, 4)
    scores, labels = np.float32(0.5 + boxes.sum(axis=1) % 7 / 20), np.zeros(len(boxes), "int32")
    return tfdet.Detections(boxes, scores, labels, labels.astype(str), *pixels.shape[::-1], image)


@given(st.integers(0, 10**6))
def test_each_object_comes_out_once_and_whole_wherever_the_seams_fall(seed):
    rng, image, boxes = np.random.default_rng(seed), Image.new("RGB", (400, 300)), []
    for shade in range(1, 30):
        low = rng.integers(0, [390, 290])
        box = np.hstack(
            [low, np.minimum(low + rng.integers(8, 40 if shade > 2 else 170, 2), [400, 300])]
        )
        if image.crop(box.tolist()).getbbox() is None:
            image.paste((shade, 0, 0), box.tolist())
            boxes.append(box.tolist())
    assert sorted(detect_in_tiles(image, find_patches, (96, 128)).boxes.tolist()) == sorted(boxes)


def test_a_mosaic_scores_as_its_parts_do(trained, scenes):
    test = tfdet.load_dataset(scenes, "test")
    large = tfdet.Dataset([mosaic(test, 8, 5)], test.class_names)
    single, whole, tiled = (
        tfdet.evaluate(trained, data, metric="voc12", tile=tile)["AP50"]
        for data, tile in ((test, False), (large, False), (large, True))
    )
    assert tiled > single - 0.05 > whole + 0.3
    assert len(trained.detect(large[0].source, tile=True)) > 100
    assert len(trained.detect(large[0].source, tile=True, max_detections=7)) == 7
    with pytest.raises(tfdet.TfdetError, match="at least 32"):
        trained.detect(large[0].source, tile=1)
