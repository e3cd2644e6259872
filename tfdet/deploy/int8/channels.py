"""Rescale channels to make better use of int8's 256 levels, without changing the result.

A tensor has one quantisation scale, so a channel with small values gets only a few levels if
another has large values. Channels are therefore scaled to similar ranges, and the neighbouring
weights are adjusted to compensate.
"""

from collections.abc import Collection

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdet.deploy.flatbuffer import Graph, Op, Operator
from tfdet.deploy.int8.calibration import Extremes

Activation = schema.ActivationFunctionType
SCALABLE = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED)
PROPORTIONAL = (Op.ADD, Op.LEAKY_RELU, Op.MAX_POOL_2D, Op.PAD, Op.RELU, Op.RESIZE_NEAREST_NEIGHBOR)
"""Ops for which scaling an input channel scales the same output channel by the same factor."""
MAX_RATIO = 1000
MIN_SPAN = 1e-3
UNIT = Extremes(-np.ones((1, 1)), np.ones((1, 1)))


def is_scalable(graph: Graph, op: Operator) -> bool:
    """Return whether the op is a layer whose kernel has the input channels as its last axis."""
    return graph.kind(op) in SCALABLE and (
        graph.tensors[op.inputs[0]].shape[-1] == graph.tensors[op.inputs[1]].shape[-1]
    )


def equalise(graph: Graph, integer: Collection[Operator], seen: dict[int, Extremes]) -> None:
    """Equalise the channel ranges of the tensors between int8 layers, at no run-time cost."""
    done: set[int] = set()
    for start in integer:
        if start.outputs[0] in done:
            continue
        tensors, makers, users = _tied_to(graph, start.outputs[0], integer)
        done.update(tensors)
        if len({graph.tensors[tensor].shape[-1] for tensor in tensors}) > 1:
            continue  # channels are padded or broadcast on the way
        if not all(op in integer and _is_own_layer(graph, op) for op in (*makers, *users)) or any(
            op.builtinOptions.fusedActivationFunction > Activation.RELU for op in makers
        ):
            continue
        scale = _floored(np.max([np.abs(seen[tensor]).max(axis=(0, 1)) for tensor in tensors], 0))
        if mixing := [op for op in users if graph.kind(op) != Op.DEPTHWISE_CONV_2D]:
            # Evening out the activations makes these kernels uneven, so split the difference.
            weights = np.max([_input_weights(graph.constant(op, 1)) for op in mixing], axis=0)
            scale = np.sqrt(scale / _floored(weights))
        for op in makers:
            _change_output(graph, op, scale, 0)
        for op in users:
            _change_input(graph, op, scale, 0)
        seen.update({tensor: seen[tensor].divided(scale) for tensor in tensors})


def fit_input(graph: Graph, layer: Operator, seen: dict[int, Extremes]) -> None:
    """Bring each channel of a layer's float input to the range from -1 to 1."""
    source = layer.inputs[0]
    low, high = seen[source].low.min(axis=0), seen[source].high.max(axis=0)
    scale, shift = _half_and_middle(low, high)
    kernel = graph.constant(layer, 1)
    if kernel[0, ..., 0].size > 1 and layer.builtinOptions.padding == schema.Padding.SAME:
        reach = np.maximum(-low, high)  # the layer pads with zeros, so zero must not shift
        scale, shift = _half_and_middle(-reach, reach)
    _change_input(graph, layer, scale, shift)
    layer.inputs[0] = fitted = graph.add_tensor(graph.tensors[source].shape)
    graph.insert_affine(graph.operators.index(layer), source, 1 / scale, -shift / scale, fitted)
    seen[fitted] = Extremes(*(((end - shift) / scale)[None] for end in (low, high)))


def fit_output(graph: Graph, layer: Operator, seen: dict[int, Extremes], headroom: float) -> None:
    """Scale each output channel of a layer to the range -1 to 1, and undo that in float."""
    result = layer.outputs[0]
    low, high = seen[result].low.min(axis=0), seen[result].high.max(axis=0)
    if [graph.kind(op) for op in graph.users[result]] == [Op.HARD_SWISH]:
        low, high = np.maximum((low, high), -3)  # hard swish is 0 below -3
    scale, shift = _half_and_middle(low, high + headroom * (high - low))
    _change_output(graph, layer, scale, shift)
    layer.outputs[0] = fitted = graph.add_tensor(graph.tensors[result].shape)
    last = graph.insert_affine(graph.operators.index(layer) + 1, fitted, scale, shift, result)
    last.builtinOptions.fusedActivationFunction = layer.builtinOptions.fusedActivationFunction
    layer.builtinOptions.fusedActivationFunction = Activation.NONE
    seen[fitted] = UNIT


def _tied_to(
    graph: Graph, first: int, integer: Collection[Operator]
) -> tuple[list[int], list[Operator], list[Operator]]:
    """Return the tensors that must be scaled with this one, and the ops before and after them."""

    def passes_on(op: Operator) -> bool:
        activation = getattr(op.builtinOptions, "fusedActivationFunction", Activation.NONE)
        adds_a_constant = graph.kind(op) == Op.ADD and len(graph.sources(op)) == 1
        proportional = graph.kind(op) in PROPORTIONAL and activation <= Activation.RELU
        return op in integer and proportional and not adds_a_constant

    tensors = [first]
    makers: list[Operator] = []
    users: list[Operator] = []
    for tensor in tensors:
        for op in (graph.makers[tensor], *graph.users[tensor]):
            if passes_on(op):
                tensors += {*graph.sources(op), *op.outputs}.difference(tensors)
            else:
                (makers if tensor in op.outputs else users).append(op)
    return tensors, makers, users


def _is_own_layer(graph: Graph, op: Operator) -> bool:
    """Return whether the op is scalable and its kernel is not shared, as across FPN levels."""
    return is_scalable(graph, op) and len(graph.users[op.inputs[1]]) < 2


def _change_input(
    graph: Graph, layer: Operator, scale: np.ndarray, shift: np.ndarray | int
) -> None:
    """Adjust a layer's weights so that it takes `(x - shift) / scale` instead of `x`."""
    kernel = graph.constant(layer, 1)
    offset = (kernel * shift).sum(axis=_other_axes(graph, layer))
    graph.set_constant(layer, 2, graph.constant(layer, 2) + offset)
    graph.set_constant(layer, 1, kernel * scale)


def _change_output(
    graph: Graph, layer: Operator, scale: np.ndarray, shift: np.ndarray | int
) -> None:
    """Adjust a layer's weights so that it outputs `(y - shift) / scale` instead of `y`."""
    by_filter = np.expand_dims(scale, _other_axes(graph, layer))
    graph.set_constant(layer, 1, graph.constant(layer, 1) / by_filter)
    graph.set_constant(layer, 2, (graph.constant(layer, 2) - shift) / scale)


def _other_axes(graph: Graph, layer: Operator) -> tuple[int, ...]:
    """Return all of the kernel's axes except the output channel axis."""
    rank = len(graph.tensors[layer.inputs[1]].shape)
    return (0, 1, 2) if graph.kind(layer) == Op.DEPTHWISE_CONV_2D else tuple(range(1, rank))


def _input_weights(kernel: np.ndarray) -> np.ndarray:
    """Return the RMS weight of each input channel, relative to each filter's largest weight."""
    kernel = kernel.reshape(len(kernel), -1, kernel.shape[-1])
    kernel = kernel / np.maximum(np.abs(kernel).max(axis=(1, 2), keepdims=True), 1e-20)
    return np.asarray(np.sqrt(np.square(kernel).mean(axis=(0, 1))))


def _floored(sizes: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(sizes / max(sizes.max(), 1e-20), 1 / MAX_RATIO))


def _half_and_middle(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    least = max(MIN_SPAN, np.max(high - low) / MAX_RATIO)
    return np.maximum(high - low, least) / 2, (low + high) / 2
