"""The arithmetic that a network does for one image."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdet.models.detector import Detector

STAGES = {"backbone": "backbone", "rpn": "region proposals", "head": "region head"}
"""By the name of the model within."""


def trace(model: Detector, canvas: Sequence[int]) -> Any:
    image = tf.TensorSpec((1, *map(int, canvas), 3))
    return tf.function(model.candidates, autograph=False).get_concrete_function(image)


def flops_by_stage(model: Detector, canvas: Sequence[int]) -> dict[str, int]:
    """Count two for each multiply-add of a convolution or a matrix product, as Darknet does."""
    flops: Counter[str] = Counter()
    stride = 1
    for op in trace(model, canvas).graph.get_operations():
        if not (terms := _terms(op)):
            continue
        shape = op.outputs[0].shape
        scopes = re.sub(r"_\d+(?=/)", "", op.name).split("/")
        stage = next((STAGES[name] for name in scopes if name in STAGES), "neck and outputs")
        if stage == "backbone":
            if shape.rank == 4 and shape[1] > 1:  # not a gate, which is pooled to one cell
                stride = 2 ** round(math.log2(canvas[0] / shape[1]))
            stage = f"backbone, stride {stride}"
        flops[stage] += 2 * terms * shape.num_elements()
    return dict(flops)


def _terms(op: tf.Operation) -> int:
    """Return how many products are summed into each of its results."""
    if op.type == "Conv2D":
        return int(math.prod(op.inputs[1].shape[:3]))
    if op.type == "DepthwiseConv2dNative":
        return int(math.prod(op.inputs[1].shape[:2]))
    return int(op.inputs[0].shape[-1]) if op.type in ("MatMul", "BatchMatMulV2") else 0
