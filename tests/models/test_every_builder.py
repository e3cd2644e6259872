from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import FORMS, build_form, large_but_for

import tfdet
from tfdet.data.scenes import SHAPES

HEAVY_FORMS = {"yolov1", "yolov3-spp", "ssd512", "faster-rcnn-v2"}
# RoI max pooling cannot place a box within a cell, and YOLO9000 has one small anchor a cell.
LARGER_INPUTS = {"faster-rcnn-vgg16": (288, 384), "yolo9000": (160, 224)}


def awkward_batch(size):
    """An image with no objects, one with 500, and one with a pixel and boxes on the edges."""
    rng, (height, width) = np.random.default_rng(0), size
    boxes, labels = np.zeros((3, 500, 4), "float32"), np.full((3, 500), -1)
    corners = np.sort(rng.random((500, 2, 2)), axis=1) * [width, height]
    boxes[1], labels[1] = corners.reshape(500, 4), rng.integers(3, size=500)
    boxes[2, :3] = [[9, 9, 10, 10], [width - 20, height - 5, width, height], [0, 0, width, height]]
    labels[2, :3] = 0, 1, 2
    return rng.uniform(0, 255, (3, *size, 3)).astype("float32"), {"boxes": boxes, "labels": labels}


@pytest.mark.slow
@pytest.mark.parametrize("form", large_but_for(FORMS.keys() - HEAVY_FORMS, FORMS))
def test_awkward_objects_give_finite_gradients_and_saving_round_trips(form, tmp_path):
    model = build_form(form, class_names=SHAPES, precision="float32")
    model.compile("sgd")
    x, y = awkward_batch(model.input_size)
    for rows in (slice(3), slice(1)):  # the empty image in company, and alone
        with tf.GradientTape() as tape:
            truth = {key: value[rows] for key, value in y.items()}
            loss = model.compute_loss(x[rows], truth, model(x[rows], training=True))
        gradients = tape.gradient(loss, model.trainable_variables)
        assert 0 < loss < np.inf
        assert 0 < tf.linalg.global_norm(gradients) < np.inf
        assert all(gradient is not None for gradient in gradients)

    model.save(tmp_path / "m.keras")
    loaded = tfdet.load(tmp_path / "m.keras", "float32")
    (tmp_path / "m.keras").unlink()
    assert (type(loaded), loaded.settings) == (type(model), model.settings)
    for before, after in zip(model.candidates(x[2:]), loaded.candidates(x[2:]), strict=True):
        assert np.ptp(before) > 0
        np.testing.assert_array_equal(after, before)


@pytest.mark.slow
@pytest.mark.lengthy
@pytest.mark.parametrize("classes", large_but_for([3], [1, 3]))
@pytest.mark.parametrize("form", large_but_for(["ssdlite"], FORMS))
def test_eight_images_can_be_learnt_by_heart(form, classes, scenes, tmp_path):
    data = tfdet.load_dataset(scenes, "val")[:8]
    if classes == 1:
        data = data.for_classes(["shape"], dict.fromkeys(SHAPES, "shape"))
    darknet = form.startswith("yolo") and form != "yolov3-lite"
    model = build_form(form, class_names=data.class_names, weights=None if darknet else "imagenet")
    model.settings = model.settings.updated(input_size=LARGER_INPUTS.get(form))
    unchanged = replace(tfdet.RECIPES["faster-rcnn"]["paper"].augment, flip_horizontal=0)
    tuned = tfdet.RECIPES.get(model.name, tfdet.RECIPES[model.family])["tuned"]
    recipe = replace(tuned, augment=unchanged, weight_decay=0)
    epochs = 100 if form.startswith(("yolo", "ssdlite", "faster-rcnn-v2")) else 40
    tfdet.train(model, data, tmp_path, recipe=recipe, epochs=epochs, batch_size=4, val_split="none")
    del model
    keras.backend.clear_session()

    loaded = tfdet.load(tmp_path)
    (tmp_path / "model.keras").unlink()
    assert tfdet.evaluate(loaded, data)["AP50"] >= 0.9
    found = loaded.detect([sample.path for sample in data])
    assert max(detections.scores.max(initial=0) for detections in found) > 0.5
