"""How near a network comes to the fastest matrix product that this machine has."""

import timeit
from collections import defaultdict

import numpy as np
import tensorflow as tf

import tfdet
from tfdet.models.detector import Detector

SIDE = 2048
_seconds: dict[str, list[float]] = defaultdict(list)


def peak_flops(precision: str) -> float:
    """Return the best that has been seen so far, as the machine's speed drifts."""
    matrix = tf.cast(np.random.default_rng(0).random((SIDE, SIDE), "float32"), precision)
    multiply = tf.function(tf.matmul)
    _seconds[precision] += timeit.repeat(lambda: multiply(matrix, matrix), number=1, repeat=12)
    return 2 * SIDE**3 / min(_seconds[precision])


def print_share(
    model: Detector, canvas: tuple[int, int], seconds: float, steps: bool = False
) -> None:
    """A training step has two products going back for each going forward."""
    precision = model.precision if steps else model.inference_precision
    rate = tfdet.info(model, canvas)["flops"] * (3 if steps else 1) / seconds
    peak = peak_flops(precision)
    print(f"  {rate / 1e9:.0f} GFLOP/s: {rate / peak:.0%} of {peak / 1e9:.0f} in {precision}")
