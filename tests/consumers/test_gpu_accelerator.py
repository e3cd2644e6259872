"""TFLite files on LiteRT's GPU accelerator, which Mesa's software Vulkan driver can run."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL_FAMILIES, large_but_for, lively, offline, tiny_model

import tfdet
from tfdet.imaging.read import read_image

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("VK_DRIVER_FILES" not in os.environ, reason="no Vulkan driver is named"),
]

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
    assert cpu["score"][0, rows].max() > 0.005
    np.testing.assert_allclose(gpu["location"][0, rows], cpu["location"][0, rows], atol=0.02)
    best_scores = (each["score"][0, rows].max(axis=-1) for each in (gpu, cpu))
    np.testing.assert_allclose(*best_scores, rtol=0.1)


@pytest.mark.parametrize("kind", large_but_for(["tiny"], ["tiny", "trained"]))
def test_every_form_gives_what_it_gives_on_the_cpu(kind, request, scenes, tmp_path):
    model = lively(tiny_model()) if kind == "tiny" else request.getfixturevalue(kind)
    for cpu, gpu in on_cpu_and_gpu(model, FORMS, scenes, tmp_path):
        assert_alike(cpu, gpu)


@pytest.mark.parametrize("family", large_but_for([], SMALL_FAMILIES))
def test_every_family_gives_what_it_gives_on_the_cpu(family, scenes, tmp_path):
    model = lively(SMALL_FAMILIES[family]())
    for cpu, gpu in on_cpu_and_gpu(model, FORMS[: 1 if model.proposes else 2], scenes, tmp_path):
        assert_alike(cpu, gpu)
