from helpers import ENVIRONMENT, python

GRADIENTS = """
import numpy as np, tensorflow as tf
from tfdet.ops.sparse import weighted_rows
rng = np.random.default_rng(0)
table, weights = (tf.constant(rng.random(shape, "float32")) for shape in ((50, 64), (20000, 16)))
indices, seen = tf.constant(rng.integers(50, size=weights.shape, dtype="int32")), set()
for _ in range(20):
    with tf.GradientTape() as tape:
        tape.watch(table)
        sums = weighted_rows(table, indices, weights)
    seen.add(tape.gradient(sums, table).numpy().tobytes())
print(len(seen))
"""


def test_the_gradient_is_the_same_in_whatever_order_threads_run():
    assert python("-c", GRADIENTS, env=ENVIRONMENT | {"TF_NUM_INTRAOP_THREADS": "4"}) == "1\n"
