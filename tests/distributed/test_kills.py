"""Whatever ends a process, the run goes on to the model that it would have made."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import output_of
from runs import WORKERS, assert_same_run, command, log_of, started, wait_for

import tfdet

pytestmark = pytest.mark.slow


def pytest_generate_tests(metafunc):
    if "trial" in metafunc.fixturenames:
        metafunc.parametrize("trial", range(metafunc.config.getoption("--kill-trials")))


@pytest.fixture(scope="module")
def uninterrupted(scenes, tmp_path_factory):
    output_of(*command(scenes, out := tmp_path_factory.mktemp("whole")))
    return out


def is_saving(out, name):
    return any(out.glob(f".tfdet-*/{name}"))


def test_sigkill_at_any_moment(trial, uninterrupted, scenes, tmp_path):
    rng = np.random.default_rng(trial)
    for file in (None, "checkpoint.npz", "model.keras")[trial % 2 :][:2]:
        for draft in tmp_path.glob(".tfdet-*/*"):
            draft.rename(draft.with_name("stale"))
        with started(*command(scenes, tmp_path)) as process:
            assert wait_for(lambda: is_saving(tmp_path, "checkpoint.npz"), process)
            time.sleep(rng.uniform(0, 0.7))
            if file:
                assert wait_for(lambda: is_saving(tmp_path, file), process)  # noqa: B023
        assert process.returncode == -signal.SIGKILL
    assert (tmp_path / "checkpoint.npz").exists()
    output_of(*command(scenes, tmp_path))
    assert_same_run(tmp_path, uninterrupted, 1e-4)
    left = {"log.csv", "model.keras", "report.html", "run.json", "tensorboard"}
    assert set(os.listdir(tmp_path)) == left


def test_a_full_disk_leaves_the_last_checkpoint_whole(uninterrupted, scenes, tmp_path):
    # The disk holds the model and two early checkpoints, but not two that have the best weights.
    size = int(8.5 * (uninterrupted / "model.keras").stat().st_size)
    script = 'mount -t tmpfs -o size=$0 none disk && "$@" 2> errors; cp -r disk/run run'
    (tmp_path / "disk").mkdir()
    mounted = "unshare", "--map-root-user", "--mount", "sh", "-c", script, size
    output_of(*mounted, *command(scenes, "disk/run"), cwd=tmp_path)
    assert "The disk is full" in (tmp_path / "errors").read_text().splitlines()[-1]
    assert (tmp_path / "run/checkpoint.npz").exists()
    output_of(*command(scenes, tmp_path / "run"))
    assert_same_run(tmp_path / "run", uninterrupted, 1e-4)


def worker_ids(launcher):
    return list(
        map(int, Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split())
    )


@pytest.mark.large
def test_workers_go_on_after_a_kill_and_a_sigterm(uninterrupted, scenes, tmp_path):
    whole, out = tmp_path / "whole", tmp_path / "parts"
    output_of(*WORKERS, *command(scenes, whole))
    first, alone = (float(log_of(run)[0]["loss"]) for run in (whole, uninterrupted))
    assert first == pytest.approx(alone, rel=0.01)  # later, rounding has led them apart
    scored = tfdet.evaluate(whole, tfdet.load_dataset(scenes, "val")[:5], precision="float32")
    assert 0 < scored["AP"] == pytest.approx(max(float(row["val_AP"]) for row in log_of(whole)))

    for number, rows in ((signal.SIGKILL, 1), (signal.SIGTERM, 4)):
        with started(*WORKERS, *command(scenes, out)) as launcher:
            assert wait_for(lambda: len(log_of(out)) >= rows, launcher)  # noqa: B023
            os.kill(worker_ids(launcher)[1], number)
            errors = launcher.communicate()[1]
        assert launcher.returncode == 1
        assert "--resume" in errors
        assert "Traceback" not in errors
    assert "2 replicas on 2 workers" in errors
    output_of(*WORKERS, *command(scenes, out))
    assert_same_run(out, whole, 1e-4)
    assert len(list((out / "tensorboard/train").iterdir())) == 3  # the chief's, of each start


def test_workers_with_clocks_of_their_own_end_together(scenes, tmp_path):
    output_of(*WORKERS, *command(scenes, tmp_path, epochs=None, minutes=0.25), timeout=300)
    assert float(log_of(tmp_path)[-1]["val_AP"]) >= 0
    assert tfdet.load(tmp_path).name == "yolov3-lite"


@pytest.mark.large
def test_two_replicas_train_in_float16_with_accumulation(scenes, tmp_path):
    options = {"precision": "float16", "accumulate": 2, "batch_size": 3, "epochs": 8}
    output_of(*command(scenes, tmp_path, strategy="mirrored", **options))
    losses = [float(row["loss"]) for row in log_of(tmp_path)]
    assert losses[-1] < 0.9 * losses[0]
    assert {layer.compute_dtype for layer in tfdet.load(tmp_path).layers} == {"float32"}
