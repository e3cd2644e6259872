import shutil

import pytest
import tensorflow as tf
from helpers import assert_agree, assert_served, build_form, large_but_for, lively
from PIL import Image

import tfdet
from tfdet.data.scenes import SHAPES
from tfdet.zoo.builders import BUILDERS

ONE_OF_EACH = "yolov1-tiny", "yolo9000", "yolov3-lite", "ssdlite", "faster-rcnn"
BEST = {"score": 0.001, "max_detections": 100}


@pytest.mark.slow
@pytest.mark.parametrize("name", large_but_for(ONE_OF_EACH, BUILDERS))
def test_both_exports_match_keras(name, shared, tmp_path):
    model = lively(build_form(name, class_names=SHAPES))
    photos = [Image.open(shared / f"datasets/raccoon/images/raccoon-{n}.jpg") for n in (1, 3)]
    photos[1:] = photos[1].rotate(90, expand=True), Image.new("RGB", (70, 90))
    # Resized beforehand, as a random network magnifies the rounding in which resizers differ.
    images = [model.settings.place(photo.size[::-1]).fit(photo) for photo in photos]
    expected = model.detect(images, **BEST)

    served = tfdet.export_saved_model(model, tmp_path / "served")
    assert_agree(tfdet.load(served).detect(images, **BEST), expected)
    batch = tf.stack([tf.io.encode_png(image) for image in images])
    outputs = tf.saved_model.load(str(served)).signatures["serving_default"](batch)
    assert_served({key: x.numpy() for key, x in outputs.items()}, expected)
    shutil.rmtree(served)

    file = tfdet.export_tflite(model, tmp_path / "m.tflite")
    model.settings = model.settings.with_fixed_canvas()
    assert_agree(tfdet.load(file).detect(images, **BEST), model.detect(images, **BEST))
    file.unlink()
