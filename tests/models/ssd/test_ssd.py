import keras
import numpy as np
import pytest
from helpers import assert_same_detections, small_backbone

import tfdet
from tfdet.data.scenes import SHAPES


def small_ssd(**options):
    return tfdet.build_ssdlite(
        backbone=small_backbone(), class_names=SHAPES, input_size=(96, 128), **options
    )


def anchors_of(model):
    outputs = model.compute_output_spec(keras.KerasTensor((1, *model.input_size, 3)))
    return sum(level.shape[1] for level in outputs["anchors"])


@pytest.mark.parametrize(
    ("name", "boxes", "parameters"),
    [("ssd300", 8732, 35_641_826), ("ssd512", 24_564, 37_513_116), ("ssdlite", 3234, 3_440_060)],
)
def test_the_published_sizes(name, boxes, parameters):
    model = getattr(tfdet, f"build_{name}")(num_classes=90)
    assert anchors_of(model) == boxes
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == parameters


def test_default_boxes_follow_the_scales_and_the_input_size():
    voc = tfdet.build_ssd300(variant="voc", backbone=small_backbone(), input_size=(300, 600))
    np.testing.assert_allclose(
        voc.anchors[:3], [[60, 30], [84.85, 42.43], [84.85, 21.21]], atol=0.01
    )
    assert voc.anchors.max(axis=0).tolist() == [600, 300]
    own = small_ssd(anchors=[0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
    assert own.anchors[0].tolist() == [32, 24]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_size": 256}, "at least 257"),
        ({"anchors": [0.1, 0.2]}, "7 positive scales"),
        ({"anchors": [[10, 10]]}, "30 anchors"),
        ({"variant": "tiny"}, "coco, voc"),
        ({"weights": __file__}, "torchvision checkpoint"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(tfdet.TfdetError, match=message):
        tfdet.build_ssd300(backbone=small_backbone(), **options)


def test_an_empty_image_teaches_unless_the_recipe_is_the_papers():
    model = small_ssd()
    outputs = model(np.zeros((1, 96, 128, 3), "float32"))
    nothing = {"boxes": np.zeros((1, 0, 4)), "labels": np.zeros((1, 0))}
    assert model.default_loss("paper")(nothing, outputs) == 0
    assert model.default_loss("tuned")(nothing, outputs) > 0


@pytest.mark.slow
def test_a_run_fits_poor_default_boxes_and_its_exports_agree(scenes, photos, tmp_path):
    model = small_ssd(precision="float32", anchors=[0.7] * 7)
    tfdet.train(model, scenes, tmp_path, epochs=9, lr=5e-3)
    assert model.anchors_by_level[0].max() < 0.7 * 96
    assert tfdet.evaluate(tmp_path, scenes, split="test")["AP50"] > 0.5
    expected = model.detect(photos[0])
    for path in (model.export(tmp_path / "served"), model.export(tmp_path / "m.tflite", "litert")):
        assert_same_detections(tfdet.load(path).detect(photos[0]), expected)


def test_one_image_a_step_leaves_the_last_levels_statistics_usable(scenes):
    model = small_ssd()
    model.compile("sgd")
    model.train_on_batch(*next(iter(tfdet.load_dataset(scenes, "val").pipeline(model, 1, True))))
    assert model.get_layer("extra5").norm.moving_variance.numpy().min() > 0
