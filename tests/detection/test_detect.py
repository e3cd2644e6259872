import numpy as np
import pytest
from helpers import assert_same_detections
from PIL import Image

import tfdet
from tfdet.imaging.draw import class_colour


def test_every_kind_of_source_gives_the_same(trained, photos):
    path = photos[0]
    pixels = np.array(Image.open(path))
    expected = trained.detect(path)
    sources = [str(path), path.read_bytes(), Image.open(path), pixels, pixels.astype("float32")]
    for found in [*trained.detect(sources), *trained.detect(pixels[None]), trained.detect(pixels)]:
        assert_same_detections(found, expected, pixels=0, score=0)
    assert trained.detect([]) == []


def test_an_image_is_unaffected_by_its_batch(trained, photos):
    others = [np.zeros((1, 1, 3), "uint8"), np.zeros((3000, 7, 3), "uint8")]
    found = trained.detect([others[0], photos[0], others[1]])
    assert_same_detections(found[1], trained.detect(photos[0]), pixels=0, score=0)


def test_boxes_are_in_source_pixels(trained, photos):
    small = trained.detect(photos[0], score=0.5)
    large = trained.detect(Image.open(photos[0]).resize((1600, 1200)), score=0.4)
    assert (large.width, large.height) == (1600, 1200)
    assert len(small) > 0
    for box in small.boxes:
        assert np.abs(large.boxes / 10 - box).max(axis=1).min() < 2


def test_thresholds(trained, photos):
    everything = trained.detect(photos[0], score=0.001)
    assert (np.diff(everything.scores) <= 0).all()
    assert (
        0
        < len(trained.detect(photos[0], score=0.3))
        == (everything.scores >= 0.3).sum()
        < len(everything)
    )
    assert len(trained.detect(photos[0], score=0, max_detections=2)) == 2
    assert len(trained.detect(photos[0], score=0, max_detections=300, iou=1)) > 100
    assert len(trained.detect(photos[0], score=1)) == 0


@pytest.mark.parametrize(
    "options", [{"score": 25}, {"iou": -1}, {"max_detections": 0}, {"size": 100}]
)
def test_bad_options_are_refused(trained, photos, options):
    with pytest.raises(tfdet.TfdetError):
        trained.detect(photos[0], **options)


def test_drawing_outlines_each_box_in_its_class_colour(trained, photos):
    found = trained.detect(photos[0]).select([0])
    picture = found.draw()
    x0, _, x1, y1 = found.boxes[0]
    assert picture.size == (160, 120)
    assert picture.getpixel((int((x0 + x1) / 2), min(int(y1), 119))) == class_colour(
        found.labels[0]
    )
