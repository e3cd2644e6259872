"""A frozen block as one call of oneDNN, which lays its kernel out for the processor only once.

TensorFlow makes this call itself where a kernel is a constant of the graph. But it copies constants
some twenty times on the way, which for YOLOv3 takes 5 seconds and 2.6 GB.
"""

import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from tfdet.backbones.layers import ACTIVATIONS, LEAKY_SLOPE, ConvBlock
from tfdet.models.frozen import Block, as_tensors
from tfdet.models.precision import cpu_has_bfloat16

OP = "_MklNativeFusedConv2D"
FUSED = {"relu": "Relu", "relu6": "Relu6", "hard_swish": "_FusedHardSwish", "leaky": "LeakyRelu"}


def as_one_call(block: ConvBlock) -> Block:
    """Or as ordinary ops, where the block or the machine allows no other way."""
    dtypes = ("float32", "bfloat16") if cpu_has_bfloat16() else ("float32",)
    definition = op_def_registry.get(OP) if IsMklEnabled() else None
    is_plain = type(block)._convolve is ConvBlock._convolve and not block.depthwise
    if not (definition and is_plain and block.groups == 1 and block.compute_dtype in dtypes):
        return as_tensors(block)

    kernel, bias = block.folded()
    activation = FUSED.get(block.activation)
    settings = {
        "T": kernel.dtype,
        "TArgs": [bias.dtype],
        "num_args": 1,
        "num_host_args": 0,
        "strides": [1, block.stride, block.stride, 1],
        "dilations": [1, block.dilation, block.dilation, 1],
        "padding": "EXPLICIT",
        "explicit_paddings": [0, 0, *[block.padding] * 4, 0, 0],
        "fused_ops": ["BiasAdd", activation] if activation else ["BiasAdd"],
        "leakyrelu_alpha": LEAKY_SLOPE,
        "is_filter_const": True,
    }
    attributes = {
        each.name: op_def_library.value_to_attr_value(settings[each.name], each.type, each.name)
        for each in definition.attr
        if each.name in settings
    } | {"_kernel": tf.compat.v1.AttrValue(s=b"MklNameChangeOp")}

    def run(x: tf.Tensor) -> tf.Tensor:
        graph = tf.compat.v1.get_default_graph()
        (y,) = graph._create_op_internal(
            OP, [x, kernel, bias], name="fused", attrs=attributes
        ).outputs
        y.set_shape(ConvBlock.compute_output_shape(block, x.shape))
        return y if activation else ACTIVATIONS[block.activation](y)

    return run
