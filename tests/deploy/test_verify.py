import re

import pytest
import tensorflow as tf
from helpers import lively, small_model

import tfdet
from tfdet.deploy import graph_images, tflite


def test_it_prints_size_latency_and_scores(trained, scenes, tmp_path, capsys):
    file = tfdet.export_tflite(trained, tmp_path / "a.tflite", data=scenes, split="test")
    printed = capsys.readouterr().err
    assert re.search(rf"Exported {file.stat().st_size / 1e6:.1f} MB, \d+ ms", printed)
    before, after = (tfdet.evaluate(each, scenes, split="test")["AP50"] for each in (trained, file))
    assert "On 40 images" in printed
    assert f"AP50 {before:.3f} -> {after:.3f}" in printed


def test_data_of_other_classes_only_calibrates(scenes, tmp_path, capsys):
    model = lively(small_model(["cat", "dog"]))
    data = tfdet.load_dataset(scenes, "val")
    assert tfdet.export_tflite(model, tmp_path / "a.tflite", quantize="int8", data=data).exists()
    assert "not scored" in capsys.readouterr().err


@pytest.mark.parametrize("score", [0.001, 1.0])  # at 1, both find nothing
@pytest.mark.parametrize("fault", [lambda boxes: boxes, lambda boxes: boxes * float("nan")])
def test_a_wrong_file_never_replaces_the_last(fault, score, trained, tmp_path, monkeypatch):
    (file := tmp_path / "a.tflite").write_bytes(b"the last")
    monkeypatch.setattr(tflite, "_transposed", fault)
    with pytest.raises(tfdet.TfdetError, match="was not written"):
        tfdet.export_tflite(trained, file, score=score)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"the last"]


def test_a_wrong_signature_makes_no_version(trained, tmp_path, monkeypatch):
    decode = graph_images.decode
    monkeypatch.setattr(graph_images, "decode", lambda encoded: tf.zeros_like(decode(encoded)))
    with pytest.raises(tfdet.TfdetError, match="signatures disagree"):
        tfdet.export_saved_model(trained, tmp_path)
    assert not list(tmp_path.iterdir())
