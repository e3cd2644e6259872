"""Decode any image source to RGB, turned upright according to its EXIF orientation."""

import io
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from tfdet.common.errors import ImageError
from tfdet.common.files import PathLike

ImageSource = PathLike | bytes | Image.Image | np.ndarray | Callable[[], bytes]
"""A path, encoded bytes, a PIL image, an array, or a function that returns encoded bytes."""
Size = tuple[int, int]
"""Height and width."""
Header = tuple[Size, int]
"""The upright size, and the EXIF orientation."""

IMAGE_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".gif",
    ".mpo",
}
# Allow only these formats. Pillow's EPS reader, for one, runs the file as a program.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
JPEG_REDUCTIONS = (1, 2, 4, 8)
LEAST_SURPLUS = 2
"""A JPEG decoded at a reduced scale must stay this many times larger than the size needed.

Decoding at 1/2 to 1/8 scale is far faster, and with this margin it costs no accuracy.
"""

# For each EXIF orientation, the steps that turn the stored pixels upright, in this order:
# swap the axes, mirror left to right, mirror top to bottom.
ORIENTATIONS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_TURNS = (
    Image.Transpose.TRANSPOSE,
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.FLIP_TOP_BOTTOM,
)


def read_header(source: ImageSource) -> Header:
    with _open(source) as image:
        orientation = _orientation(image)
        size = image.height, image.width
        return (size[::-1] if ORIENTATIONS[orientation][0] else size), orientation


def describe(source: ImageSource) -> tuple[str, str, int]:
    """Return Pillow's names for the format and the mode, and the EXIF orientation."""
    with _open(source) as image:
        return image.format or "", image.mode, _orientation(image)


def encoded(source: Any) -> bytes:
    """Return the bytes of any source that has not been decoded."""
    if callable(source):
        return bytes(source())
    return source if isinstance(source, bytes) else Path(source).read_bytes()


def read_image(source: ImageSource, size: Size | None = None) -> Image.Image:
    """Return the upright RGB image, resized (bilinear, antialiased) if `size` is given."""
    with _open(source) as image:
        orientation = _orientation(image)
        if size is None:
            pixels = _to_rgb(image).copy()
        else:
            width, height = size if ORIENTATIONS[orientation][0] else size[::-1]
            box = None
            if image is not source:
                box = _reduce(image, jpeg_reduction(np.array(image.size), (width, height)))
            pixels = _to_rgb(image).resize((width, height), Image.Resampling.BILINEAR, box)
    pixels.info = {}  # or the orientation would be applied again
    return _upright(pixels, orientation)


def read_pixels(source: ImageSource, reduction: int = 1) -> np.ndarray:
    """Return the upright RGB pixels. An encoded JPEG is downscaled by the factor `reduction`."""
    with _open(source) as image:
        orientation = _orientation(image)
        if image is not source:
            _reduce(image, reduction)
        return np.asarray(_upright(_to_rgb(image), orientation))


def jpeg_reduction(source: Any, wanted: Any, whole_pixels: bool = False, xp: Any = np) -> Any:
    """Return the largest factor by which a JPEG can be downscaled while it is decoded.

    Args:
        source: The size of the JPEG.
        wanted: The size that it will be resized to afterwards.
        whole_pixels: Allow only a factor that divides both sides.
        xp: NumPy, or TensorFlow's NumPy API in an exported graph.
    """
    factors = np.array(JPEG_REDUCTIONS, "int32")[:, None]
    allowed = source >= LEAST_SURPLUS * factors * wanted
    if whole_pixels:
        allowed = allowed & (source % factors == 0)
    return xp.max(xp.where(xp.all(allowed, axis=1, keepdims=True), factors, factors[0]))


def _reduce(image: Image.Image, factor: int) -> Any:
    """Set a JPEG to decode at 1/`factor` scale, and return its bounding box at that scale."""
    draft = image.draft(None, (image.width // int(factor), image.height // int(factor)))
    return draft and draft[1]


@contextmanager
def _open(source: ImageSource) -> Iterator[Image.Image]:
    name = source if isinstance(source, str | os.PathLike) or callable(source) else "The image"
    try:
        source = source() if callable(source) else source
        if isinstance(source, Image.Image):
            yield source
        elif isinstance(source, str | os.PathLike | bytes):
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            with Image.open(file, formats=FORMATS) as image:
                yield image
        else:
            yield _from_array(np.asarray(source))
    except UnidentifiedImageError:
        raise ImageError(f"{name}: not a {', '.join(FORMATS)} image.") from None
    except ImageError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ImageError(f"{name}: {getattr(error, 'strerror', None) or error}.") from error


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.size == 0:
        raise ImageError(f"An image array must be (height, width, 3), not {pixels.shape}.")
    if pixels.dtype != np.uint8:
        low, high = pixels.min(), pixels.max()
        if not (low >= 0 and high <= 255) or (pixels.dtype.kind == "f" and 0 < high <= 1):
            raise ImageError(f"An image array must run from 0 to 255, not {low:g} to {high:g}.")
        pixels = np.rint(pixels).astype(np.uint8)
    return Image.fromarray(pixels)


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns TIFFs upright itself
        return 1
    # Call the base class's method, because PNG's override decodes the whole image to find the tag.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return orientation if orientation in ORIENTATIONS else 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    for turn in itertools.compress(_TURNS, ORIENTATIONS[orientation]):
        image = image.transpose(turn)
    return image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # `convert` would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif "transparency" in image.info:
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")
