import io
from dataclasses import replace

import numpy as np
import pytest
from helpers import detections
from PIL import Image

from tfdet.imaging.fonts import font_for


def drawn(name, size=(200, 100), **options):
    width, height = size
    found = detections([[0.1 * width, 0.5 * height, 0.9 * width, 0.9 * height]], [0.9], [3])
    image, names = Image.new("RGB", size, "white"), np.array([name], object)
    return replace(found, names=names, source=image, width=width, height=height)


@pytest.mark.parametrize(("one", "other"), [("кот", "пёс"), ("猫", "犬"), ("über", "öber")])
def test_other_scripts_are_written_and_not_boxed(one, other):
    if one == "猫" and font_for(one, 10) is None:
        pytest.skip("no font here has Chinese")
    assert drawn(one).draw() != drawn(other).draw()


def test_a_name_that_no_font_has_becomes_its_number(capsys):
    assert drawn("\U0010fffd").draw() == drawn("class 3").draw()
    assert "No font" in capsys.readouterr().err


def test_captions_grow_with_the_picture_and_leave_the_source_alone():
    inks = []
    for size in ((800, 600), (4000, 3000)):
        found = drawn("cat", size)
        inks.append((np.asarray(found.draw()).max(axis=2) < 100).mean())
        assert np.asarray(found.source).min() == 255
    assert inks[1] == pytest.approx(inks[0], rel=0.4)
    assert inks[0] > 0


def test_a_notebook_gets_a_picture_that_fits():
    assert Image.open(io.BytesIO(drawn("cat", (4000, 3000))._repr_jpeg_())).size == (1024, 768)
