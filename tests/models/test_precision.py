import keras
import numpy as np
import tensorflow as tf

from tfdet.layers.blocks import ConvBlock
from tfdet.layers.precision import computing_in


def test_layers_that_train_in_float32_fit_in_among_those_in_bfloat16():
    keras.utils.set_random_seed(0)
    images = x = keras.Input((None, None, 3))
    for width, side in ((16, 5), (24, 3), (32, 3)):
        x = ConvBlock(width, 3, 2)(x)
        x = keras.layers.Add()([x, ConvBlock(width, side, depthwise=True)(x)])
    model, rng = keras.Model(images, x), np.random.default_rng(0)
    pixels, wanted = (rng.random(shape, "float32") for shape in ((4, 64, 64, 3), (4, 8, 8, 32)))
    gradients = []
    for precision in ("float32", "bfloat16"):
        with computing_in(model, precision, training=True), tf.GradientTape() as tape:
            errors = tf.cast(model(pixels, training=True), "float32") - wanted
            loss = tf.nn.l2_loss(errors)
        gradients.append(tape.gradient(loss, model.trainable_weights))
    for exact, mixed in zip(*gradients, strict=True):
        assert 0 < np.linalg.norm(mixed - exact) < 0.3 * np.linalg.norm(exact)
