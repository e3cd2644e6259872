"""Run a frozen `ConvBlock` as one oneDNN call, which reorders its kernel for the CPU only once.

TensorFlow makes the same call when the kernel is a graph constant. But it copies constants about
twenty times while optimising the graph, which takes 5 seconds and 2.6 GB for YOLOv3.
"""

import functools

import numpy as np
import tensorflow as tf

from tfdet.backends.frozen import Block, as_tensors
from tfdet.common.fallback import attempt
from tfdet.layers.blocks import ACTIVATIONS, LEAKY_SLOPE, ConvBlock
from tfdet.layers.precision import cpu_has_bfloat16

OP = "_MklNativeFusedConv2D"
FUSED = {"relu": "Relu", "relu6": "Relu6", "hard_swish": "_FusedHardSwish", "leaky": "LeakyRelu"}


def as_one_call(block: ConvBlock) -> Block:
    """Return the block as one oneDNN call or, where that is not possible, as ordinary ops."""
    dtypes = ("float32", "bfloat16") if cpu_has_bfloat16() else ("float32",)
    if not (block.is_plain and block.compute_dtype in dtypes and is_usable()):
        return as_tensors(block)
    geometry = block.stride, block.dilation, block.padding
    convolve = _fused_convolution(*block.folded(), *geometry, block.activation)

    def run(x: tf.Tensor) -> tf.Tensor:
        y = convolve(x)
        y.set_shape(ConvBlock.compute_output_shape(block, x.shape))
        return y

    return run


@functools.cache
def is_usable() -> bool:
    """Return whether oneDNN is switched on, and its private op gives the right result."""
    instead = "detect runs TensorFlow's ordinary convolutions, which are slower"
    return bool(attempt(_try_out, "TensorFlow's fused oneDNN convolution", instead))


def _try_out() -> bool:
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    if not IsMklEnabled():
        return False
    convolve = _fused_convolution(tf.ones((3, 3, 1, 1)), tf.constant([-5.0]), 2, 1, 1, "relu")
    result = tf.function(convolve, autograph=False)(tf.ones((1, 4, 4, 1)))
    if (values := np.ravel(result).tolist()) != [0, 1, 1, 4]:
        raise ValueError(f"a trial convolution gave {values}")
    return True


def _fused_convolution(
    kernel: tf.Tensor, bias: tf.Tensor, stride: int, dilation: int, padding: int, activation: str
) -> Block:
    from tensorflow.python.framework import op_def_library, op_def_registry

    settings = {
        "T": kernel.dtype,
        "TArgs": [bias.dtype],
        "num_args": 1,
        "num_host_args": 0,
        "strides": [1, stride, stride, 1],
        "dilations": [1, dilation, dilation, 1],
        "padding": "EXPLICIT",
        "explicit_paddings": [0, 0, *[padding] * 4, 0, 0],
        "fused_ops": ["BiasAdd", FUSED[activation]] if activation in FUSED else ["BiasAdd"],
        "leakyrelu_alpha": LEAKY_SLOPE,
        "is_filter_const": True,
    }
    attributes = {
        each.name: op_def_library.value_to_attr_value(settings[each.name], each.type, each.name)
        for each in op_def_registry.get(OP).attr
        if each.name in settings
    } | {"_kernel": tf.compat.v1.AttrValue(s=b"MklNameChangeOp")}

    def run(x: tf.Tensor) -> tf.Tensor:
        graph = tf.compat.v1.get_default_graph()
        op = graph._create_op_internal(OP, [x, kernel, bias], name="fused", attrs=attributes)
        return op.outputs[0] if activation in FUSED else ACTIVATIONS[activation](op.outputs[0])

    return run
