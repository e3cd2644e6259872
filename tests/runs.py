"""Training runs in processes of their own, to stop and to kill."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import keras
import numpy as np
from helpers import ENVIRONMENT, OFFLINE

import tfdet

HERE = Path(__file__).parent
WORKERS = (*OFFLINE, sys.executable, HERE.parent / "training/launch_workers.py", "--")


def command(scenes, out, **options):
    return sys.executable, HERE / "distributed/run.py", scenes, out, json.dumps(options)


@contextmanager
def started(*arguments):
    with subprocess.Popen(
        arguments, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition, process):
    """Return whether it came true before the process ended."""
    while process.poll() is None:
        with suppress(FileNotFoundError):  # drafts come and go
            if condition():
                return True
        time.sleep(0.001)
    return False


def log_of(run):
    return list(csv.DictReader((run / "log.csv").read_text().splitlines()))


def assert_same_run(found, expected, tolerance):
    weights = (tfdet.load(run).get_weights() for run in (found, expected))
    for one, other in zip(*weights, strict=True):
        np.testing.assert_allclose(one, other, tolerance, tolerance)
    columns = (
        [[float(row[key]) for key in ("epoch", "learning_rate", "val_AP")] for row in log_of(run)]
        for run in (found, expected)
    )
    np.testing.assert_allclose(*columns, atol=1e-4)


def at_step(step, action):
    steps = iter(range(1, 10**6))
    return [
        keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: next(steps) == step and action()
        )
    ]


def signal_at(step, number=signal.SIGINT):
    return at_step(step, lambda: signal.raise_signal(number))
