"""The images that the benchmarks run on: those of Debian's darknet package, at several sizes."""

from pathlib import Path

import numpy as np
from darknet_files import DARKNET
from PIL import Image

PHOTOS = [DARKNET / f"data/{name}.jpg" for name in ("dog", "horses", "giraffe", "person", "kite")]
PHOTO = PHOTOS[0]
SENSOR_NOISE = 3
"""Without it, an enlarged photo would be a fifth of a camera's file, and far quicker to decode."""


def write_photo(source: Path, path: Path, size: tuple[int, int]) -> Path:
    with Image.open(source) as photo:
        pixels = np.asarray(photo.resize(size, Image.Resampling.BICUBIC), "float32")
    noise = np.random.default_rng(0).standard_normal((*size[::-1], 1), "float32") * SENSOR_NOISE
    Image.fromarray((pixels + noise).clip(0, 255).astype("uint8")).save(path, quality=92)
    return path


def small_to_large(folder: Path) -> dict[str, Path]:
    return {
        "160x120": write_photo(PHOTOS[3], folder / "thumbnail.jpg", (160, 120)),
        "768x576": PHOTO,
        "500x500": PHOTOS[2],
        "4000x3000": write_photo(PHOTOS[4], folder / "large.jpg", (4000, 3000)),
    }
