"""Draw captioned boxes."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from tfdet.common.errors import TfdetError
from tfdet.imaging.boxes import areas
from tfdet.imaging.fonts import font_for
from tfdet.imaging.read import ImageSource, Size, read_image

GOLDEN_RATIO = 0.618034
LEAST_TEXT = 10
LONGEST_NAME = 40


def class_colour(label: int) -> tuple[int, ...]:
    """Return a light colour that is far in hue from those of the neighbouring labels."""
    rgb = colorsys.hsv_to_rgb((0.3 + label * GOLDEN_RATIO) % 1, 0.6, 1)
    return tuple(round(255 * channel) for channel in rgb)


def read_at_side(source: ImageSource, size: Size, side: int | None) -> tuple[Image.Image, float]:
    """Read an image of known `size`, resize its longer side to `side`, and return the scale too."""
    if side is None:
        return read_image(source), 1
    if side < 1:
        raise TfdetError(f"side must be at least 1 pixel, not {side}.")
    scale = side / max(size)
    height, width = (max(1, round(length * scale)) for length in size)
    return read_image(source, (height, width)), scale


def draw_boxes(
    image: Image.Image,
    boxes: np.ndarray,
    labels: np.ndarray,
    names: Sequence[str],
    remarks: Sequence[str | None] | None = None,
) -> Image.Image:
    """Draw the boxes on `image` in place, and return it. Earlier boxes are drawn on top.

    Args:
        names: The class name of each box.
        remarks: ASCII text, such as a score, to follow each name. A box whose remark is None has no
            caption.
    """
    if not len(boxes):
        return image
    # Scale the text to the image, but keep it small enough not to hide many small objects.
    room = np.sqrt(np.median(areas(boxes))) / 5 if len(boxes) > 20 else np.inf
    size = max(LEAST_TEXT, round(min(max(image.size) / 48, room)))
    line, draw = max(1, round(size / 8)), ImageDraw.Draw(image)
    texts = {name: " ".join(name.split())[:LONGEST_NAME] for name in names}
    fonts = {name: font_for(text, size) for name, text in texts.items()}
    rows = [*zip(boxes.tolist(), labels.tolist(), names, remarks or [""] * len(boxes), strict=True)]
    for box, label, _, _ in reversed(rows):
        colour = class_colour(label)
        shade = tuple(channel // 3 for channel in colour)  # a dark edge shows on light images
        draw.rectangle(box, outline=shade, width=line + max(1, line // 3))
        draw.rectangle(box, outline=colour, width=line)
    for (x0, y0, _, _), label, name, remark in reversed(rows):
        if remark is not None:
            font = fonts[name] or font_for("", size)
            caption = f"{texts[name] if fonts[name] else f'class {label}'} {remark}".strip()
            _, above, right, below = draw.textbbox((0, 0), caption, font)
            width, height = right + 2 * line, below - above + 4 * line
            left, top = max(0, min(x0, image.width - width)), max(0, y0 - height)
            draw.rectangle((left, top, left + width, top + height), fill=class_colour(label))
            draw.text((left + line, top + 2 * line - above), caption, fill="black", font=font)
    return image
