import json
import lzma
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import pattern, small_model

import tfdet
from tfdet.models.detector import FORMAT_VERSION

HERE = Path(__file__).parent
STORED = sorted(HERE.glob("format-*/*.json"))


@pytest.mark.parametrize("stored", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_model_finds_what_it_found(stored, tmp_path):
    file = tmp_path / "model.keras"
    file.write_bytes(lzma.decompress(stored.with_suffix(".keras.xz").read_bytes()))
    found = tfdet.load(file, "float32").detect(pattern(), 0.001)
    expected = json.loads(stored.read_text())["detections"]
    np.testing.assert_allclose(found.scores[:3], [each["score"] for each in expected], atol=2e-4)
    for each in expected:  # in any order, as some scores tie
        alike = (found.names == each["name"]) & (np.abs(found.scores - each["score"]) < 2e-4)
        assert np.abs(found.boxes[alike] - each["box"]).max(axis=1).min() < 0.1


def test_todays_format_has_stored_models():
    assert HERE / f"format-{FORMAT_VERSION}" in {file.parent for file in STORED}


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
