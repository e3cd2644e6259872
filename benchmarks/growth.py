"""What SSD's matching, COCO's metrics and repeated `detect` cost at one and ten times the size."""

from timing import in_new_process

MATCHING = """
import numpy as np, tensorflow as tf, tfdet
from memory import peak_megabytes
objects, rng = int(sys.argv[1]), np.random.default_rng(0)
def boxes(count):
    low = rng.uniform(0, 450, (8, count, 2))
    return np.concatenate([low, low + rng.uniform(10, 60, low.shape)], axis=2, dtype="float32")
outputs = {"logits": [tf.zeros((8, 24564, 4))], "deltas": [tf.zeros((8, 24564, 4))]}
outputs["anchors"] = [tf.constant(boxes(24564))]
loss, before = tf.function(tfdet.losses.MultiBoxLoss().parts), peak_megabytes()
loss({"boxes": boxes(objects), "labels": np.zeros((8, objects), "int32")}, outputs)
print(f"SSD512's loss on 8 images of {objects} objects: {peak_megabytes() - before} MB more")
"""
METRICS = """
import time, tfdet
from generated_results import CLASS_NAMES, generate
from memory import peak_megabytes
from tfdet.evaluation.coco import coco_metrics
samples, found = generate(int(sys.argv[1]))
data, began = tfdet.Dataset(samples, CLASS_NAMES), time.perf_counter()
score = coco_metrics(data, found)["AP"]
cost = f"{time.perf_counter() - began:.1f} s and {peak_megabytes()} MB"
print(f"COCO's metrics for {len(data):,} images: AP {score:.6f} in {cost}")
"""
GATHER = """
import time, numpy as np, tensorflow as tf, tfdet
model, calls = tfdet.build_yolov3(variant="lite", num_classes=3), int(sys.argv[1])
tf.gather(model.weights[0].value, [0])
model.detect(image := np.zeros((240, 320, 3), "uint8"))
began = time.perf_counter()
for _ in range(calls):
    model.detect(image)
print(f"{calls} calls of detect after a tf.gather on a weight: {time.perf_counter() - began:.2f} s")
"""

for code, size in ((MATCHING, 30), (METRICS, 2000), (GATHER, 1)):
    for factor in (1, 10):
        print(in_new_process(code, factor * size), end="", flush=True)
