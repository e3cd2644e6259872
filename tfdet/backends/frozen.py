"""Trace graphs with a snapshot of a model's weights, with batch normalisation folded in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from tfdet.layers.blocks import ConvBlock, conv_blocks
from tfdet.layers.precision import computing_in

Block = Callable[[tf.Tensor], tf.Tensor]


@contextmanager
def frozen(
    model: keras.Model, precision: str, hold: Callable[[ConvBlock], Block]
) -> Iterator[list[Block]]:
    """Replace each `ConvBlock` by `hold(block)` in graphs that are traced inside this context.

    It yields the replacements. Keep them for as long as the graph, because they own its weights.
    """
    blocks = conv_blocks(model)
    with computing_in(model, precision):
        held = list(map(hold, blocks))
        try:
            for block, stand_in in zip(blocks, held, strict=True):
                block.frozen = stand_in
            yield held
        finally:
            for block in blocks:
                block.frozen = None


def as_tensors(block: ConvBlock) -> Block:
    return partial(block.with_weights, *block.folded())


def as_variables(block: ConvBlock) -> Block:
    """Hold the weights in variables, because saving a graph copies constants dozens of times."""
    kernel, bias = (tf.Variable(value, trainable=False) for value in block.folded())
    return lambda x: block.with_weights(kernel.value(), bias.value(), x)
