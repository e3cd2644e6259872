"""Take a few steps of a user's own `fit` with each family: steps.py STRATEGY OUT [CASE...]"""

import sys
from pathlib import Path

import tensorflow as tf

import tfdet

name, out, *cases = sys.argv[1:]
if name == "mirrored":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tfdet.choose_strategy(name)

import keras  # noqa: E402
import numpy as np  # noqa: E402
from helpers import SMALL_FAMILIES, uneven_batch  # noqa: E402

# The second replica gets: no objects; no image; fewer images; most of the objects.
BOX_COUNTS = ((5, 1, 0, 0), (4,), (2, 0, 7), (0, 1, 8, 3))

for case in cases:
    family, _, twist = case.partition("+")
    options = {"gradient_accumulation_steps": 2} if twist else {}
    with strategy.scope():
        model = SMALL_FAMILIES[family]()
        optimizer = keras.optimizers.SGD(
            0.01, 0.9, weight_decay=0.1, global_clipnorm=0.1, **options
        )
        if twist == "scaled":
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, dynamic_growth_steps=2)
        model.compile(optimizer)
        start = model.get_weights()
        batches = [uneven_batch(model.input_size, n, seed) for seed, n in enumerate(BOX_COUNTS)]
        spec = keras.tree.map_structure(
            lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype), batches[0]
        )
        data = tf.data.Dataset.from_generator(batches.__iter__, output_signature=spec)
        history = model.fit(data, verbose=0, shuffle=False).history
        scores = []
        if case == "yolov3":
            one = batches[1][0]  # which leaves a replica with none
            scores = (
                model.predict(one, verbose=0)["scores"][0, :3],
                model.detect(one[0], 0).scores[:3],
            )
    changes = [a.numpy() - b for a, b in zip(model.weights, start, strict=True) if a.trainable]
    parts = [values[0] for key, values in sorted(history.items())]
    task = getattr(strategy.cluster_resolver, "task_id", None) or 0
    np.savez(
        Path(out, f"{case}-{task}.npz"),
        *model.get_weights(),
        moved=np.linalg.norm(np.concatenate(changes, None)),
        parts=parts,
        scores=scores,
    )
