import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdet
from tfdet.backbones.build import build_backbone
from tfdet.backbones.freeze import freeze_for_fine_tuning
from tfdet.layers.blocks import ConvBlock, walk


def own_backbone(size, levels=5):
    maps = [images := keras.Input((size, size, 3))]
    for _ in range(levels):
        maps.append(keras.layers.Conv2D(4, 3, 2, "same")(maps[-1]))
    return keras.Model(images, {f"map{9 - i}": x for i, x in enumerate(maps[1:])})


def test_darknet53_has_52_convolutions():
    assert (
        sum(isinstance(layer, ConvBlock) for layer in walk(build_backbone("darknet53", [32]))) == 52
    )


@pytest.mark.parametrize("size", [None, 224])
def test_the_strides_of_a_users_backbone_are_read_off_its_shapes(size, tmp_path):
    model = tfdet.build_yolov3(variant="lite", num_classes=1, backbone=own_backbone(size))
    x = np.ones((1, 64, 96, 3))
    assert [output.shape[1:3] for output in model(x)] == [(2, 3), (4, 6), (8, 12)]
    model.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(tfdet.load(tmp_path / "m.keras")(x)[2], model(x)[2])


def test_a_backbone_without_the_strides_is_refused():
    with pytest.raises(tfdet.TfdetError, match=r"strides \[8, 16, 32\].*\[2, 4, 8\]"):
        tfdet.build_yolov3(backbone=own_backbone(None, levels=3))


def test_fine_tuning_freezes_the_first_layers_and_all_normalisation():
    backbone = build_backbone("resnet18", [32])
    freeze_for_fine_tuning(backbone)
    learning = {weight.path.split("-")[0] for weight in backbone.trainable_weights}
    assert learning == {"layer3", "layer4"}
    assert {weight.name for weight in backbone.trainable_weights} == {"kernel"}


def test_a_lambda_layer_is_saved_as_its_operations(tmp_path):
    def backbone(function):
        layers = [keras.layers.Lambda(function), keras.layers.Conv2D(4, 1, 32)]
        return keras.Sequential([keras.Input((None, None, 3)), *layers])

    model = tfdet.build_yolo9000(backbone=backbone(lambda x: x / 255), num_classes=1)
    model.save(tmp_path / "m.keras")
    x = np.full((1, 32, 32, 3), 200, "float32")
    np.testing.assert_array_equal(tfdet.load(tmp_path / "m.keras")(x), model(x))
    with pytest.raises(tfdet.TfdetError, match=r"keras\.ops"):
        tfdet.build_yolo9000(backbone=backbone(lambda x: tf.nn.relu(x)))
