import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import small_model, tiny_model
from runs import log_of

import tfdet
from tfdet.data import pipeline
from tfdet.data.scenes import write_scenes
from tfdet.engine.optimizers import rate_scales
from tfdet.engine.recipes import RecipeChoice
from tfdet.layers.blocks import conv_blocks


@pytest.fixture(scope="module")
def few(scenes):
    return tfdet.load_dataset(scenes, "val")


def test_a_run_learns_logs_and_keeps_its_best_model(run, trained, scenes):
    log = log_of(run)
    assert len(log) == 12
    assert {"box_loss", "objectness_loss", "class_loss", "learning_rate", "val_AP50"} < set(log[0])
    assert list((run / "tensorboard").rglob("events.out.*"))
    assert tfdet.evaluate(trained, scenes)["AP"] == pytest.approx(
        max(float(row["val_AP"]) for row in log), abs=1e-3
    )
    assert tfdet.evaluate(trained, scenes, split="test")["AP50"] > 0.8


def test_a_frozen_backbone_is_untouched_and_other_classes_are_replaced(few, tmp_path):
    model = tiny_model(["square", "star"])
    before = model.backbone.get_weights()
    result = tfdet.train(
        model,
        few,
        tmp_path,
        epochs=2,
        freeze="backbone",
        recipe="paper",
        batch_size=1,
        anchors="fit",
    )
    assert result.class_names == few.class_names
    assert all(map(np.array_equal, before, result.backbone.get_weights(), strict=True))
    assert not np.array_equal(result.anchors, model.anchors)
    assert all(
        map(np.array_equal, result.get_weights(), tfdet.load(tmp_path).get_weights(), strict=True)
    )


def test_a_seed_gives_one_model(few, tmp_path):
    options = {"weights": "none", "size": 64, "epochs": 2, "overwrite": True, "report": False}
    first, second = (
        tfdet.train("yolov3-tiny", few, tmp_path, **options).get_weights() for _ in range(2)
    )
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


def test_mosaics_end_before_a_timed_run_does(few, tmp_path, monkeypatch):
    chances, compose = [], pipeline.compose
    monkeypatch.setattr(
        pipeline, "compose", lambda *args: chances.append(args[2].mosaic) or compose(*args)
    )
    tfdet.train(tiny_model(), few, tmp_path, epochs=4, minutes=60, report=False)
    assert chances.count(0.5) == 48  # three of the four epochs
    assert chances.count(0) >= 16


def test_a_run_whose_time_is_up_still_leaves_a_scored_model(scenes, tmp_path):
    tfdet.train(tiny_model(), scenes, tmp_path, minutes=1e-4)
    (row,) = log_of(tmp_path)
    assert float(row["val_AP"]) >= 0
    assert tfdet.load(tmp_path).class_names == ["circle", "square", "triangle"]


def test_divergence_stops_the_run_and_spares_the_saved_model(run, few, tmp_path):
    shutil.copy(run / "model.keras", tmp_path)
    with pytest.raises(tfdet.TfdetError, match="diverged"):
        tfdet.train(tiny_model(), few, tmp_path, lr=1e38, epochs=3, batch_size=1, overwrite=True)
    assert (tmp_path / "model.keras").read_bytes() == (run / "model.keras").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "yolov9"}, "yolov3-lite"),
        ({"model": "yolov3"}, "--weights none"),
        ({"epochs": 0}, "--epochs"),
        ({"minutes": float("nan")}, "--minutes"),
        ({"recipe": "fast"}, "tuned, paper"),
        ({"freeze": "head"}, "backbone, none"),
        ({"split": "dev"}, "no split 'dev'"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(scenes, tmp_path, options, message):
    with pytest.raises(tfdet.TfdetError, match=message):
        tfdet.train(**{"model": "yolov3-tiny", "data": scenes, "out": tmp_path / "run"} | options)
    assert not (tmp_path / "run").exists()


def test_an_earlier_run_is_not_overwritten_unasked(run, scenes):
    with pytest.raises(tfdet.TfdetError, match="--overwrite"):
        tfdet.train("yolov3-lite", scenes, run)


def test_a_trained_model_keeps_its_classes_and_anchors(run, trained, tmp_path):
    write_scenes(tmp_path / "circles", 4, (120, 160), 0, ["circle"])
    options = {"epochs": 1, "report": False, "precision": "float32"}
    kept = tfdet.train(run / "model.keras", tmp_path / "circles", tmp_path / "a", **options)
    assert kept.class_names == tfdet.load(tmp_path / "a").class_names == trained.class_names
    np.testing.assert_array_equal(kept.anchors, trained.anchors)


@pytest.mark.parametrize(
    ("names", "flip", "chance"),
    [
        (["stop", "turn_left"], None, 0),
        (["RightHand", "face"], None, 0),
        (["copyright", "leftovers"], None, 0.5),
        (["LEFT", "RIGHT"], "horizontal", 0.5),
    ],
)
def test_classes_that_are_named_for_a_side_are_not_mirrored(names, flip, chance):
    assert RecipeChoice(flip=flip).for_model(tiny_model(names)).augment.flip_horizontal == chance


def test_a_changed_recipe_mirrors_them_only_if_its_augmentation_is_the_users_own():
    model, tuned = tiny_model(["left", "right"]), tfdet.RECIPES["yolov3"]["tuned"]
    recipes = replace(tuned, lr=0.1), replace(tuned, augment=tfdet.Augmentation())
    chosen = [RecipeChoice(each).for_model(model) for each in recipes]
    assert [each.augment.flip_horizontal for each in chosen] == [0, 0.5]


@pytest.mark.parametrize(
    ("turned", "options", "rule"),
    [
        (0, {}, "letterbox"),
        (3, {}, "stretch"),
        (3, {"resize": "letterbox"}, "letterbox"),
        (3, {"recipe": "paper"}, "letterbox"),
    ],
)
def test_photos_of_varied_shapes_are_stretched_as_mediapipe_will(turned, options, rule, tmp_path):
    images = [np.zeros((64, 48, 3) if at < turned else (48, 64, 3), "uint8") for at in range(8)]
    data = tfdet.make_dataset(images, [[[5, 5, 30, 30]]] * 8, [["a"]] * 8)
    start = {"backbone": tiny_model().backbone, "weights": "none", "size": 64, "report": False}
    tfdet.train("yolo9000", data, tmp_path, epochs=1, **start, **options)
    assert tfdet.load(tmp_path).settings.resize == rule


def test_only_pretrained_kernels_learn_more_slowly(trained):
    recipe = tfdet.RECIPES["yolov3"]["tuned"]
    assert set(rate_scales(small_model(), recipe)) == {1}
    scales = dict(
        zip(
            (w.path for w in trained.trainable_variables), rate_scales(trained, recipe), strict=True
        )
    )
    assert scales["scale8_mix/kernel"] < 1 == scales["scale8_output/kernel"]


def test_freeze_none_trains_the_layers_that_came_frozen(scenes, tmp_path):
    first = conv_blocks(model := tiny_model())[0]
    first.trainable, before = False, first.kernel.numpy()
    tfdet.train(model, scenes / "val", tmp_path, epochs=1, freeze="none", report=False)
    assert not np.array_equal(first.kernel.numpy(), before)
