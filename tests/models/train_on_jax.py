"""Train each family with KERAS_BACKEND=jax and no TensorFlow: train_on_jax.py DATA OUT"""

import sys
from pathlib import Path

sys.modules["tensorflow"] = None  # as if it were not installed

import keras  # noqa: E402
import numpy as np  # noqa: E402
from helpers import SMALL_FAMILIES  # noqa: E402

import tfdet  # noqa: E402

assert keras.backend.backend() == "jax"
data, out = tfdet.load_dataset(sys.argv[1], "val")[:2], Path(sys.argv[2])
for family, build in SMALL_FAMILIES.items():
    model = build()
    model.compile(keras.optimizers.Adam(1e-3))
    losses = model.fit(data.pipeline(model, 2), epochs=30, verbose=0).history["loss"]
    model.save(out / f"{family}.keras")
    images, _ = data.pipeline(model, 2)[0]
    found = model.detect(images[0], 0.001) if family == "yolov3" else None
    scores = model.predict(images, verbose=0)["scores"]
    np.savez(
        out / family,
        losses=losses,
        images=images,
        scores=scores,
        best=found.scores[:3] if found else [],
    )
