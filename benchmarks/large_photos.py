"""A folder of 12-megapixel JPEGs, brought to a 416 input: against a full Pillow decode."""

import tempfile
from pathlib import Path

import numpy as np
from photos import PHOTOS, write_photo
from PIL import Image
from timing import race

from tfdet.common.threads import in_threads
from tfdet.imaging.read import read_header
from tfdet.imaging.settings import Settings

SETTINGS = Settings(("any",), (416, 416))


def theirs(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB").resize((416, 312), Image.Resampling.BILINEAR))


def ours(path: Path) -> np.ndarray:
    return SETTINGS.place(read_header(path)[0]).render(path)


with tempfile.TemporaryDirectory() as folder:
    files = [write_photo(photo, Path(folder, photo.name), (4000, 3000)) for photo in PHOTOS] * 2
    contenders = {
        "Pillow": lambda: list(map(theirs, files)),
        "Pillow, on our threads": lambda: list(in_threads(theirs, files)),
        "tfdet, on one thread": lambda: list(map(ours, files)),
        "tfdet": lambda: list(in_threads(ours, files)),
    }
    megabytes = np.mean([file.stat().st_size for file in files]) / 1e6
    race(f"A photo of {megabytes:.1f} MB", contenders, images=len(files))
