"""YOLOv3-416 as a float and as an int8 TFLite file: their sizes, and JPEG to boxes in turn.

    PYTHONPATH=tests python benchmarks/tflite_int8.py DATA

DATA is any dataset, to calibrate on. Needs Debian's darknet package, for the cfg and a photo.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from darknet_files import DARKNET, write_weights
from timing import race
from yolov3_opencv import CFG, OBJECTNESS_BIAS, ROUNDS

import tfdet

with tempfile.TemporaryDirectory() as folder:
    write_weights(CFG, weights := Path(folder, "seeded.weights"), objectness=OBJECTNESS_BIAS)
    model, data = tfdet.build_yolov3(weights=weights), tfdet.load_dataset(sys.argv[1])[:20]
    contenders = {}
    for quantize in (None, "int8"):
        file = Path(folder, f"{quantize or 'float32'}.tflite")
        tfdet.export_tflite(model, file, quantize=quantize, data=data if quantize else None)
        name = f"{file.stem}, {file.stat().st_size / 1e6:.1f} MB"
        contenders[name] = partial(tfdet.load(file).detect, DARKNET / "data/dog.jpg")
    race("dog.jpg", contenders, ROUNDS)
