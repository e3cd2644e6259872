"""A damaged export, or a full disk, gives one line that names the file."""

import shutil
import sys

import pytest
from helpers import lively, output_of, tiny_model

import tfdet


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("exports"), lively(tiny_model())
    model.save(folder / "m.keras")
    model.export(folder / "served")
    tfdet.export_tflite(model, folder / "m.tflite")
    return folder


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("m.tflite", lambda content: bytes(64) + content[64:]),
        ("m.tflite", lambda content: content[64:]),
        ("m.tflite", lambda content: content[:64]),
        ("served/saved_model.pb", lambda content: content[:999]),
        ("served/variables/variables.data-00000-of-00001", lambda content: content[:999]),
        ("served/assets.extra/tfdet.json", lambda content: content[:20]),
    ],
)
def test_a_damaged_export_is_named(name, change, exports, photos, command, tmp_path):
    folder = shutil.copytree(exports, tmp_path / "copy")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    model = folder / name.split("/")[0]
    code, _, errors = command("detect", model, photos[0], "--out", tmp_path / "out")
    assert code == 1
    assert str(model) in errors
    assert len(errors.splitlines()) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("format", "name"), [("saved_model", "served"), ("tflite", "m.tflite")])
def test_a_full_disk_is_named(format, name, exports, tmp_path):
    left_behind = 'find "$0" -type f -o -name ".tfdet-*"'
    script = f'mount -t tmpfs -o size=64k tmpfs "$0" && ! "$@" 2>&1 && {left_behind}'
    export = "export", exports / "m.keras", "--format", format, "--out", tmp_path / name
    isolated = "unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path
    (line,) = output_of(*isolated, sys.executable, "-m", "tfdet", *export).splitlines()
    assert str(tmp_path / name) in line
    assert "disk is full" in line
