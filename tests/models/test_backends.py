"""What a GPU would run: the step under XLA, and the models on JAX."""

from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import ENVIRONMENT, SMALL_FAMILIES, python, uneven_batch

import tfdet
from tfdet.ops import replicas

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("family", SMALL_FAMILIES)
def test_the_step_compiles_under_xla_to_the_same_weights(family, monkeypatch):
    # XLA draws other numbers from the same seed.
    noise = lambda shape, seeds: np.random.default_rng(0).random(shape, "float32")  # noqa: E731
    monkeypatch.setattr(replicas, "uniform", lambda *args: keras.ops.array(noise(*args)))
    losses, changes = [], []
    for xla in (False, True):
        model = SMALL_FAMILIES[family]()
        start = model.get_weights()
        model.compile(keras.optimizers.SGD(1.0), jit_compile=xla)
        assert model.jit_compile is xla
        losses.append(model.train_on_batch(*uneven_batch(model.input_size, (5, 0, 2))))
        changes.append(list(map(np.subtract, model.get_weights(), start, strict=True)))
    np.testing.assert_allclose(*losses, rtol=1e-4)
    assert np.linalg.norm(changes[0][0]) > 1e-3
    for plain, compiled in zip(*changes, strict=True):
        assert np.linalg.norm(compiled - plain) < 0.01 * np.linalg.norm(plain) + 1e-5


@pytest.fixture(scope="module")
def from_jax(scenes, tmp_path_factory):
    out, script = tmp_path_factory.mktemp("jax"), Path(__file__).with_name("train_on_jax.py")
    quick_to_compile = {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    python(script, scenes, out, env=ENVIRONMENT | quick_to_compile)
    return out


@pytest.mark.parametrize("family", SMALL_FAMILIES)
def test_a_model_trains_on_jax_and_loads_back(family, from_jax):
    there = np.load(from_jax / f"{family}.npz")
    assert there["losses"][-1] < 0.9 * there["losses"][0]
    model = tfdet.load(from_jax / f"{family}.keras", "float32")
    scores = model.predict(there["images"], verbose=0)["scores"]
    assert scores[:, 0].min() > 0
    np.testing.assert_allclose(scores[:, :3], there["scores"][:, :3], rtol=1e-3)
    np.testing.assert_allclose(there["best"], scores[0, : len(there["best"])], rtol=1e-3)
