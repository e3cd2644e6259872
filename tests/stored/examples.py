"""The model and the run behind the stored files. Stored runs resume only if these stay the same."""

from dataclasses import replace

import keras
import numpy as np
from helpers import lively, pattern, sample

import tfdet
from tfdet.data.dataset import Dataset
from tfdet.layers.blocks import ConvBlock

CLASSES = ("circle", "square", "triangle")
PERIOD = 37  # weights that repeat pack into a few kilobytes
STOPPED_AT = 15


def repeating(model):
    rng = np.random.default_rng(0)
    for weight in model.weights:
        values = rng.normal(size=PERIOD)
        values = np.resize(values - values.mean(), weight.shape)
        weight.assign(values if values.ndim > 1 else weight.numpy() + 0.05 * values)
    return model


def smallest_model():
    images = keras.Input((None, None, 3))
    backbone = keras.Model(images, ConvBlock(8, 5, 32)(keras.layers.Rescaling(1 / 255)(images)))
    model = tfdet.build_yolo9000(backbone=backbone, class_names=CLASSES, input_size=64)
    return lively(repeating(model))


def train_in(folder, callbacks):
    """Train on wide and tall images, which are enough for some to be held out."""
    samples = []
    for index in range(110):
        pixels = np.roll(pattern(), index // 2, 1)[:48].swapaxes(0, index % 2)
        box = [index % 9, 5, 30 + index % 13, 40]
        one = sample([box], [index % 3], path=f"{index}.png", size=pixels.shape[:2])
        samples.append(replace(one, embedded=pixels))
    options = {"epochs": 2, "resume": True, "report": False, "callbacks": callbacks}
    return tfdet.train(smallest_model(), Dataset(samples, CLASSES), folder, **options)
