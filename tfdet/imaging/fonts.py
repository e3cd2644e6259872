"""Find a font that has all the characters of a class name."""

import functools
from contextlib import suppress
from pathlib import Path

from PIL import ImageFont

from tfdet.common.console import note

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def font_for(text: str, size: int) -> Font | None:
    """Return a font that can render `text`, or None if this machine has none."""
    if text.isascii():
        return ImageFont.load_default(size)
    file = _file_with(text)
    return None if file is None else ImageFont.truetype(file, size)


@functools.cache
def _file_with(text: str) -> Path | None:
    from matplotlib.ft2font import FT2Font

    for file in _files():
        with suppress(OSError, RuntimeError):  # a damaged font
            face = FT2Font(str(file))
            if face.scalable and all(face.get_char_index(ord(each)) for each in f"{text}0"):
                return file
    note(f"No font here can write {text}, so captions show its number. Install the Noto fonts.")
    return None


@functools.cache
def _files() -> list[Path]:
    """Return Matplotlib's font, which covers most alphabets, then the system's, plainest first."""
    from matplotlib import font_manager, get_data_path

    files = [Path(file) for file in font_manager.findSystemFonts() if "LastResort" not in file]
    files.sort(key=lambda file: ("Sans" not in file.stem, "Regular" not in file.stem, file.stem))
    return [Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), *files]
