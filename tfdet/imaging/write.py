"""Encode an image so that other tools decode the same pixels as tfdet does."""

import io

import numpy as np
from PIL import Image

from tfdet.imaging.read import ImageSource, describe, encoded, read_image

SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}


def portable(source: ImageSource) -> tuple[bytes, str]:
    """Return the bytes and the suffix of the image as an upright 8-bit JPEG or PNG.

    An image that is already in that form is not re-encoded.
    """
    format, mode, orientation = describe(source)
    is_encoded = not isinstance(source, Image.Image | np.ndarray)
    if is_encoded and format in SUFFIXES and mode in ("RGB", "L") and orientation == 1:
        return encoded(source), SUFFIXES[format]
    format = "JPEG" if format in ("JPEG", "MPO") else "PNG"
    read_image(source).save(file := io.BytesIO(), format, quality=95)
    return file.getvalue(), SUFFIXES[format]
