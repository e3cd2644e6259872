"""YOLOv3-416 from JPEG to boxes: against OpenCV DNN and plain Keras, and in int8 OpenVINO.

The weights are seeded, so each photo gets the threshold that a realistic number of boxes pass.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yolov3_peers as peers
from arithmetic import print_share
from darknet_files import DARKNET, write_weights
from photos import PHOTOS, small_to_large
from timing import race

import tfdet
from tfdet.imaging.read import read_header
from tfdet.models.detector import Detector

CFG = DARKNET / "cfg/yolov3.cfg"
OBJECTNESS_BIAS, CANDIDATES = -2.0, 100


def threshold(model: Detector, photo: Path) -> float:
    canvas = model.settings.place(read_header(photo)[0]).render(photo, "float32")
    return float(np.sort(model.candidates(canvas[None])[1], axis=None)[-CANDIDATES])


def main(folder: Path) -> None:
    write_weights(CFG, weights := folder / "seeded.weights", objectness=OBJECTNESS_BIAS)
    default, exact = (tfdet.build_yolov3(weights=weights, precision=p) for p in ("auto", "float32"))
    network, photos = peers.plain_network(exact), small_to_large(folder)
    inputs = {size: (photo, threshold(exact, photo)) for size, photo in photos.items()}
    floats: dict[str, Callable[..., Any]] = {
        "OpenCV DNN": peers.with_opencv(weights, CFG),
        "Keras, combined NMS": peers.with_keras(exact, network),
        "tfdet": default.detect,
        "tfdet, float32": exact.detect,
    }
    for size, (photo, score) in inputs.items():
        seconds = race(size, {name: partial(find, photo, score) for name, find in floats.items()})
        print_share(default, default.settings.place(read_header(photo)[0]).canvas, seconds["tfdet"])

    integers = {
        f"OpenVINO, {name}": find for name, find in peers.with_openvino(exact, network).items()
    }
    calibration = tfdet.make_dataset(
        PHOTOS, [np.zeros((0, 4))] * len(PHOTOS), [[]] * len(PHOTOS), exact.class_names
    )
    for quantize, canvas in ((None, "416"), ("int8", "416"), ("int8", "320x416")):
        file = folder / f"{quantize or 'float32'}-{canvas}.tflite"
        tfdet.export_tflite(exact, file, quantize=quantize, data=calibration, size=canvas)
        integers[f"{file.name}, {file.stat().st_size / 1e6:.0f} MB"] = tfdet.load(file).detect
    for size, (photo, score) in inputs.items():
        race(size, {name: partial(find, photo, score) for name, find in integers.items()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
