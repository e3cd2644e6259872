"""How `fit` slows with more classes and more objects in an image."""

from functools import partial
from typing import Any

import numpy as np
from photos import PHOTO
from timing import race

import tfdet

BATCH, STEPS = 8, 3
BUILDERS: dict[str, Any] = {
    "yolov3-lite": partial(tfdet.build_yolov3, variant="lite"),
    "ssdlite": tfdet.build_ssdlite,
    "faster-rcnn": partial(tfdet.build_faster_rcnn, backbone="resnet18", input_size=320),
}


def epoch(name: str, classes: int, objects: int) -> Any:
    rng, images = np.random.default_rng(0), BATCH * STEPS
    low = rng.uniform(0, 500, (images, objects, 2))
    boxes = np.concatenate([low, low + rng.uniform(20, 70, low.shape)], axis=2)
    labels, names = rng.integers(classes, size=(images, objects)), list(map(str, range(classes)))
    data = tfdet.make_dataset([PHOTO] * images, boxes, labels, names)
    model = BUILDERS[name](class_names=names)
    model.freeze(4)
    model.compile()
    pipeline = data.pipeline(model, BATCH, training=True)
    return partial(model.fit, pipeline, shuffle=False, verbose=0)


for each in BUILDERS:
    cases = {
        f"{c} classes, {n} objects": epoch(each, c, n) for c, n in ((1, 3), (80, 3), (80, 500))
    }
    race(f"{each}, an image", cases, rounds=2, images=BATCH * STEPS)
