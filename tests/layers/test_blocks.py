import keras
import numpy as np
import pytest
import tensorflow as tf

from tfdet.layers.batch_norm import BatchNorm
from tfdet.layers.blocks import ConvBlock, Upsample

rng = np.random.default_rng(0)
X = rng.normal(3, 2, (2, 8, 10, 4)).astype("float32")


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 1), (3, 2), (5, 2)])
def test_a_folded_block_equals_the_stock_layers(size, stride, depthwise):
    block = ConvBlock(4, size, stride, depthwise=depthwise)
    block.build(X.shape)
    block.set_weights([rng.uniform(0.2, 1, weight.shape) for weight in block.weights])
    stock = keras.Sequential(
        [
            keras.Input(X.shape[1:]),
            keras.layers.ZeroPadding2D(size // 2),
            keras.layers.Conv2D(4, size, stride, groups=4 if depthwise else 1, use_bias=False),
            keras.layers.BatchNormalization(epsilon=1e-5),
            keras.layers.LeakyReLU(0.1),
        ]
    )
    stock.set_weights(block.get_weights())
    np.testing.assert_allclose(block(X - 3), stock(X - 3), atol=1e-4)


def test_fused_normalisation_equals_the_stock_layer_with_its_gradient():
    results = []
    for layer in (BatchNorm(), keras.layers.BatchNormalization()):
        with tf.GradientTape() as tape:
            tape.watch(x := tf.constant(X))
            y = layer(x, training=True)
        results.append([y, *tape.gradient(y, [x, *layer.trainable_weights], tf.sin(x))])
    for fused, stock in zip(*results, strict=True):
        np.testing.assert_allclose(fused, stock, atol=1e-4)


def test_statistics_are_usable_after_one_step_and_then_move_slowly():
    block = ConvBlock(4, 3)
    learning = block(X, training=True)
    np.testing.assert_allclose(block(X), learning, atol=0.02)
    mean = block.norm.moving_mean.numpy()
    block(2 * X, training=True)
    np.testing.assert_allclose(block.norm.moving_mean, 1.1 * mean, rtol=1e-4)


def test_frozen_normalisation_stays_in_inference_mode():
    block = ConvBlock(4, 3, frozen_norm=True)
    np.testing.assert_array_equal(block(X, training=True), block(X))
    assert not block.norm.moving_mean.numpy().any()


@pytest.mark.parametrize("training", [False, True])
def test_upsampling_repeats_pixels(training):
    np.testing.assert_array_equal(Upsample()(X, training=training), X.repeat(2, 1).repeat(2, 2))
