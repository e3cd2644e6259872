"""`info`: what a model is, and the arithmetic that it does for one image."""

import math
import os
import re
from collections import Counter
from typing import Any

import tensorflow as tf

from tfdet.backends.graphs import require_tensorflow
from tfdet.common.errors import TfdetError
from tfdet.common.files import PathLike
from tfdet.detection.detects import Detects
from tfdet.imaging.read import Size
from tfdet.models.detector import Detector
from tfdet.zoo.builders import BUILDERS
from tfdet.zoo.loading import as_model

STAGES = {"backbone": "backbone", "rpn": "region proposals", "head": "region head"}
"""By the name of the model within."""


def info(model: Detects | PathLike, size: int | str | Size | None = None) -> dict[str, Any]:
    """Return what `tfdet info --json` prints. A name is that network, with no download.

    Args:
        size: The input to count for; by default the model's, or the canvas that it trained on.
    """
    require_tensorflow("tfdet.info")
    if not isinstance(model, Detects) and str(model) in BUILDERS and not os.path.exists(model):
        model, size = BUILDERS[str(model)](input_size=size), None
    detector = as_model(model)
    settings = detector.settings.updated(input_size=size).with_fixed_canvas()
    about = {
        "classes": detector.class_names,
        "input_size": list(settings.input_size),
        "resize": settings.resize,
    }
    if not isinstance(detector, Detector):
        if size is not None:
            raise TfdetError("The size of an exported model was fixed when it was exported.")
        return about | {"input_size": list(detector.input_size)}
    image = tf.TensorSpec((1, *settings.input_size, 3))
    traced = tf.function(detector.candidates, autograph=False).get_concrete_function(image)
    stages = _flops_by_stage(traced.graph, settings.input_size[0])
    return {
        "name": detector.name,
        **about,
        "parameters": detector.count_params(),
        "boxes": traced.structured_outputs[1].shape[1],
        "flops": sum(stages.values()),
        "flops_by_stage": stages,
    }


def _flops_by_stage(graph: tf.Graph, height: int) -> dict[str, int]:
    """Count two for each multiply-add of a convolution or a matrix product, as Darknet does."""
    flops: Counter[str] = Counter()
    stride = 1
    for op in graph.get_operations():
        if not (terms := _terms(op)):
            continue
        shape = op.outputs[0].shape
        scopes = re.sub(r"_\d+(?=/)", "", op.name).split("/")
        stage = next((STAGES[name] for name in scopes if name in STAGES), "neck and outputs")
        if stage == "backbone":
            if shape.rank == 4 and shape[1] > 1:  # not a gate, which is pooled to one cell
                stride = 2 ** round(math.log2(height / shape[1]))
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
