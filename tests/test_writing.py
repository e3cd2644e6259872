"""Outputs survive killed commands, full disks, mount points, other runs and spreadsheets."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stub_model
from dataset_files import ONE_OF_EACH, objects, write
from helpers import ENVIRONMENT, output_of, small_model, write_video
from PIL import Image

import tfdet
from tfdet.common.files import written_whole

WRITER = """
import pathlib, sys
from tfdet.common.files import written_whole
with written_whole(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    input()
"""


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "data", ONE_OF_EACH["voc"] | {"a.jpg": None})


def test_the_draft_of_a_killed_command_is_removed_and_no_other(tmp_path):
    def start(name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT}
        process = subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / name], **pipes)
        process.stdout.readline()
        return process

    (tmp_path / ".tfdet-settings").mkdir()
    with start("alive") as alive, start("killed") as killed:
        killed.kill()
        killed.wait()
        with written_whole(tmp_path / "next") as draft:
            draft.touch()
        alive.communicate(b"\n")
    assert sorted(os.listdir(tmp_path)) == [".tfdet-settings", "alive", "next"]


def test_a_draft_s_folder_has_the_usual_rights(tmp_path):
    """On Windows, a file keeps those of the folder that it was made in."""
    (tmp_path / "usual").mkdir()
    with written_whole(tmp_path / "file") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_an_empty_folder_is_filled_and_not_replaced(data, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    tfdet.convert(data, "coco", ".")
    assert sorted(os.listdir()) == ["annotations", "images"]


def test_a_folder_that_fills_meanwhile_is_left_alone(tmp_path):
    with pytest.raises(OSError, match="empty"), written_whole(tmp_path) as draft:  # noqa: PT012
        write(draft, {"a.txt": "ours"})
        write(tmp_path, {"a.txt": "theirs"})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def on_a_disk(tmp_path, size, *words):
    """Return a command's errors, with `disk` a new disk. What that held is left in `copy`."""
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=$0 none disk && mkdir disk/lost+found"
    script = f'{mount} && "$@" 2> errors; cp -r disk copy'
    mounted = "unshare", "--map-root-user", "--mount", "sh", "-c", script, size
    output_of(*mounted, sys.executable, stub_model.__file__, *words, cwd=tmp_path)
    return (tmp_path / "errors").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("words", ["convert data --to voc", "detect model data --format voc"])
def test_an_empty_mount_point_takes_a_dataset(data, tmp_path, words):
    assert "Error" not in on_a_disk(tmp_path, "1m", *words.split(), "--out", "disk")
    assert list(objects(tmp_path / "copy")) == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [f"convert data --to {to}" for to in ("coco", "voc", "yolo", "tfrecord")]
    + [f"detect model a.mp4 --format {to}" for to in ("pictures", "jsonl", "coco", "voc", "yolo")]
    + ["detect model data"],
)
def test_a_full_disk_gives_one_line_that_names_the_output(data, tmp_path, words):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (256, 256, 3), "uint8"))
    noise.resize((96, 64), box=(0, 0, 96, 64)).save(data / "a.jpg", "BMP")
    noise.save(data / "b.png")
    write_video(tmp_path / "a.mp4", [noise.crop((0, 0, 128, 128))] * 150, range(0, 6000, 40))
    (line,) = on_a_disk(tmp_path, "8k", *words.split(), "--out", "disk/out").splitlines()
    assert line.startswith("Error: ")
    assert "disk/out" in line.partition(": The disk is full")[0]
    assert ".tfdet-" not in line
    assert not [*tmp_path.rglob(".tfdet-*")]
    if "jsonl" in words:
        assert (tmp_path / "copy/out/detections.jsonl").read_text().endswith("}\n")


def test_a_log_that_is_open_in_a_spreadsheet_loses_no_row(tmp_path, monkeypatch):
    from tfdet.engine.log import EpochLog

    def as_on_windows(draft, path):
        if path.name == "log.csv":
            raise PermissionError(13, "Access is denied")
        os.replace(draft, path)

    (log := EpochLog(tmp_path / "log.csv")).on_epoch_end(0, {"loss": 3})
    rows = ["epoch,loss", "0,3.0", "1,2.0"]
    with monkeypatch.context() as excel:
        excel.setattr(Path, "replace", as_on_windows)
        log.on_epoch_end(1, {"loss": 2})
    assert (tmp_path / "log-latest.csv").read_text().split() == rows
    log.on_train_end()
    assert [file.read_text().split() for file in tmp_path.iterdir()] == [rows]


@pytest.mark.slow
def test_a_second_run_is_kept_out_of_a_folder_in_use(data, tmp_path):
    import keras

    out, options = tmp_path / "out", {"epochs": 1, "overwrite": True}

    def intrude(logs):
        with pytest.raises(tfdet.TfdetError, match="Another run is using"):
            tfdet.train(small_model(["cat"]), data, out, **options)
        with pytest.raises(tfdet.TfdetError, match="Another run is using"):
            tfdet.compare(data, ["yolov3-lite"], out, val_data=data, weights="none", **options)

    intruder = keras.callbacks.LambdaCallback(on_train_begin=intrude)
    tfdet.train(small_model(["cat"]), data, out, callbacks=[intruder], report=False, **options)
    assert sorted(os.listdir(out)) == ["log.csv", "model.keras", "run.json", "tensorboard"]
