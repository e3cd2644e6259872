"""What Keras lets a user pass or set is honoured, or refused with the cause."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    SMALL_FAMILIES,
    assert_agree,
    lively,
    pattern,
    small_model,
    tiny_model,
    uneven_batch,
)

import tfdet
from tfdet.layers.blocks import conv_blocks

IMAGES, TRUTH = uneven_batch((64, 64), [2, 3])


@pytest.mark.parametrize("family", ["yolov1", "yolov2", "yolo9000", "yolov3", "ssd", "faster-rcnn"])
def test_a_box_with_no_area_is_padding(family):
    model = SMALL_FAMILIES[family]()
    images, truth = uneven_batch(model.settings.with_fixed_canvas().input_size, [2, 3])
    model.compile()
    state = [variable.numpy() for variable in model.variables]

    def loss(labels):
        for variable, value in zip(model.variables, state, strict=True):
            variable.assign(value)
        with model.distribute_strategy.scope():
            return model.test_step((images, truth | {"labels": labels}))["loss"]

    assert float(loss(truth["labels"].clip(0))) == pytest.approx(float(loss(truth["labels"])))


def as_dataset(images, truth):
    return (tf.data.Dataset.from_tensors((images, truth)),)


@pytest.mark.parametrize("wrap", [lambda *arrays: arrays, as_dataset], ids=["arrays", "dataset"])
@pytest.mark.parametrize(
    ("images", "changes", "message"),
    [
        (
            IMAGES,
            {"labels": np.where(TRUTH["labels"] < 0, -1, 99)},
            "label 99, but .* has 3",
        ),
        (IMAGES, {"boxes": TRUTH["boxes"] / 64}, "fractions"),
        (IMAGES, {"boxes": TRUTH["boxes"][..., ::-1]}, "not x0, y0, x1, y1"),
        (IMAGES / np.float32(255), {}, "from 0 to 255"),
        (IMAGES[:, :50], {}, "multiple of 32"),
        (IMAGES, {"boxes": TRUTH["boxes"][0]}, r"\(batch, n, 4\)"),
    ],
    ids=["label", "fractions", "corners", "pixels", "size", "shape"],
)
def test_fit_refuses_nonsense_with_the_cause(images, changes, message, wrap):
    model = tiny_model()
    model.compile()
    with pytest.raises(tfdet.TfdetError, match=message):
        model.fit(*wrap(images, TRUTH | changes), verbose=0, shuffle=False)


def test_a_wrong_label_is_found_in_a_later_batch():
    model, wrong = tiny_model(), TRUTH | {"labels": TRUTH["labels"] * 0 + 3}
    model.compile()
    batches = as_dataset(IMAGES, TRUTH)[0].repeat(5).concatenate(as_dataset(IMAGES, wrong)[0])
    with pytest.raises(tfdet.TfdetError, match="label 3"):
        model.fit(batches, verbose=0, shuffle=False)


def test_ragged_targets_train_as_padded_ones_do():
    ragged = {key: tf.RaggedTensor.from_tensor(x, [2, 3]) for key, x in TRUTH.items()}
    losses = []
    for truth in (TRUTH, ragged):
        model = tiny_model()
        model.compile()
        (data,) = as_dataset(IMAGES, truth)
        fitted = model.fit(data, validation_data=data, epochs=2, verbose=0, shuffle=False)
        losses.append(fitted.history["loss"] + fitted.history["val_loss"])
    np.testing.assert_allclose(*losses, rtol=1e-5)


def test_loss_weights_weight_the_named_parts():
    model = tiny_model()
    model.compile()
    plain = model.test_on_batch(IMAGES, TRUTH, return_dict=True)
    model.compile(loss_weights={"box": 3, "class_loss": 0})
    weighted = model.test_on_batch(IMAGES, TRUTH, return_dict=True)
    assert weighted["loss"] == pytest.approx(3 * plain["box_loss"] + plain["objectness_loss"])
    with pytest.raises(tfdet.TfdetError, match="box_loss, "):
        model.compile(loss_weights={"boxes": 3})


def test_compile_keeps_the_arguments_of_a_subclassed_loss():
    class Scaled(tfdet.losses.YoloV2Loss):
        def __init__(self, gain):
            super().__init__()
            self.gain = gain

        def compute(self, *arguments):
            return tuple(self.gain * part for part in super().compute(*arguments))

    model, losses = tiny_model(), []
    for gain in (1, 5):
        model.compile(loss=Scaled(gain))
        losses.append(model.test_on_batch(IMAGES, TRUTH, return_dict=True)["loss"])
    assert losses[1] == pytest.approx(5 * losses[0])


@pytest.mark.parametrize("part", [lambda model: model, lambda model: model.backbone])
def test_setting_trainable_unfreezes(part):
    model = tiny_model()
    everything = len(model.trainable_weights)
    conv_blocks(model)[0].trainable = False  # as pretrained weights leave it
    assert len(model.trainable_weights) < everything
    part(model).trainable = True
    assert len(model.trainable_weights) == everything


def test_export_goes_by_the_suffix_and_tfsmlayer_opens_it(tmp_path):
    model = lively(tiny_model())
    expected = model.detect([pattern()], 0.001)
    model.export(file := tmp_path / "m.tflite")
    assert file.is_file()
    assert_agree(tfdet.load(file).detect([pattern()], 0.001), expected)
    model.export(tmp_path / "served")
    found = keras.layers.TFSMLayer(tmp_path / "served")(pattern()[None].astype("float32"))
    assert float(found["detection_scores"][0, 0]) == pytest.approx(expected[0].scores[0], abs=1e-4)


def test_a_global_mixed_policy_does_not_reach_the_tflite_file(tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = small_model(input_size=64, precision="float32")
        file = tfdet.export_tflite(model, tmp_path / "m.tflite")
        found, expected = (
            each.detect(pattern(), 0.001, None, 9) for each in (tfdet.load(file), model)
        )
    finally:
        keras.config.set_dtype_policy("float32")
    np.testing.assert_allclose(found.scores[0], expected.scores[0], rtol=1e-3)
