"""Choose which of the many negatives a loss sees."""

import keras
from keras import ops

from tfdet.ops import Tensor, replicas
from tfdet.ops.matching import BACKGROUND


def hardest(losses: Tensor, allowed: Tensor, counts: Tensor) -> Tensor:
    """Return a `(batch, n)` mask of the `counts` largest of each row's allowed losses."""
    order = ops.argsort(ops.where(allowed, -losses, 1.0), axis=1)
    return allowed & (ops.argsort(order, axis=1) < counts[:, None])


def balanced_sample(
    owners: Tensor,
    count: int,
    positive_share: float,
    seeds: keras.random.SeedGenerator | None,
    by_object: bool = False,
) -> tuple[Tensor, Tensor]:
    """Draw up to `positive_share` of `count` from the matched, and the rest from the background.

    Args:
        owners: `(batch, n)`, as the matchers return them.
        by_object: Give each object the same chance, however many it is matched with.

    Returns:
        `(batch, count)` indices, and a mask of those that are real: there may be too few.
    """

    def padded_top(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
        return ops.top_k(ops.pad(values, [(0, 0), (0, k)], constant_values=-1.0), k)

    noise = replicas.uniform(ops.shape(owners), seeds)
    positives = noise
    if by_object:
        rivals = ops.sum(ops.cast(owners[:, None] == owners[:, :, None], "float32"), axis=2)
        positives = 1 / (1 - rivals * ops.log(noise))  # ranks as noise**rivals, which underflows
    positives = ops.where(owners >= 0, positives, -1.0)
    bar, _ = padded_top(positives, max(1, int(count * positive_share)))
    chosen = positives >= ops.maximum(bar[:, -1:], 0.0)
    merits, indices = padded_top(
        ops.where(chosen, 2.0, ops.where(owners == BACKGROUND, noise, -1.0)), count
    )
    return ops.where(merits >= 0, indices, 0), merits >= 0
