"""Choose the ops that run in int8 and the range of each tensor, and hand them to the quantiser."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdet.common.fallback import attempt
from tfdet.deploy.flatbuffer import Graph, Op, Operator
from tfdet.deploy.int8 import channels
from tfdet.deploy.int8.calibration import observe

JOINTS = (
    *channels.PROPORTIONAL,
    *(Op.CONCATENATION, Op.RELU6, Op.RESHAPE, Op.SPLIT, Op.STRIDED_SLICE, Op.TRANSPOSE),
)
"""Ops that may run in int8 between layers. Gates and smooth activations are better in float."""
PERCENTILE = 70
"""A range covers the extremes of this percentage of images. Finer steps outweigh the clipping."""
LOGIT_HEADROOM = 0.5
"""Outputs get this fraction of extra range, for logits higher than any seen in calibration."""


def to_int8(content: bytes, images: Iterable[np.ndarray]) -> bytes | None:
    """Return the graph with its layers in int8, or None if TensorFlow's quantiser fails."""
    graph = Graph(content)
    layers = graph.layers()
    first = _first(graph, layers)
    integer = _integer_ops(graph, layers, first)
    tensors = {tensor for op in integer for tensor in (*graph.sources(op), *op.outputs)}
    seen = observe(content, sorted(tensors), images)

    channels.equalise(graph, integer, seen)
    hidden = _leading_to(graph, layers, graph.operators)
    for layer in (op for op in layers if channels.is_scalable(graph, op)):
        users = graph.users[layer.outputs[0]]
        if layer in first or graph.makers[layer.inputs[0]] not in integer:
            channels.fit_input(graph, layer, seen)
        if all(user in first or user not in integer for user in users):
            headroom = LOGIT_HEADROOM * hidden.keys().isdisjoint(users)
            channels.fit_output(graph, layer, seen, headroom)

    for tensor in seen.keys() & {each for op in integer for each in (*op.inputs, *op.outputs)}:
        low, high = seen[tensor]
        graph.tensors[tensor].quantization = schema.QuantizationParametersT(
            min=[np.percentile(low.min(axis=1), 100 - PERCENTILE)],
            max=[np.percentile(high.max(axis=1), PERCENTILE)],
        )
    # The quantiser skips float ops by name, and cannot match the joined names of fused ops.
    floats = [each for op in graph.operators if op not in integer for each in op.outputs]
    for tensor in floats:
        graph.tensors[tensor].name = f"float_{tensor}"
    names = [graph.tensors[tensor].name for tensor in floats]
    return attempt(
        partial(_quantize, graph.to_bytes(), names),
        "TensorFlow's quantiser",
        "only the weights are stored in int8, and the file runs more slowly",
    )


def _quantize(content: bytes, float_tensors: list[str]) -> bytes:
    from tensorflow.lite.python.convert import mlir_quantize

    return bytes(mlir_quantize(content, denylisted_nodes=float_tensors))


def _integer_ops(
    graph: Graph, layers: list[Operator], first: list[Operator]
) -> dict[Operator, None]:
    """Return the ops to run in int8: the layers, and the `JOINTS` that connect them."""
    early = graph.operators.index(first[-1]) if first else 0
    reached = dict.fromkeys(layers)
    for op in graph.operators[early:]:
        fed = all(graph.makers.get(tensor) in reached for tensor in graph.sources(op))
        if graph.kind(op) in JOINTS and fed:
            reached[op] = None
    return _leading_to(graph, layers, [op for op in graph.operators if op in reached])


def _first(graph: Graph, layers: list[Operator]) -> list[Operator]:
    """Return the layers up to the one after the first depthwise layer, if that comes early.

    An early depthwise kernel detects faint edges in large values, so it would amplify rounding
    errors. Each of these layers therefore gets a separate range for every channel.
    """
    kinds = [graph.kind(op) for op in layers[:4]]
    depthwise = Op.DEPTHWISE_CONV_2D
    return layers[: kinds.index(depthwise) + 2] if depthwise in kinds else []


def _leading_to(graph: Graph, ends: list[Operator], ways: list[Operator]) -> dict[Operator, None]:
    """Return the ops in `ends`, and the ops in `ways` that lead to one through `ways` alone."""
    found = dict.fromkeys(ends)
    for op in reversed(ways):
        if any(user in found for tensor in op.outputs for user in graph.users[tensor]):
            found[op] = None
    return found
