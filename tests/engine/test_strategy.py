import json

import pytest
import tensorflow as tf

import tfdet

TWO = {"worker": ["localhost:1", "localhost:2"]}


def test_one_worker_and_no_gpus_is_one_device(monkeypatch):
    config = {"cluster": {"chief": ["localhost:1"]}, "task": {"type": "chief", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    assert tfdet.choose_strategy() is tf.distribute.get_strategy()
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["one", "two"])
    assert isinstance(tfdet.choose_strategy(), tf.distribute.MirroredStrategy)
    assert tfdet.choose_strategy("single") is tf.distribute.get_strategy()


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("tpu", {}, "auto, single, mirrored, multi-worker"),
        ("multi-worker", {}, "at least two"),
        ("auto", "{'cluster'", "must be JSON"),
        ("auto", {"cluster": TWO}, "must be JSON"),
        ("auto", {"cluster": TWO, "task": {"type": "worker", "index": 2}}, "no such index"),
        (
            "auto",
            {"cluster": TWO | {"ps": ["localhost:3"]}, "task": {"type": "ps", "index": 0}},
            "not ps",
        ),
    ],
)
def test_mistakes_are_explained(name, config, message, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config if isinstance(config, str) else json.dumps(config))
    with pytest.raises(tfdet.TfdetError, match=message):
        tfdet.choose_strategy(name)
