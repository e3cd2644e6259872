"""Print where each optimizer takes a weight in four steps on two replicas, and on one.

With the argument "public", Keras's private update steps are gone.
"""

import json
import sys

import keras
import numpy as np
import tensorflow as tf

from tfdet.backends.replicated import Replicated

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
kinds = keras.optimizers
OPTIMIZERS = {
    "nadam": lambda: kinds.Nadam(0.1),
    "clipped": lambda: kinds.SGD(0.1, clipnorm=1.0, use_ema=True),
    "accumulated": lambda: kinds.AdamW(0.1, gradient_accumulation_steps=2, weight_decay=0.5),
    "scaled": lambda: kinds.LossScaleOptimizer(kinds.SGD(0.1, global_clipnorm=1.0)),
    "several": lambda: kinds.MultiOptimizer(kinds.OptimizerMap(kinds.SGD(0.1))),
}
if "public" in sys.argv:
    sys.modules["keras.src.optimizers.base_optimizer"] = None
    del OPTIMIZERS["accumulated"]


def trained(strategy, make):
    with strategy.scope():
        x = keras.Input((1,))
        model = Replicated(x, {"y": keras.layers.Dense(1, kernel_initializer="ones")(x)})
        model.compile(make(), loss={"y": "mse"})
    data = np.arange(16, dtype="float32")[:, None] / 8
    model.fit(data, {"y": -data}, batch_size=4, shuffle=False, verbose=0)
    is_local = "_all_reduce_sum_gradients" in vars(model.optimizer)
    return {"weights": np.concatenate(model.get_weights(), None).tolist(), "is_local": is_local}


strategies = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), tf.distribute.get_strategy()
print(
    json.dumps({name: [trained(s, make) for s in strategies] for name, make in OPTIMIZERS.items()})
)
