"""TFLite files on LiteRT's GPU accelerator, which Mesa's software Vulkan driver can run."""

import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL_FAMILIES, large_but_for, lively, offline

import tfdet
from tfdet.imaging.read import read_image

pytestmark = pytest.mark.slow

FORMS = [(quantize, nms) for quantize in (None, "float16", "int8") for nms in (True, False)]


def on_cpu_and_gpu(model, forms, scenes, folder):
    data, files = tfdet.load_dataset(scenes, "val")[:4], []
    for quantize, nms in forms:
        options = {"quantize": quantize, "nms": nms, "data": data if quantize == "int8" else None}
        files.append(tfdet.export_tflite(model, folder / f"{quantize}-{nms}.tflite", **options))
    size = tfdet.load(files[0]).settings.canvas or model.input_size
    np.save(image := folder / "image.npy", np.asarray(read_image(data[0].source, size))[None])
    offline(sys.executable, Path(__file__).with_name("run_on_gpu.py"), image, *files)
    return [[np.load(f"{file}.{device}.npz") for device in ("cpu", "gpu")] for file in files]


def assert_alike(cpu, gpu):
    """The accelerator may compute in float16, and runs int8 layers in floating point."""
    rows = slice(1) if "count" in cpu else cpu["score"][0].max(axis=1).argsort()[-10:]
    assert cpu["score"][0, rows].max() > 0.1
    for key, tolerance in {"location": 0.02, "score": 0.1}.items():
        np.testing.assert_allclose(gpu[key][0, rows], cpu[key][0, rows], atol=tolerance)


def test_every_form_gives_what_it_gives_on_the_cpu(trained, scenes, tmp_path):
    for cpu, gpu in on_cpu_and_gpu(trained, FORMS, scenes, tmp_path):
        assert_alike(cpu, gpu)


@pytest.mark.parametrize("family", large_but_for([], SMALL_FAMILIES))
def test_every_family_gives_what_it_gives_on_the_cpu(family, scenes, tmp_path):
    for cpu, gpu in on_cpu_and_gpu(lively(SMALL_FAMILIES[family]()), FORMS[:2], scenes, tmp_path):
        assert_alike(cpu, gpu)
