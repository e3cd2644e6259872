"""What decoding a JPEG at a fraction costs in AP: reduced_jpegs.py MODEL DATA [ENLARGEMENT [SIZE]]

DATA's images are enlarged, to stand for a camera's, or left as they are for a smaller input SIZE.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from photos import write_photo

import tfdet
from tfdet.evaluation.coco import coco_metrics
from tfdet.imaging.read import read_image


def main(folder: Path, model_path: str, source: str, factor: str = "8", size: str = "") -> None:
    model, times = tfdet.load(model_path), int(factor)
    model.settings = model.settings.updated(input_size=size or None)
    data = tfdet.load_dataset(source).for_classes(model.class_names)
    photos = [sample.path for sample in data]
    if times > 1:
        photos = [
            write_photo(each.path, folder / f"{at}.jpg", tuple(np.multiply(each.size[::-1], times)))
            for at, each in enumerate(data)
        ]
    reduced = sum(model.settings.place(np.multiply(e.size, times)).reduction > 1 for e in data)
    print(f"{reduced} of {len(data)} images can be reduced")
    for title, is_whole in {"every pixel": True, "reduced": False}.items():
        found = [
            replace(each, boxes=each.boxes / times)
            for each in (
                model.detect(read_image(x) if is_whole else x, 0.001, None, 100) for x in photos
            )
        ]
        metrics = coco_metrics(data, found)
        print(f"  {title:<40}AP {metrics['AP']:.3f}, AP50 {metrics['AP50']:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
