"""What SSDLite's `detect` spends outside its network, for 80 classes and a decoded photo.

A model that was trained here antialiases as it resizes; an imported one does not.
"""

import itertools
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from keras.tree import flatten
from photos import PHOTO
from timing import race
from torchvision_models import seeded

import tfdet
from tfdet.backends.frozen import as_tensors, frozen
from tfdet.imaging.read import read_image
from tfdet.runtimes.interpreters import Interpreters

BACKGROUND_LEAD = 9.0
"""Added to the seeded logits, so that as many candidates pass as a trained model has."""

model = tfdet.from_torchvision(seeded("ssdlite", PHOTO))
for level, anchors in enumerate(model.anchors_by_level):
    bias = model.get_layer(f"logits{level}").bias
    is_background = np.arange(bias.shape[0]) % (bias.shape[0] // len(anchors)) == 0
    bias.assign_add((BACKGROUND_LEAD * is_background).astype("float32"))

photo = read_image(PHOTO, (480, 640))
canvas = model.settings.place((480, 640)).render(photo, "float32")
outputs = tf.function(lambda images: {f"y{i}": y for i, y in enumerate(flatten(model(images)))})
with frozen(model, "float32", as_tensors):
    traced = outputs.get_concrete_function(canvas[None])
network = Interpreters(
    tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module()).convert()
)
for antialias, score in itertools.product((False, True), (0.25, 0.001)):
    model.settings = model.settings.updated(antialias=antialias)
    passing = np.sum(model.candidates(canvas[None])[1] > score)
    contenders: dict[str, Any] = {
        "network, on LiteRT as in detect": lambda: network(images=canvas[None]) and None,
        "each image of a call": partial(model.finder(score), photo),
        "a call, which checks the weights": partial(model.detect, photo, score),
    }
    title = f"{'trained' if antialias else 'imported'}, score {score}, {passing} candidates"
    alone, each, call = race(title, contenders, rounds=9).values()
    print(f"  around the network: {each / alone - 1:.0%} of its time; {call / alone - 1:.0%}")
