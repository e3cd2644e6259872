"""RoIAlign and RoI max pooling. Both give the same results as `torchvision.ops`."""

import math
from collections.abc import Sequence

import numpy as np
from keras import ops

from tfdet.imaging.settings import MAX_SIDE
from tfdet.ops import Tensor
from tfdet.ops.boxes import sizes
from tfdet.ops.sparse import weighted_rows

BINS = 7
SAMPLES = 2
MAX_CELLS = 2048
CANONICAL_SIDE, CANONICAL_LEVEL = 224, 4  # a 224-pixel region is pooled at stride 2**4


def roi_align(maps: Sequence[Tensor], strides: Sequence[int], rois: Tensor) -> Tensor:
    """Pool each region into 7x7 bins, each the mean of 2x2 bilinear samples.

    A region is read from the pyramid level that suits its size, as in the FPN paper.

    Args:
        maps: One `(batch, rows, columns, channels)` feature map for each level.
        strides: The stride of each map. Each must be twice the one before.
        rois: `(batch, n, 4)` regions in input pixels.

    Returns:
        float32 `(batch * n, 7, 7, channels)` features.
    """
    channels = maps[0].shape[-1]
    table = ops.concatenate([ops.reshape(x, (-1, channels)) for x in maps], axis=0)
    batch, rows, columns = (
        ops.array([ops.shape(x)[axis] for x in maps], "int32") for axis in range(3)
    )
    lengths = batch * rows * columns
    image, rois = _image_indices(rois), ops.reshape(rois, (-1, 4))

    side = ops.sqrt(ops.maximum(ops.prod(sizes(rois), axis=-1), 1.0))
    level = ops.floor(CANONICAL_LEVEL + ops.log2(side / CANONICAL_SIDE) + 1e-6)
    level = ops.cast(ops.clip(level - math.log2(strides[0]), 0, len(maps) - 1), "int32")
    stride, rows, columns, start = (
        ops.take(values, level)[:, None]
        for values in (np.array(strides, "float32"), rows, columns, ops.cumsum(lengths) - lengths)
    )

    x0, y0, x1, y1 = ops.split(rois / stride, 4, axis=1)
    (y, y_weights), (x, x_weights) = _bilinear_taps(y0, y1, rows), _bilinear_taps(x0, x1, columns)
    row_starts = start + (image * rows + y) * columns
    down, across, flat = (-1, BINS, 1, 2 * SAMPLES, 1), (-1, 1, BINS, 1, 2 * SAMPLES), (-1, 16)
    indices = ops.reshape(row_starts, down) + ops.reshape(x, across)
    weights = ops.reshape(y_weights, down) * ops.reshape(x_weights, across)
    pooled = weighted_rows(
        ops.cast(table, "float32"), ops.reshape(indices, flat), ops.reshape(weights, flat)
    )
    return ops.reshape(pooled, (-1, BINS, BINS, channels))


def _bilinear_taps(low: Tensor, high: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """Return the cells on both sides of each sample along one axis, and their weights."""
    shares = (np.arange(BINS * SAMPLES, dtype="float32").repeat(2) + 0.5) / (BINS * SAMPLES)
    is_upper = np.tile(np.array([0, 1], "float32"), BINS * SAMPLES)
    last = ops.cast(length - 1, "float32")
    place = low + ops.maximum(high - low, 1.0) * shares
    inside = ops.cast((place >= -1) & (place <= last + 1), "float32")
    place = ops.minimum(ops.relu(place), last)
    cells = ops.floor(place) + is_upper
    weights = (1 - ops.abs(place - cells)) * inside / SAMPLES
    return ops.cast(ops.minimum(cells, last), "int32"), weights


def roi_pool(features: Tensor, stride: int, rois: Tensor) -> Tensor:
    """Max-pool `(batch, n, 4)` regions of one feature map into `(batch * n, 7, 7, channels)`.

    Bins vary in size, but tensor shapes must be static. So this first computes sliding-window
    maxima for a few window sizes, then covers each bin with a fixed number of overlapping windows.
    """
    batch, rows, columns, channels = ops.shape(features)
    (y_taps, y_windows), (x_taps, x_windows) = (
        _windows(side or MAX_SIDE // stride) for side in features.shape[1:3]
    )
    maxima = [
        window
        for tall in _running_maxima(features, 1, y_taps, y_windows)
        for window in _running_maxima(tall, 2, x_taps, x_windows)
    ]
    table = ops.reshape(ops.concatenate(maxima, axis=0), (-1, channels))

    image = _image_indices(rois)
    x0, y0, x1, y1 = ops.split(ops.floor(ops.reshape(rois, (-1, 4)) / stride + 0.5), 4, axis=1)
    ys, y_level, y_filled = _cover(y0, y1, rows, y_taps, y_windows)
    xs, x_level, x_filled = _cover(x0, x1, columns, x_taps, x_windows)
    level = y_level[:, :, None] * len(x_windows) + x_level[:, None]
    start = (level * batch + image[..., None]) * rows
    pooled = None
    for y in ys:
        for x in xs:
            cells = ops.take(table, (start + y[:, :, None]) * columns + x[:, None], axis=0)
            pooled = cells if pooled is None else ops.maximum(pooled, cells)
    return pooled * ops.cast(y_filled[:, :, None] & x_filled[:, None], features.dtype)[..., None]


def _windows(cells: int) -> tuple[int, list[int]]:
    """Return the number of windows that cover a bin on one axis, and up to four window lengths."""
    longest = min(cells, math.ceil((cells + 1) / BINS) + 2)
    taps = max(2, math.ceil(longest**0.25))
    return taps, [taps**power for power in range(4) if power == 0 or taps**power < longest]


def _running_maxima(x: Tensor, axis: int, taps: int, windows: list[int]) -> list[Tensor]:
    """Return, for each length, the maximum over the window that begins at each cell."""
    cells = ops.arange(ops.shape(x)[axis], dtype="int32")
    maxima = [x]
    for length in windows[:-1]:
        wider = maxima[-1]
        for tap in range(1, taps):
            further = ops.minimum(cells + tap * length, cells[-1])
            wider = ops.maximum(wider, ops.take(maxima[-1], further, axis=axis))
        maxima.append(wider)
    return maxima


def _cover(
    first: Tensor, last: Tensor, cells: Tensor, taps: int, windows: list[int]
) -> tuple[list[Tensor], Tensor, Tensor]:
    """Return each bin's window starts, the index of its window length, and if it is non-empty."""
    # Use a lookup table, as compilers turn this division into a product that rounds differently.
    spans = ops.cast(ops.clip(last - first + 1, 1, MAX_CELLS - 1), "int32")
    bin_size = ops.take(np.arange(MAX_CELLS, dtype="float32") / BINS, spans)
    edges = bin_size * np.arange(BINS + 1, dtype="float32")
    begin, end = (
        ops.minimum(ops.maximum(ops.cast(edge + first, "int32"), 0), cells)
        for edge in (ops.floor(edges[:, :-1]), ops.ceil(edges[:, 1:]))
    )
    fitting = (end - begin)[..., None] >= np.array(windows, "int32")
    level = ops.maximum(ops.sum(ops.cast(fitting, "int32"), axis=-1) - 1, 0)
    length = ops.take(np.array(windows, "int32"), level)
    starts = [
        ops.maximum(ops.minimum(begin + tap * length, end - length), 0) for tap in range(taps)
    ]
    return starts, level, end > begin


def _image_indices(rois: Tensor) -> Tensor:
    batch, count, _ = ops.shape(rois)
    return ops.arange(batch * count, dtype="int32")[:, None] // count
