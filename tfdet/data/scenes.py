"""Generate images of shapes on cluttered backgrounds, for trying tfdet without a dataset."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tfdet.imaging.read import Size

SHAPES = ("circle", "square", "triangle")


def write_scenes(
    folder: Path, count: int, size: Size = (192, 256), seed: int = 0, shapes: Sequence[str] = SHAPES
) -> None:
    """Write `count` JPEGs and their COCO `annotations.json`."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    images, annotations = [], []
    for index in range(count):
        image, objects = draw_scene(size, rng, shapes)
        image.save(folder / f"{index:04}.jpg", quality=92)
        images.append(
            {"id": index, "file_name": f"{index:04}.jpg", "height": size[0], "width": size[1]}
        )
        annotations += [
            {"image_id": index, "category_id": label, "bbox": box} for label, box in objects
        ]
    document = {
        "images": images,
        "annotations": [
            annotation | {"id": i} for i, annotation in enumerate(annotations, start=1)
        ],
        "categories": [{"id": label, "name": name} for label, name in enumerate(shapes)],
    }
    (folder / "annotations.json").write_text(json.dumps(document))


def draw_scene(
    size: Size, rng: np.random.Generator, shapes: Sequence[str]
) -> tuple[Image.Image, list[tuple[int, list[int]]]]:
    """Return an image, and the label and `x, y, width, height` of each shape in it."""
    height, width = size
    blotches = Image.fromarray(rng.integers(0, 130, (4, 5, 3), dtype="uint8"))
    image = blotches.resize((width, height), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for _ in range(6):
        draw.line((rng.random(4) * (width, height, width, height)).tolist(), _colour(rng), 2)

    objects, taken = [], np.zeros(size, bool)
    for _ in range(rng.integers(2, 9)):
        side = round(min(size) * rng.uniform(0.14, 0.42))
        x, y = (int(rng.integers(limit - side + 1)) for limit in (width, height))
        if taken[y : y + side, x : x + side].any():
            continue
        taken[y : y + side, x : x + side] = True
        label, right, bottom = int(rng.integers(len(shapes))), x + side - 1, y + side - 1
        if shapes[label] == "triangle":
            draw.polygon([(x, bottom), (right, bottom), ((x + right) / 2, y)], _colour(rng))
        else:
            (draw.ellipse if shapes[label] == "circle" else draw.rectangle)(
                (x, y, right, bottom), _colour(rng)
            )
        objects.append((label, [x, y, side, side]))
    return image, objects


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    """Return a colour with one channel brighter than any background."""
    return tuple(rng.permutation([rng.integers(200, 256), *rng.integers(40, 256, 2)]).tolist())
