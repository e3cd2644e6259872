import json

import pytest
from helpers import small_backbone
from PIL import Image

import tfdet
from tfdet.zoo.builders import BUILDERS


@pytest.mark.slow
def test_each_model_gets_a_row_and_one_that_fails_stops_no_other(
    command, scenes, tmp_path, monkeypatch
):
    for name in ("yolov3-lite", "yolov2-tiny"):
        build = BUILDERS[name]
        small = lambda build=build, **given: build(**given | {"backbone": small_backbone()})  # noqa: E731
        monkeypatch.setitem(BUILDERS, name, small)
    models = "--models", "yolov3-lite, ssd300,yolov2-tiny:resnet18"
    words = "compare", scenes, *models, "--epochs", 2, "--weights", "none", "--size", 96
    code, output, errors = command(*words, "--out", tmp_path)
    first, failed, last = json.loads((tmp_path / "compare.json").read_text())
    assert code == 1
    assert failed["error"] in errors
    assert f"{last['AP50']:.3f}" in output
    assert first["AP"] == tfdet.evaluate(tmp_path / "yolov3-lite", scenes, split="val")["AP"] > 0
    assert last["gflops"] == tfdet.info(tmp_path / "yolov2-tiny-resnet18")["flops"] / 1e9
    assert Image.open(tmp_path / "compare.png").width > 1000

    assert "earlier run" in command(*words, "--out", tmp_path)[2]
    _, output, errors = command(*words, "--out", tmp_path, "--resume", "--json")
    assert errors.count("finished already") == 2
    assert json.loads(output)[0]["AP"] == first["AP"]
