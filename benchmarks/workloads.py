"""What SSD300, SSDLite and Faster R-CNN R50-FPN are given, by us and by torchvision alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from photos import PHOTO
from PIL import Image

SCORE, RATE = 0.25, 1e-6
STEPS = {"ssd300": (4, (300, 300)), "ssdlite": (8, (320, 320)), "faster-rcnn": (2, (480, 640))}
"""The batch and the input size of each model's training step."""
OBJECTS = np.array([[0.16, 0.38, 0.41, 0.94], [0.16, 0.22, 0.74, 0.75], [0.6, 0.13, 0.9, 0.3]])


def limits(name: str) -> dict[str, float]:
    """Return the keywords that give torchvision our threshold and our number of boxes."""
    prefix = "box_" if name == "faster-rcnn" else ""
    return {f"{prefix}score_thresh": SCORE, f"{prefix}detections_per_img": 100}


def batch_for(name: str, times: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the images, and the boxes of each."""
    count, (height, width) = STEPS[name]
    images = np.stack([np.array(Image.open(PHOTO).resize((width, height)))] * count * times)
    return images, (OBJECTS * [width, height, width, height]).astype("float32")


def our_stepper(model: Any, batch: np.ndarray, boxes: np.ndarray) -> Callable[[], None]:
    """Plain SGD with the published losses, in which every layer learns."""
    import keras

    truth = {"boxes": boxes, "labels": np.arange(len(boxes))}
    y = {key: np.stack([value] * len(batch)) for key, value in truth.items()}
    model.unfreeze()
    model.compile(keras.optimizers.SGD(RATE, 0.9), model.default_loss("paper"))

    def step() -> None:
        model.train_on_batch(batch, y)

    return step
