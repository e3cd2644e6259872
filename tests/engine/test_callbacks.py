from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from helpers import detections, sample, small_model, tiny_model

import tfdet
from tfdet.callbacks import KeepBest, MeanAveragePrecision, Schedule
from tfdet.data.dataset import Dataset
from tfdet.data.scenes import SHAPES
from tfdet.engine import schedule, validation
from tfdet.engine.averaging import AverageWeights


def rates(callback, epochs, clock):
    """Run a schedule against a stand-in model, at 100 steps an epoch and one second a step."""
    model = SimpleNamespace(optimizer=SimpleNamespace(), stop_training=False)
    callback.set_model(model)
    callback.set_params({"epochs": epochs, "steps": 100})
    callback.on_train_begin()
    seen = []
    while not model.stop_training:
        callback.on_train_batch_begin(0)
        seen.append(model.optimizer.learning_rate)
        clock.now += 1 if len(seen) > 1 else 30  # the first step traces
        callback.on_train_batch_end(0)
    return np.array(seen)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(schedule, "time", clock)
    return clock


def test_compiling_does_not_count_as_validations_pace(clock, monkeypatch):
    """A GPU takes long over the first image of each shape."""
    shapes = set()

    def find(image):
        clock.now += 0.01 if image.shape in shapes else 5
        shapes.add(image.shape)
        return detections([[0, 0, 9, 9]], [0.9], [0])

    graph = SimpleNamespace(finder=lambda *arguments, **options: find)
    monkeypatch.setattr(validation, "live_graph", lambda *arguments, **options: graph)
    monkeypatch.setattr(validation, "in_threads", map)
    monkeypatch.setattr(validation, "time", clock)
    one = sample([[0, 0, 9, 9]], [0])
    images = [replace(one, embedded=np.zeros((32, 32 * n, 3), "uint8")) for n in range(1, 21)]
    (scoring := MeanAveragePrecision(Dataset(images, SHAPES))).set_model(tiny_model())
    assert scoring.limit_to(0.05, 60) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("epochs", "seconds", "steps"), [(2, None, 200), (10**6, 230, 201), (2, 10**6, 200)]
)
def test_the_schedule_fits_itself_to_epochs_or_time(clock, epochs, seconds, steps):
    seen = rates(Schedule(1.0, seconds=seconds), epochs, clock)
    assert len(seen) == steps
    assert seen[0] < 0.01
    assert seen[10] == pytest.approx(1, abs=0.11)
    assert seen[100] == pytest.approx(0.5, abs=0.02)
    assert seen[-1] == pytest.approx(0.01, abs=0.001)


def test_the_papers_steps(clock):
    np.testing.assert_allclose(
        rates(Schedule(1.0, (0.8, 0.9)), 1, clock)[[79, 81, 91]], [1, 0.1, 0.01]
    )


def test_the_best_weights_are_kept_and_patience_runs_out(tmp_path):
    model, callback = small_model(), KeepBest(tmp_path / "best.keras", patience=2)
    callback.set_model(model)
    callback.on_train_begin()
    model.stop_training = False
    for epoch, logs in enumerate(
        [{"val_AP": 0.1}, {"val_AP": 0.5}, {"val_AP": 0.4}, {}, {"val_AP": 0.3}]
    ):
        assert not model.stop_training
        model.weights[0].assign(np.full(model.weights[0].shape, epoch))
        callback.on_epoch_end(epoch, logs)
    assert model.stop_training
    callback.on_train_end()
    for kept in (model, tfdet.load(tmp_path / "best.keras")):
        assert (kept.get_weights()[0] == 1).all()


def test_the_average_is_in_the_model_only_between_epochs():
    weight, pace = keras.Variable(0.0), SimpleNamespace(progress=0.0)
    callback = AverageWeights(pace, horizon=0.1)
    callback.set_model(SimpleNamespace(weights=[weight]))
    callback.on_train_begin()
    for step in range(1, 101):
        weight.assign(step)
        pace.progress = step / 100
        callback.on_train_batch_end(step)
    callback.on_epoch_end(0)
    assert float(weight) == pytest.approx(91, abs=0.1)  # a span of ten steps lags by nine
    callback.on_epoch_begin(1)
    assert float(weight) == 100


def test_callbacks_are_serialisable(scenes, tmp_path):
    for callback in (
        Schedule(0.1, (0.8, 0.9)),
        KeepBest(tmp_path, 3),
        MeanAveragePrecision(scenes, "test"),
    ):
        copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(callback))
        assert (type(copy), copy.get_config()) == (type(callback), callback.get_config())
