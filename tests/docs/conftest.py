"""A folder with the files that the manual's samples and the docstrings' examples name."""

import json
import re
import shutil
from pathlib import Path

import keras
import pytest
from darknet_files import write_weights
from helpers import write_class_folders, write_video
from PIL import Image

import tfdet
from tfdet.data.scenes import SHAPES, write_scenes

CELLS = ["RBC", "WBC", "Platelets"]
PHOTOS = "a.jpg", "b.png", "photo.jpg", "photos/c.jpg", "trips/x/d.jpg", "breeds/terrier/e.jpg"


def write_dataset(folder, names):
    for seed, split in enumerate(("train", "val", "test")):
        write_scenes(folder / split, 4, size=(120, 160), seed=seed)
        text = (file := folder / split / "annotations.json").read_text()
        for shape, name in zip(SHAPES, names, strict=True):
            text = text.replace(json.dumps(shape), json.dumps(name))
        file.write_text(text)


def write_darknet(path):
    cfg = shutil.copy(Path(__file__).parents[1] / "weights/v4_like.cfg", path.with_suffix(".cfg"))
    write_weights(cfg, path)


def write_torchvision(path):
    import torch
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    torch.save(
        ssdlite320_mobilenet_v3_large(num_classes=4, weights_backbone=None).state_dict(), path
    )


class Workplace:
    """Generated scenes stand in for real data, and a model that is trained on them for a user's."""

    def __init__(self, model, photo, exports):
        self._exports = exports
        self._costly = {
            "custom.weights": write_darknet,
            "ssdlite.pth": write_torchvision,
            "shapes": lambda path: write_class_folders(path, 2),
            "cells.tflite": self._copy_export,
            "served/cells": self._copy_export,
        }
        write_dataset(Path("BCCD"), CELLS)
        write_dataset(Path("pets"), ["dog", "cat", "poodle"])
        for name in map(Path, PHOTOS):
            name.parent.mkdir(parents=True, exist_ok=True)
            photo.save(name)
        photo.resize((320, 240)).save("slide.jpg")
        write_video("clip.mp4", [photo] * 2, [0, 40])
        self._model = model.twin()
        self._model.settings = model.settings.updated(class_names=CELLS)
        Path("runs/cells").mkdir(parents=True)
        self._model.save("runs/cells/model.keras")

    def _copy_export(self, path):
        """Each export is made once, for all the tests."""
        if not (made := self._exports / path.name).exists():
            export = tfdet.export_tflite if path.suffix else tfdet.export_saved_model
            export(self._model, made)
        (shutil.copy if path.suffix else shutil.copytree)(made, path)

    def provide(self, text):
        """Write the files that take time to make, if this text names them and does not export."""
        for name, write in self._costly.items():
            is_read = re.search(rf"""[\s"]{name}\b""", text) and not re.search(r"export[ _(]", text)
            if is_read and not Path(name).exists():
                write(Path(name))

    def run(self, code, title, names):
        """Run Python code for one epoch, with `tfdet` and `keras` imported."""
        self.provide(code)
        names |= {"tfdet": tfdet, "keras": keras, "__name__": "sample"}
        exec(compile(re.sub(r"(epochs|minutes)=\d+", "epochs=1", code), title, "exec"), names)


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@pytest.fixture
def workplace(trained, photos, exports, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image.Image, "show", lambda image: None)
    return Workplace(trained, Image.open(photos[0]), exports)
