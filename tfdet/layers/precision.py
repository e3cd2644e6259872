"""Choose a precision for this machine, and apply it while a graph is traced.

Outside tracing, layers are float32, so a saved model does not depend on the training machine.
"""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import keras
import numpy as np

from tfdet.layers.blocks import ConvBlock, walk

PRECISIONS = ("auto", "float32", "bfloat16", "float16")
VECTOR_WIDTH = 16
# Pixels need more than bfloat16's 8 bits. So do box offsets, whose layers set `needs_float32`.
_EXACT = (keras.Model, keras.layers.Rescaling, keras.layers.Normalization)
_policies: WeakKeyDictionary[keras.Layer, list[keras.DTypePolicy]] = WeakKeyDictionary()


def best_precision() -> str:
    if keras.backend.backend() != "tensorflow":
        return "float32"
    if (capability := gpu_capability()) is not None:
        return "bfloat16" if capability >= 8 else "float16" if capability >= 7 else "float32"
    return "bfloat16" if cpu_has_bfloat16() else "float32"


def has_depthwise_layers(model: keras.Model) -> bool:
    """Return whether the model has depthwise convolutions, which lose accuracy in bfloat16."""
    return any(map(_depthwise_stride, walk(model)))


def gpu_capability() -> int | None:
    """Return the lowest major CUDA compute capability: 0 for non-NVIDIA, None without a GPU."""
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return min((gpu.get("compute_capability", (0,))[0] for gpu in details), default=None)


@functools.cache
def cpu_has_bfloat16() -> bool:
    """Return whether oneDNN can use native bfloat16 instructions. Emulation is too slow."""
    cpuinfo = Path("/proc/cpuinfo")
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1").lower() in ("0", "false"):
        return False
    return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()


@contextmanager
def computing_in(model: keras.Model, precision: str, training: bool = False) -> Iterator[None]:
    """Have the layers of `model` compute in `precision`. Their weights stay float32."""
    policy = "float32" if precision == "float32" else f"mixed_{precision}"
    layers = list(walk(model))
    trains_on_cpu = (
        training and keras.backend.backend() == "tensorflow" and gpu_capability() is None
    )
    # Each layer has a stack of policies, as several replicas' threads can be in here at once.
    stacks = [_policies.setdefault(layer, []) for layer in layers]
    for layer, stack in zip(layers, stacks, strict=True):
        stack.append(layer.dtype_policy)
        # Set float32 explicitly, as the layer may have been built under a global mixed policy.
        is_exact = isinstance(layer, _EXACT) or getattr(layer, "needs_float32", False)
        is_slow = trains_on_cpu and _has_slow_gradient(layer)
        layer.dtype_policy = "float32" if is_exact or is_slow else policy
    try:
        yield
    finally:
        for layer, stack in zip(layers, stacks, strict=True):
            layer.dtype_policy = stack.pop()


def _has_slow_gradient(layer: keras.Layer) -> bool:
    """Return whether the layer trains 2 to 25 times slower in bfloat16 on oneDNN."""
    if isinstance(layer, keras.layers.BatchNormalization):
        return layer.trainable and layer.moving_mean.shape[0] % VECTOR_WIDTH > 0
    if _depthwise_stride(layer) == 1:
        return layer.trainable and np.max(layer.kernel_size) > 3
    return _depthwise_stride(layer) > 1


def _depthwise_stride(layer: keras.Layer) -> int:
    """Return the stride of a depthwise convolution, or 0 for any other layer."""
    if isinstance(layer, keras.layers.DepthwiseConv2D | keras.layers.SeparableConv2D):
        return max(layer.strides)
    return layer.stride if isinstance(layer, ConvBlock) and layer.depthwise else 0
