import json
import runpy
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import SHAPE_TREE, write_class_folders

import tfdet

pytestmark = pytest.mark.slow


@pytest.fixture
def script(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(Path(__file__).parents[1] / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_training_script(script, scenes, tmp_path):
    script(
        "training/train_yolov3.py",
        scenes / "val",
        "--variant=tiny",
        "--size=64",
        "--epochs=1",
        "--out",
        tmp_path,
    )
    assert tfdet.load(tmp_path).name == "yolov3-tiny"


def test_the_export_scripts(script, run, scenes, photos, tmp_path):
    assert "'name': '" in script(
        "export/export_saved_model.py", run, tmp_path / "served", photos[0]
    )
    files = script("export/export_tflite.py", run, scenes, tmp_path).splitlines()
    assert [tfdet.evaluate(file, scenes)["AP50"] > 0.9 for file in files] == [True, True]


@pytest.mark.parametrize(
    ("name", "model"), [("ssd", "--model=ssdlite"), ("faster_rcnn", "--backbone=resnet18")]
)
def test_the_other_training_scripts(script, scenes, tmp_path, name, model):
    options = [
        model,
        "--size=64",
        "--epochs=1",
        "--weights=none",
        "--batch-size=4",
        "--out",
        tmp_path,
    ]
    script(f"training/train_{name}.py", scenes / "val", *options)
    assert tfdet.load(tmp_path).class_names == ["circle", "square", "triangle"]


@pytest.mark.large
def test_four_steps_give_one_working_model(script, scenes, tmp_path):
    options = ["--backbone=resnet18", "--size=128", "--epochs=1", "--lr=0.005", "--out", tmp_path]
    script("training/train_faster_rcnn_four_step.py", scenes, *options)
    assert tfdet.evaluate(tmp_path, scenes, split="test")["AP50"] > 0.7


def test_a_published_recipe_is_followed(scenes, tmp_path, monkeypatch):
    script = runpy.run_path(str(Path(__file__).parents[1] / "training/train_published.py"))
    recipes, name = script["RECIPES"], "yolov3-tiny-coco"
    small = partial(recipes[name].build, input_size=64)
    recipes[name] = replace(recipes[name], build=small, length=5, falls=(4,))
    options = ["--out", str(tmp_path), "--weights=none", "--parts=2"]
    monkeypatch.setattr(sys, "argv", ["", name, str(scenes), *options])
    script["main"]()
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    expected = {"optimizer": "sgd", "batch_size": 32, "accumulate": 2, "epochs": 1, "decay": [0.8]}
    assert expected.items() < settings.items()


def test_the_yolov1_script(script, scenes, tmp_path):
    options = ["--variant=tiny", "--size=64", "--epochs=1", "--out", tmp_path]
    script("training/train_yolov1.py", scenes / "val", *options)
    assert tfdet.load(tmp_path).name == "yolov1-tiny"


def test_a_pretrained_backbone_goes_into_a_jointly_trained_detector(script, scenes, tmp_path):
    photos = write_class_folders(tmp_path / "photos", 8)
    options = ["--size=32", "--epochs=2", "--fine-epochs=1", "--batch-size=8", "--out", tmp_path]
    backbone = script("training/pretrain_darknet.py", photos, *options).splitlines()[-1]
    classifier = keras.saving.load_model(tmp_path / "classifier.keras")
    x = np.random.default_rng(0).uniform(0, 255, (1, 64, 64, 3))
    maps = tfdet.build_yolov2(weights=backbone).backbone(x)
    np.testing.assert_array_equal(maps[0], classifier.get_layer("backbone")(x))

    (tree := tmp_path / "tree.json").write_text(json.dumps(SHAPE_TREE))
    options = ["--tree", tree, "--classification", photos, "--weights", backbone, "--size=64"]
    script(
        "training/train_yolov2.py",
        scenes / "val",
        *options,
        "--epochs=1",
        "--out",
        tmp_path / "run",
    )
    assert tfdet.load(tmp_path / "run").settings.parents == (-1, -1, 1, 1)
