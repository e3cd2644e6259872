"""Each way of running a trained MODEL, on small, large and many images, and the commands' times.

DATA is a dataset with its classes.
"""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from photos import write_photo
from timing import race, tfdet_command

import tfdet

MANY = 1000


def main(model_path: str, data_path: str, folder: Path) -> None:
    model, data = tfdet.load(model_path), tfdet.load_dataset(data_path)
    assert isinstance(model, tfdet.Detector)
    lite = tfdet.export_tflite(model, folder / "model.tflite")
    served = tfdet.export_saved_model(model, folder / "served")
    signature = tf.saved_model.load(str(served)).signatures["serving_default"]
    detectors = {"detect": model, "TFLite": tfdet.load(lite), "SavedModel": tfdet.load(served)}

    def predict(photos: list[Path]) -> None:
        place = model.settings.with_fixed_canvas().place
        model.predict(np.stack([place(data[0].size).render(each) for each in photos]), verbose=0)

    def serve(photos: list[Path]) -> None:
        for start in range(0, len(photos), 8):
            signature(tf.constant([each.read_bytes() for each in photos[start : start + 8]]))

    ways: dict[str, Callable[[list[Path]], Any]] = {
        **{name: detector.detect for name, detector in detectors.items()},
        "SavedModel's serving_default": serve,
        "predict": predict,
    }
    (many := folder / "many").mkdir()
    for number, sample in enumerate(itertools.islice(itertools.cycle(data), MANY)):
        shutil.copy(sample.path, many / f"{number}{sample.path.suffix}")
    for size in ((160, 120), (640, 480), (4000, 3000)):
        photo = write_photo(data[0].path, folder / "photo.jpg", size)
        runs = {
            name: lambda way=way, photo=photo: way([photo]) and None for name, way in ways.items()
        }
        race("One image of {}x{}".format(*size), runs, rounds=3)
    runs = {name: partial(way, [*many.iterdir()]) for name, way in ways.items()}
    race(f"Each of {MANY} images", runs, rounds=1, images=MANY, warm=False)

    commands: dict[str, list[object]] = {
        "--help": ["--help"],
        "check DATA": ["check", data_path],
        "detect, .tflite, one image": ["detect", lite, data[0].path],
        "detect, .keras, one image": ["detect", model_path, data[0].path],
        f"detect, .tflite, {MANY} images": ["detect", lite, many, "--json"],
        f"detect, .keras, {MANY} images": ["detect", model_path, many, "--json"],
        "eval, .keras": ["eval", model_path, data_path],
    }
    runs = {name: partial(tfdet_command, *words) for name, words in commands.items()}
    race("Commands, from start to exit", runs, rounds=1, warm=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(scratch))
