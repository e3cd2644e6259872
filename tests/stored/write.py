"""Store a small example of everything that users keep, in today's format, with what it finds.

    PYTHONPATH=tests python tests/stored/write.py

Run it when the format version rises. It never replaces a file: those are what releases wrote.
"""

import contextlib
import json
import lzma
import shutil
import tempfile
from functools import partial
from pathlib import Path

from darknet_files import write_weights
from helpers import SMALL_FAMILIES, lively, pattern, small_two_stage, uneven_batch
from runs import signal_at
from stored.examples import STOPPED_AT, repeating, smallest_model, train_in

import tfdet
from tfdet.models.detector import FORMAT_VERSION

DARKNET_LAYERS = """[net] height=16 width=16
[convolutional] filters=4 size=3 stride=2 pad=1 activation=leaky
[route] layers=-1 groups=2 group_id=1
[local] filters=3 size=3 pad=1 activation=leaky
[connected] output=32 activation=linear
[detection] side=2 num=1 classes=3 sqrt=1""".replace(" ", "\n")


def write_model(build, folder):
    lively(model := repeating(build())).save(folder / "model.keras")
    return model


def imported():
    with tempfile.TemporaryDirectory() as scratch:
        (cfg := Path(scratch, "net.cfg")).write_text(DARKNET_LAYERS)
        write_weights(cfg, weights := cfg.with_suffix(".weights"))
        return tfdet.from_darknet(weights)


def write_compiled(folder):
    (model := smallest_model()).compile("adam", tfdet.losses.YoloV2Loss("paper"))
    model.fit(*uneven_batch((64, 64), [2, 1]), epochs=2, verbose=0)
    model.save(folder / "model.keras")
    return model


def write_run(folder):
    with contextlib.suppress(KeyboardInterrupt):
        train_in(folder / "run", signal_at(STOPPED_AT))
    shutil.rmtree(folder / "run/tensorboard")  # its files bear the machine's name
    return tfdet.load(folder / "run", "float32")


MODELS = SMALL_FAMILIES | {
    "ssdlite": lambda: tfdet.build_ssdlite(num_classes=2, input_size=64),
    "faster-rcnn-v2": lambda: small_two_stage(variant="v2"),
    "proposer": lambda: small_two_stage().proposer(),
    "darknet-layers": imported,
}
EXPORTS = {
    "saved-model": lambda model, folder: tfdet.export_saved_model(model, folder / "served"),
    "tflite": lambda model, folder: tfdet.export_tflite(model, folder / "model.tflite"),
    "tflite-no-nms": lambda model, folder: tfdet.export_tflite(
        model, folder / "model.tflite", nms=False
    ),
}
WRITERS = {
    **{name: partial(write_model, build) for name, build in MODELS.items()},
    **{
        name: lambda folder, export=export: tfdet.load(export(smallest_model(), folder))
        for name, export in EXPORTS.items()
    },
    "compiled": write_compiled,
    "run": write_run,
}

stored = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
stored.mkdir(exist_ok=True)
for name, write in WRITERS.items():
    if (stored / f"{name}.json").exists():
        continue
    with tempfile.TemporaryDirectory() as scratch:
        found = write(Path(scratch)).detect(pattern(), 0.001).select(slice(3))
        (made,) = Path(scratch).iterdir()
        if made.is_dir():
            shutil.make_archive(stored / name, "xztar", made)
        else:
            (stored / f"{name}{made.suffix}.xz").write_bytes(lzma.compress(made.read_bytes()))
    (stored / f"{name}.json").write_text(json.dumps(found.to_dict()) + "\n")
