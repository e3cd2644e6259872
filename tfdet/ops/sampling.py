"""Sample the anchors or regions that a loss is computed on."""

import keras
from keras import ops

from tfdet.ops import Tensor, replicas
from tfdet.ops.matching import BACKGROUND


def hardest(losses: Tensor, allowed: Tensor, counts: Tensor) -> Tensor:
    """Select each image's highest losses, for hard negative mining.

    Args:
        losses: `(batch, n)` losses.
        allowed: A `(batch, n)` mask of those that may be selected.
        counts: `(batch,)`, the number to select in each image.

    Returns:
        A `(batch, n)` mask of the selected losses.
    """
    order = ops.argsort(ops.where(allowed, -losses, 1.0), axis=1)
    return allowed & (ops.argsort(order, axis=1) < counts[:, None])


def balanced_sample(
    owners: Tensor,
    count: int,
    positive_share: float,
    seeds: keras.random.SeedGenerator | None,
    by_object: bool = False,
) -> tuple[Tensor, Tensor]:
    """Draw a random sample of positive (matched) and background anchors from each image.

    Args:
        owners: `(batch, n)` object indices, `BACKGROUND` or `IGNORED`, as the matchers return them.
        count: The size of each image's sample.
        positive_share: The largest fraction of the sample that may be positive.
        seeds: The source of randomness.
        by_object: Whether to give each object the same chance, however many matches it has.

    Returns:
        `(batch, count)` indices, and a `(batch, count)` mask that is False for the padding that
        fills the sample when there are too few candidates.
    """

    def padded_top(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
        return ops.top_k(ops.pad(values, [(0, 0), (0, k)], constant_values=-1.0), k)

    noise = replicas.uniform(ops.shape(owners), seeds)
    positives = noise
    if by_object:
        rivals = ops.sum(ops.cast(owners[:, None] == owners[:, :, None], "float32"), axis=2)
        # This sorts in the same order as `noise**rivals`, which would underflow.
        positives = 1 / (1 - rivals * ops.log(noise))
    positives = ops.where(owners >= 0, positives, -1.0)
    bar, _ = padded_top(positives, max(1, int(count * positive_share)))
    chosen = positives >= ops.maximum(bar[:, -1:], 0.0)
    merits, indices = padded_top(
        ops.where(chosen, 2.0, ops.where(owners == BACKGROUND, noise, -1.0)), count
    )
    return ops.where(merits >= 0, indices, 0), merits >= 0
