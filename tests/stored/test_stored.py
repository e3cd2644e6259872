import json
import lzma
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import pattern, small_model, uneven_batch
from runs import log_of
from stored.examples import STOPPED_AT, train_in

import tfdet
from tfdet.engine.checkpoint import read_checkpoint
from tfdet.models.detector import FORMAT_VERSION

HERE = Path(__file__).parent
STORED = sorted(HERE.glob("format-*/*.json"))
FORMATS = sorted({file.parent.name for file in STORED})


def unpacked(stored, folder):
    (packed,) = stored.parent.glob(f"{stored.stem}.*.xz")
    if packed.name.endswith(".tar.xz"):
        shutil.unpack_archive(packed, folder)
        return folder
    (file := folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return file


@pytest.mark.parametrize("stored", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_model_finds_what_it_found(stored, tmp_path):
    is_export = stored.stem.startswith(("saved-model", "tflite"))
    model = tfdet.load(unpacked(stored, tmp_path), None if is_export else "float32")
    found = model.detect(pattern(), 0.001)
    expected = json.loads(stored.read_text())["detections"]
    np.testing.assert_allclose(found.scores[:3], [each["score"] for each in expected], atol=2e-4)
    for each in expected:  # in any order, as some scores tie
        alike = (found.names == each["name"]) & (np.abs(found.scores - each["score"]) < 2e-4)
        assert np.abs(found.boxes[alike] - each["box"]).max(axis=1).min() < 0.1


@pytest.mark.parametrize("format", FORMATS)
def test_a_compiled_model_trains_on_with_its_optimizer_and_loss(format, tmp_path):
    model = keras.saving.load_model(unpacked(HERE / format / "compiled.json", tmp_path))
    assert (type(model.optimizer), model.loss.recipe) == (keras.optimizers.Adam, "paper")
    assert all(variable.numpy().any() for variable in model.optimizer.variables[:4])
    assert np.isfinite(model.train_on_batch(*uneven_batch((64, 64), [2, 1]))).all()
    assert model.optimizer.iterations == 3


@pytest.mark.parametrize("format", FORMATS)
def test_a_stopped_run_resumes_from_its_checkpoint(format, tmp_path, capsys):
    run = unpacked(HERE / format / "run.json", tmp_path)
    saved, first_epoch = read_checkpoint(run / "checkpoint.npz")["model"], log_of(run)
    starts = []
    spy = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: starts.append(spy.model.variables[0].numpy())
    )
    train_in(run, [spy])
    assert f"Resuming at step {STOPPED_AT}" in capsys.readouterr().err
    np.testing.assert_array_equal(starts[0], saved[0])
    assert log_of(run)[:-1] == first_epoch != []


def test_todays_format_has_stored_models():
    assert f"format-{FORMAT_VERSION}" in FORMATS


def test_a_newer_format_is_refused(tmp_path):
    small_model().save(tmp_path / "now.keras")
    with (
        zipfile.ZipFile(tmp_path / "now.keras") as now,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        config = json.loads(now.read("config.json"))
        config["config"]["format_version"] += 1
        for name in now.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else now.read(name))
    with pytest.raises(tfdet.WeightsError, match=r"new\.keras was written by a newer tfdet"):
        tfdet.load(tmp_path / "new.keras")
    with pytest.raises(ValueError, match="newer tfdet"):
        keras.saving.load_model(tmp_path / "new.keras")
