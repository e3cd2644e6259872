"""Run every CPU benchmark, each in a process of its own: run.py BCCD"""

import subprocess
import sys
import tempfile
from pathlib import Path

from helpers import OFFLINE
from timing import tfdet_command


def run(script: str, *arguments: str, offline: bool = True) -> None:
    """Offline, as OpenVINO and Ultralytics report their use to their makers."""
    print(f"\n# {script}", flush=True)
    command = [sys.executable, str(Path(__file__).with_name(f"{script}.py")), *arguments]
    subprocess.run([*OFFLINE, *command] if offline else command, check=True)


(data,) = sys.argv[1:]
for each in ("yolov3", "against_torchvision", "around_network", "memory", "crowds"):
    run(each)
for each in ("large_photos", "coco_evaluation", "indexing", "growth", "growth_tiles", "growth_csv"):
    run(each)
run("augmentation", data)
run("time_to_accuracy", data, offline=False)  # it downloads two backbones
with tempfile.TemporaryDirectory() as model:
    flags = "--split", "trainval", "--val-split", "none", "--epochs", "15"
    tfdet_command("train", data, *flags, "--out", model)
    run("interfaces", model, data)
    run("tiles", model, data, "test")
