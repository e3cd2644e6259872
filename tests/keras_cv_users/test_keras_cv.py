"""Real keras-cv pipelines and backbones. Only the `keras-cv` tox environment installs it."""

from functools import partial

import keras_cv
import numpy as np
import pytest
import tensorflow as tf
from helpers import small_model

import tfdet
from tfdet.data.scenes import SHAPES


def batches(scenes, box_format="xyxy"):
    """As keras-cv's guides make them: ragged, and resized by its own layer."""
    data = tfdet.load_dataset(scenes, "val")
    boxes = tf.ragged.constant([each.boxes.tolist() for each in data], ragged_rank=1)
    classes = tf.ragged.constant([each.labels.tolist() for each in data], "float32")
    images = np.stack([each.image() for each in data]).astype("float32")
    boxes = keras_cv.bounding_box.convert_format(boxes, "xyxy", box_format, images=images)
    dataset = tf.data.Dataset.from_tensor_slices(
        {"images": images, "bounding_boxes": {"boxes": boxes, "classes": classes}}
    )
    resize = keras_cv.layers.Resizing(
        96, 128, pad_to_aspect_ratio=True, bounding_box_format=box_format
    )
    return dataset.ragged_batch(8).map(resize)


def made_dense(batch):
    return batch["images"], keras_cv.bounding_box.to_dense(batch["bounding_boxes"], max_boxes=32)


def test_its_batches_give_the_loss_that_ours_do(trained, scenes):
    model = trained.twin()
    model.compile("adamw")
    expected = model.evaluate(tfdet.load_dataset(scenes, "val").pipeline(model), verbose=0)
    formats = [tfdet.from_keras_cv(batches(scenes, name), name) for name in ("xywh", "rel_yxyx")]
    for dataset in (batches(scenes), batches(scenes).map(made_dense), *formats):
        np.testing.assert_allclose(model.evaluate(dataset, verbose=0), expected, rtol=0.15)
    assert model.predict(batches(scenes), verbose=0)["count"].shape == (16,)


def test_fit_takes_an_augmented_pipeline(scenes):
    model = small_model()
    model.compile("adamw")
    jitter = keras_cv.layers.JitteredResize((96, 128), (0.8, 1.25), bounding_box_format="xyxy")
    flip = keras_cv.layers.RandomFlip(bounding_box_format="xyxy")
    dataset = batches(scenes).map(flip).map(jitter)
    logs = model.fit(dataset, validation_data=batches(scenes), epochs=8, verbose=0).history
    assert logs["loss"][-1] < logs["loss"][0]
    assert np.isfinite(logs["val_loss"]).all()


@pytest.mark.parametrize("box_format", ["xywh", "rel_xyxy"])
def test_boxes_of_another_format_are_refused(trained, scenes, box_format):
    model = trained.twin()
    model.compile("adamw")
    with pytest.raises(tf.errors.InvalidArgumentError, match="from_keras_cv"):
        model.evaluate(batches(scenes, box_format), verbose=0)


# Not by their presets' names, which are fetched from Kaggle even without weights.
WIDTHS, DEPTHS = [16, 32, 48, 64], [1, 1, 1, 1]
RESNET = partial(
    keras_cv.models.ResNetBackbone,
    stackwise_filters=[64] * 4,
    stackwise_blocks=DEPTHS,
    stackwise_strides=[1, 2, 2, 2],
    block_type="basic_block",
)
CSP = partial(keras_cv.models.CSPDarkNetBackbone, stackwise_channels=WIDTHS, stackwise_depth=DEPTHS)
YOLOV8 = partial(keras_cv.models.YOLOV8Backbone, WIDTHS, DEPTHS)


@pytest.mark.parametrize(
    ("make", "build"),
    [
        (RESNET, partial(tfdet.build_faster_rcnn, variant="lite")),
        (CSP, tfdet.build_ssdlite),
        (YOLOV8, partial(tfdet.build_yolov3, variant="lite")),
    ],
    ids=["resnet", "csp", "yolov8"],
)
def test_its_backbones_train_and_save(make, build, scenes, photos, tmp_path):
    backbone = make(include_rescaling=True)
    before = backbone.get_weights()
    model = build(backbone=backbone, class_names=SHAPES, input_size=128, precision="float32")
    tfdet.train(model, tfdet.load_dataset(scenes, "val")[:4], tmp_path, epochs=1)
    assert not all(map(np.array_equal, before, backbone.get_weights(), strict=True))
    found, expected = (
        each.detect(photos[0], 0) for each in (tfdet.load(tmp_path, "float32"), model)
    )
    assert len(expected)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-5)
