"""Decoding and resizing as TensorFlow ops, to match `tfdet.imaging`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from tfdet.imaging.read import JPEG_REDUCTIONS, ORIENTATIONS
from tfdet.imaging.resize import Placement, padding_colour
from tfdet.ops.images import pad_images

HEADER_BYTES = 2**17  # room for a full-size segment before the EXIF one
ORIENTATION_TAG = 0x0112

Decoded = tuple[tf.Tensor, tf.Tensor]
"""Upright uint8 RGB pixels, and the height and width that they have at full scale."""


def decode(encoded: tf.Tensor, place: Callable[[tf.Tensor], Placement]) -> Decoded:
    """Decode a JPEG, PNG, WebP, BMP or GIF, and apply its EXIF orientation.

    `place` maps the image's size to its placement on the canvas. A JPEG is decoded at a reduced
    scale if that placement shrinks it enough.
    """

    def jpeg() -> Decoded:
        orientation = _orientation(encoded, b"Exif\0\0")
        size = tf.image.extract_jpeg_shape(encoded)[:2]
        size = tf.where(_steps(orientation)[0], size[::-1], size)
        # The default method is faster, and differs from every other decoder.
        read = partial(tf.io.decode_jpeg, encoded, channels=3, dct_method="INTEGER_ACCURATE")
        choice = tf.argmax(place(size).reduction == JPEG_REDUCTIONS, output_type=tf.int32)
        pixels = tf.switch_case(choice, [partial(read, ratio=each) for each in JPEG_REDUCTIONS])
        return _upright(pixels, orientation), size

    def other() -> Decoded:
        pixels = tf.io.decode_image(encoded, expand_animations=False)
        pixels = tf.gather(pixels, tf.where(tf.shape(pixels)[2] < 3, 0, [0, 1, 2]), axis=2)
        # WebP has its EXIF after the pixels, and gives the chunk's length before its data.
        tail = tf.strings.substr(
            encoded, tf.maximum(tf.strings.length(encoded) - HEADER_BYTES, 0), -1
        )
        orientation = tf.cond(
            tf.strings.substr(encoded, 0, 4) == b"RIFF",
            lambda: _orientation(tail, b"EXIF", gap=4),
            lambda: _orientation(encoded, b"eXIf"),
        )
        pixels = _upright(pixels, orientation)
        return pixels, tf.shape(pixels)[:2]

    pixels, size = tf.cond(tf.io.is_jpeg(encoded), jpeg, other)
    return tf.ensure_shape(pixels, (None, None, 3)), tf.ensure_shape(size, (2,))


def render(image: tf.Tensor, placement: Placement) -> tf.Tensor:
    """Resize and pad an image to make the network's float32 input."""
    pixels = tf.image.resize(image, placement.fitted, antialias=placement.antialias)
    if placement.antialias:  # round to whole values, as Pillow does
        pixels = tf.floor(pixels + 0.5)
    return padded(pixels[None], placement)[0]


def padded(batch: tf.Tensor, placement: Placement) -> tf.Tensor:
    """Pad a batch of images that are already resized to the size of the canvas."""
    before, colour = placement.offset, padding_colour(placement.rule)
    after = placement.canvas - placement.fitted - before
    if placement.xp is np and not after.any():
        return batch
    return pad_images(batch, before, after, colour)


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    steps = _steps(orientation)

    def turned() -> tf.Tensor:
        swapped = tf.transpose(pixels, tf.where(steps[0], [1, 0, 2], [0, 1, 2]))
        return tf.reverse(swapped, tf.boolean_mask([1, 0], steps[1:]))

    return tf.cond(tf.reduce_any(steps), turned, lambda: pixels)


def _steps(orientation: tf.Tensor) -> tf.Tensor:
    known = (orientation > 1) & (orientation <= len(ORIENTATIONS))
    return tf.gather(list(ORIENTATIONS.values()), tf.where(known, orientation - 1, 0))


def _orientation(encoded: tf.Tensor, mark: bytes, gap: int = 0) -> tf.Tensor:
    """Return the orientation in the EXIF data after `mark`, or 0 if there is none."""
    data = tf.io.decode_raw(encoded, tf.uint8, fixed_length=HEADER_BYTES)
    span = HEADER_BYTES - len(mark)
    is_mark = tf.reduce_all([data[i : i + span] == byte for i, byte in enumerate(mark)], axis=0)
    start = tf.argmax(is_mark, output_type=tf.int32) + len(mark) + gap
    little_endian = data[tf.minimum(start, HEADER_BYTES - 1)] == ord("I")

    def number(offset: tf.Tensor, length: int) -> tf.Tensor:
        places = start + tf.expand_dims(offset, -1) + tf.range(length)
        digits = tf.cast(tf.gather(data, tf.clip_by_value(places, 0, HEADER_BYTES - 1)), tf.int32)
        powers = 256 ** np.arange(length, dtype="int32")
        return tf.reduce_sum(digits * tf.where(little_endian, powers, powers[::-1]), axis=-1)

    directory = number(4, 4)
    entries = (
        directory
        + 2
        + 12 * tf.range(number(directory, 2) * tf.cast(tf.reduce_any(is_mark), tf.int32))
    )
    return tf.reduce_sum(tf.where(number(entries, 2) == ORIENTATION_TAG, number(entries + 8, 2), 0))
