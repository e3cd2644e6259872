import re

import pytest
import tensorflow as tf
from helpers import SMALL_FAMILIES, lively, tiny_model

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
    model = lively(tiny_model(["cat", "dog"]))
    data = tfdet.load_dataset(scenes, "val")
    assert tfdet.export_tflite(model, tmp_path / "a.tflite", quantize="int8", data=data).exists()
    assert "not scored" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"score": 1.0}, {"max_detections": 1}])
@pytest.mark.parametrize("fault", [lambda boxes: boxes, lambda boxes: boxes * float("nan")])
def test_a_wrong_file_never_replaces_the_last(fault, options, trained, tmp_path, monkeypatch):
    (file := tmp_path / "a.tflite").write_bytes(b"the last")
    monkeypatch.setattr(tflite, "_transposed", fault)
    with pytest.raises(tfdet.TfdetError, match="was not written"):
        tfdet.export_tflite(trained, file, **options)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"the last"]


def test_a_wrong_signature_makes_no_version(trained, tmp_path, monkeypatch):
    decode = graph_images.decode

    def blacken(*arguments):
        pixels, size = decode(*arguments)
        return tf.zeros_like(pixels), size

    monkeypatch.setattr(graph_images, "decode", blacken)
    with pytest.raises(tfdet.TfdetError, match="signatures disagree"):
        tfdet.export_saved_model(trained, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("quantize", [None, "int8"])
@pytest.mark.parametrize("family", SMALL_FAMILIES)
def test_untrained_weights_whose_scores_all_tie_pass(family, quantize, scenes, tmp_path, capsys):
    data = quantize and tfdet.load_dataset(scenes, "val")[:2]
    tfdet.export_tflite(
        SMALL_FAMILIES[family](), tmp_path / "a.tflite", quantize=quantize, data=data
    )
    assert "finds what the model finds" in capsys.readouterr().err
