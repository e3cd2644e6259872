import inspect
import json
import subprocess
import sys

import numpy as np
import pytest
import typer
from helpers import ENVIRONMENT, python, small_two_stage, tiny_model
from PIL import Image

import tfdet
from tfdet.cli import learning, main
from tfdet.cli.tables import print_metrics


def test_help_does_not_load_tensorflow():
    code = (
        "import sys; from tfdet.cli.main import app; app(['--help'], standalone_mode=False);"
        "print('tensorflow' in sys.modules)"
    )
    assert python("-c", code).endswith("False\n")


def test_each_training_flag_is_a_keyword_with_the_same_default():
    flags, keywords = (inspect.signature(f).parameters for f in (learning.train, tfdet.train))
    assert set(keywords) - set(flags) == {"callbacks", "started"}
    assert {name for name, flag in flags.items() if flag.default != keywords[name].default} == {
        "model"
    }


def test_train_export_and_eval(command, run, scenes, tmp_path):
    code, output, _ = command(
        "train",
        scenes / "val",
        "--weights",
        run / "model.keras",
        "--epochs",
        1,
        "--lr",
        1e-5,
        "--out",
        tmp_path,
    )
    assert (code, output) == (0, f"{tmp_path / 'model.keras'}\n")
    for format, name in (("saved_model", "served"), ("tflite", "m.tflite")):
        assert (
            command(
                "export", tmp_path / "model.keras", "--format", format, "--out", tmp_path / name
            )[0]
            == 0
        )
        _, output, _ = command("eval", tmp_path / name, scenes, "--metric", "voc07", "--json")
        assert json.loads(output)["per_class"]["circle"]["AP50"] > 0.7


def test_eval_in_a_new_process_prints_only_the_same_json(run, scenes, trained):
    output = python(
        "-m", "tfdet", "eval", run / "model.keras", scenes, "--precision", "float32", "--json"
    )
    assert json.loads(output) == tfdet.evaluate(trained, scenes)


def test_every_help_has_an_example(command):
    names = typer.main.get_command(main.app).commands
    assert len(names) == 11
    for words in [[], *([name] for name in names)]:
        code, output, _ = command(*words, "--help")
        assert code == 0
        assert f"Example: tfdet {''.join(words)}" in output


def test_the_terminal_gets_only_our_own_lines(run, scenes, tmp_path):
    words = "export", run, "--format", "tflite", "--quantize", "int8", "--data", scenes / "val"
    environment = {key: value for key, value in ENVIRONMENT.items() if not key.startswith("TF_")}
    done = subprocess.run(
        [sys.executable, "-m", "tfdet", *words, "--out", tmp_path / "a.tflite"],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.stdout == f"{tmp_path / 'a.tflite'}\n"
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["The", "Exported", "On"]


def test_the_library_changes_no_global_setting(scenes, tmp_path):
    tiny_model().save(start := tmp_path / "start.keras")
    code = """
import keras, logging, matplotlib, os, sys, tensorflow as tf, tfdet
state = lambda: (
    [*logging.root.handlers], logging.root.level, logging.root.manager.disable,
    tf.get_logger().level, keras.config.floatx(), keras.config.dtype_policy().name,
    os.environ.get("TF_CPP_MIN_LOG_LEVEL"), str(matplotlib.rcParams),
)
before, (run, data, out) = state(), sys.argv[1:]
model = tfdet.train(run, data, out, epochs=1)
tfdet.export_tflite(model, out + "/a.tflite")
tfdet.evaluate(model, data)
assert state() == before, state()[:-1]
"""
    python("-c", code, start, scenes / "val", tmp_path)


def test_info_counts_as_darknet_does(command, run):
    about = json.loads(command("info", "yolov3", "--json")[1])
    assert (about["parameters"], about["boxes"]) == (62_001_757, 10_647)
    assert about["flops"] == pytest.approx(65.86e9, abs=0.01e9)
    assert about["flops_by_stage"]["backbone, stride 1"] == 2 * 27 * 32 * 416**2
    assert "96x128, letterbox" in command("info", run)[1]


def test_info_counts_both_stages():
    stages = tfdet.info(model := small_two_stage())["flops_by_stage"]
    kernels = sum(np.prod(each.shape) for each in model.head.weights if each.ndim > 1)
    assert stages["region head"] == 2 * kernels * model.decoder.count
    assert stages["region proposals"] > 0


def test_anchors_prints_and_plots(command, scenes, tmp_path):
    _, output, _ = command("anchors", scenes, "-k", 4, "--plot", tmp_path / "a.png", "--json")
    study = json.loads(output)
    np.testing.assert_allclose(study["anchors"], tfdet.fit_anchors(scenes, 4), atol=0.051)
    assert study["mean_iou"]["1"] < study["mean_iou"]["4"] < study["mean_iou"]["12"]
    assert Image.open(tmp_path / "a.png").width > 500
    assert "anchors=[(" in command("anchors", scenes / "val")[1]


def test_mistakes_end_in_one_line(command, run, scenes, photos, tmp_path):
    for arguments, message in [
        (["train", tmp_path / "absent", "--out", tmp_path], "absent: no such file"),
        (["eval", run, scenes, "--class-map", "circle=disc"], "does not know"),
        (["eval", run, scenes, "--class-map", "circle"], "DATASET_NAME=MODEL_NAME"),
        (["detect", run, photos[0], "--out", photos[0].parent], "would replace"),
        (["export", run, "--format", "onnx", "--out", tmp_path], "saved_model, tflite"),
        (["detect", run, photos[0], "--classes", "circle,disc"], "no class 'disc'"),
        (["detect", run, photos[0], "--format", "voc"], "add --out"),
        (["detect", run, photos[0], "--format", "yolo", "--out", scenes], "new or empty"),
        (["detect", run, tmp_path / "*.jpg"], "no such file"),
        (["eval", run, scenes, "--report", run / "model.keras"], "ends in .html"),
        (["compare", scenes, "--models", "ssdlite", "--out", tmp_path], "--minutes"),
        (["compare", scenes, "--models", "ssd", "--epochs", 1, "--out", tmp_path], "ssd300"),
        (["demo", "--out", scenes], "holds other files"),
    ]:
        code, output, errors = command(*arguments)
        assert (code, output, len(errors.splitlines())) == (1, "", 1)
        assert message in errors


def test_class_names_stay_text_in_tables(capsys):
    print_metrics({"AP": 0.5, "per_class": {"[bold]:cat:[/x]": {"AP": 0.25}}})
    assert "[bold]:cat:[/x]  0.250" in capsys.readouterr().out


def test_the_version(command):
    assert command("--version")[:2] == (0, f"tfdet {tfdet.__version__}\n")
