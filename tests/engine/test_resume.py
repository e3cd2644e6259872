import json
import shutil
import signal

import keras
import numpy as np
import pytest
from helpers import SMALL_FAMILIES, tiny_model
from runs import assert_same_run, at_step, log_of, signal_at

import tfdet
from tfdet.engine.checkpoint import read_checkpoint

OPTIONS = {"epochs": np.int64(3), "batch_size": 4, "accumulate": 2, "resume": True}


@pytest.fixture(scope="module")
def few(scenes):
    return tfdet.load_dataset(scenes, "val")


@pytest.fixture(scope="module")
def stopped(few, tmp_path_factory):
    out = tmp_path_factory.mktemp("stopped")
    with pytest.raises(SystemExit, match="143"):
        tfdet.train(tiny_model(), few, out, callbacks=signal_at(3, signal.SIGTERM), **OPTIONS)
    return out


@pytest.mark.slow
def test_ctrl_c_leaves_a_model_and_the_run_goes_on_to_the_same_end(few, tmp_path):
    options, build = OPTIONS | {"val_data": few[:3]}, SMALL_FAMILIES["faster-rcnn"]
    tfdet.train(build(), few, tmp_path / "whole", **options)
    model, handler = build(), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):  # within an epoch, and within an accumulation
        tfdet.train(model, few, tmp_path / "parts", callbacks=signal_at(7), **options)
    assert signal.getsignal(signal.SIGINT) is handler
    assert tfdet.load(tmp_path / "parts").class_names == few.class_names
    result = tfdet.train(model, few, tmp_path / "parts", **options)
    assert_same_run(tmp_path / "parts", tmp_path / "whole", 1e-4)

    tfdet.train(again := build(), few, tmp_path / "parts", **options)
    assert all(map(np.array_equal, again.get_weights(), result.get_weights(), strict=True))
    assert len(log_of(tmp_path / "parts")) == 3


def test_a_run_records_its_settings_seed_and_versions(stopped):
    record = json.loads((stopped / "run.json").read_text())
    assert record["versions"]["keras"] == keras.__version__
    assert record["strategy"] == "single device"
    assert {"seed": 0, "lr": 0.003, "accumulate": 2}.items() < record["settings"].items()
    assert read_checkpoint(stopped / "checkpoint.npz")["schedule"]["step"] == 3
    assert tfdet.load(stopped).name == "yolo9000"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lr": 0.01, "seed": 1}, r"lr was 0.003, and is now 0.01\n  seed was 0"),
        ({"flip": "none"}, "flip_horizontal was 0.5"),
        ({"data": slice(1, None)}, "training_data was 16 images .* now 15"),
        ({"resume": False}, "Pass --resume"),
        ({"overwrite": True}, "not both"),
    ],
)
def test_other_data_or_settings_are_refused(changes, message, stopped, few):
    before = {file: file.read_bytes() for file in stopped.glob("*.*")}
    options = OPTIONS | changes | {"data": few[changes.get("data", slice(None))]}
    with pytest.raises(tfdet.TfdetError, match=message):
        tfdet.train(tiny_model(), out=stopped, **options)
    assert before == {file: file.read_bytes() for file in stopped.glob("*.*")}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("checkpoint.npz", lambda data: data[:-99], "damaged"),
        ("checkpoint.npz", lambda data: data[: 10**5] + b"flip" + data[10**5 + 4 :], "damaged"),
        ("run.json", lambda data: b"[]", "not the record"),
        ("run.json", lambda data: data.replace(b'version": 2', b'version": 3'), "newer tfdet"),
    ],
)
def test_a_damaged_run_is_named(name, change, message, stopped, few, tmp_path):
    file = shutil.copytree(stopped, tmp_path / "run") / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(tfdet.TfdetError, match=f"{name}.*{message}"):
        tfdet.train(tiny_model(), few, file.parent, **OPTIONS)


def test_a_lost_checkpoint_does_not_start_the_run_again(stopped, few, tmp_path):
    run = shutil.copytree(stopped, tmp_path / "run", ignore=shutil.ignore_patterns("*.npz"))
    with pytest.raises(tfdet.TfdetError, match=r"checkpoint\.npz is missing"):
        tfdet.train(tiny_model(), few, run, **OPTIONS)


def test_a_run_goes_on_where_the_loss_is_scaled(stopped, few, tmp_path):
    run = shutil.copytree(stopped, tmp_path / "run")
    tfdet.train(tiny_model(precision="float16"), few, run, **OPTIONS)
    assert json.loads((run / "run.json").read_text())["precision"] == "float16"
    assert len(log_of(run)) == 3


def test_a_ruined_weight_is_named_and_never_saved(few, tmp_path):
    model = tiny_model()
    weight = model.backbone.non_trainable_weights[0]  # the loss does not feel this one
    ruin = at_step(3, lambda: weight.assign(weight * np.nan))
    with pytest.raises(tfdet.TfdetError, match=f"{weight.path} is not finite at step 3"):
        tfdet.train(model, few, tmp_path, batch_size=4, checkpoint_minutes=1e-9, callbacks=ruin)
    state = read_checkpoint(tmp_path / "checkpoint.npz")
    assert state["schedule"]["step"] == 2
    assert all(np.isfinite(values).all() for values in state["model"])
