"""`info`: describe a model, and count its FLOPs for one image."""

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
"""The title of each stage, by the name of its sub-model."""


def info(model: Detects | PathLike, size: int | str | Size | None = None) -> dict[str, Any]:
    """Describe a model: its classes, input size, parameter count and FLOPs.

    Args:
        model: A loaded model, the path of a model file or SavedModel, or a name such as "yolov3". A
            name is built with random weights, so nothing is downloaded.
        size: The input size to count FLOPs at, as `N`, `(height, width)` or "HxW". The default is
            the padded size of the model's training images if that is known, or else its input size.

    Returns:
        The dict that `tfdet info --json` prints. It has "classes", "input_size" and "resize". For a
        Keras model it also has "name", "parameters", "boxes" (the candidates before NMS), "flops"
        and "flops_by_stage". A multiply-add counts as two FLOPs.

    Raises:
        WeightsError: If the model cannot be loaded.
        TfdetError: If `size` is invalid, or is given for an exported model.

    Example:
        ```python
        about = tfdet.info("runs/cells/model.keras")
        print(about["parameters"], about["flops"] / 1e9)
        ```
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
    """Count the FLOPs of convolutions and matrix products. As in Darknet, a multiply-add is two."""
    flops: Counter[str] = Counter()
    stride = 1
    for op in graph.get_operations():
        if not (terms := _terms(op)):
            continue
        shape = op.outputs[0].shape
        scopes = re.sub(r"_\d+(?=/)", "", op.name).split("/")
        stage = next((STAGES[name] for name in scopes if name in STAGES), "neck and outputs")
        if stage == "backbone":
            # Squeeze-and-excitation layers are pooled to 1x1, so they do not show the stride.
            if shape.rank == 4 and shape[1] > 1:
                stride = 2 ** round(math.log2(height / shape[1]))
            stage = f"backbone, stride {stride}"
        flops[stage] += 2 * terms * shape.num_elements()
    return dict(flops)


def _terms(op: tf.Operation) -> int:
    """Return the multiply-adds for each output element of `op`, or 0 if it is not counted."""
    if op.type == "Conv2D":
        return int(math.prod(op.inputs[1].shape[:3]))
    if op.type == "DepthwiseConv2dNative":
        return int(math.prod(op.inputs[1].shape[:2]))
    return int(op.inputs[0].shape[-1]) if op.type in ("MatMul", "BatchMatMulV2") else 0
