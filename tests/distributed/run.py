"""A short seeded run with dropout, EMA and validation: run.py DATA OUT [KEYWORDS AS JSON]"""

import json
import sys

import tensorflow as tf

import tfdet

tf.config.threading.set_intra_op_parallelism_threads(2)  # whose order must not matter
data, out, *rest = sys.argv[1:]
options = {"epochs": 8, "resume": True, "checkpoint_minutes": 1e-6} | json.loads(*rest or ["{}"])
if options.get("strategy") == "mirrored":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tfdet.choose_strategy(options.get("strategy", "auto"))

from helpers import SMALL_FAMILIES  # noqa: E402

model = SMALL_FAMILIES["yolov3"]()
if getattr(strategy.cluster_resolver, "task_id", None):  # as if each had drawn its own weights
    model.weights[0].assign(-model.weights[0])
training, validation = tfdet.load_dataset(data, "train")[:40], tfdet.load_dataset(data, "val")[:5]
try:
    tfdet.train(model, training, out, val_data=validation, **options)
except (tfdet.TfdetError, OSError) as error:
    sys.exit(str(error))
