"""Store a small model of each family in today's format, with what it finds.

    PYTHONPATH=tests python tests/stored/write.py

Run it when the format version rises. It never replaces a file: those are what releases wrote.
"""

import json
import lzma
import tempfile
from pathlib import Path

import numpy as np
from helpers import SMALL_FAMILIES, lively, pattern, small_two_stage

import tfdet
from tfdet.models.detector import FORMAT_VERSION

MODELS = SMALL_FAMILIES | {
    "ssdlite": lambda: tfdet.build_ssdlite(num_classes=2, input_size=64),
    "faster-rcnn-v2": lambda: small_two_stage(variant="v2"),
}
PERIOD = 37  # weights that repeat pack into a few kilobytes

folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
folder.mkdir(exist_ok=True)
for name, build in MODELS.items():
    if (folder / f"{name}.json").exists():
        continue
    model, rng = build(), np.random.default_rng(0)
    for weight in model.weights:
        values = rng.normal(size=PERIOD)
        values = np.resize(values - values.mean(), weight.shape)
        weight.assign(values if values.ndim > 1 else weight.numpy() + 0.05 * values)
    found = lively(model).detect(pattern(), 0.001)
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch, "model.keras"))
        (folder / f"{name}.keras.xz").write_bytes(lzma.compress(file.read_bytes()))
    (folder / f"{name}.json").write_text(json.dumps(found.select(slice(3)).to_dict()) + "\n")
