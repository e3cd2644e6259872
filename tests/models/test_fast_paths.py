"""Each fast path is really taken, and where its private part has gone, the slow one says so."""

import re
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_agree, lively, pattern, small_model, tiny_model
from tensorflow.lite.python import convert
from tensorflow.python.eager import execute

import tfdet
from tfdet.backends import graph_cache, onednn
from tfdet.backends.graphs import cpu_graph, live_graph
from tfdet.common import fallback
from tfdet.deploy.flatbuffer import Graph
from tfdet.engine.optimizers import FusedAdamW
from tfdet.layers.blocks import conv_blocks, walk
from tfdet.ops.sparse import weighted_rows
from tfdet.runtimes.interpreters import Interpreters

INT8 = 9
CPU = Path("/proc/cpuinfo")
has_onednn = pytest.mark.skipif(
    not (CPU.exists() and re.search("avx512_vnni|avx512_bf16|avx_vnni|amx_", CPU.read_text())),
    reason="TensorFlow turns oneDNN on only for processors with these instructions",
)


@pytest.fixture(autouse=True)
def notes(capsys, monkeypatch):
    """Return what has been said of fallbacks. A test that does not ask for it must cause none."""

    def said():
        return [line for line in capsys.readouterr().err.splitlines() if "could not use" in line]

    monkeypatch.setattr(fallback, "reported", set())
    onednn.is_usable.cache_clear()
    yield said
    onednn.is_usable.cache_clear()
    assert said() == []


def tiny(depthwise=False):
    return lively(tiny_model(["a", "b"], depthwise))


def op_types(function):
    return [op.type for op in function.graph.get_operations()]


def assert_detects(model):
    assert_agree(model.detect([pattern()], 0.001), live_graph(model).detect([pattern()], 0.001))


def spy_on(owner, name, monkeypatch):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


@has_onednn
def test_each_convolution_is_one_onednn_call(monkeypatch):
    graphs = []
    monkeypatch.setattr(
        graph_cache, "cpu_graph", lambda *a: graphs.append(cpu_graph(*a)) or graphs[0]
    )
    assert_detects(model := tiny())
    assert op_types(graphs[0].function).count(onednn.OP) == len(conv_blocks(model)) == 3


@has_onednn
@pytest.mark.parametrize("loss", ["module", "op"])
def test_without_the_onednn_op_ordinary_convolutions_run(loss, monkeypatch, notes):
    if loss == "op":
        monkeypatch.setattr(onednn, "OP", "_Renamed")
    else:
        monkeypatch.setitem(sys.modules, "tensorflow.python.util._pywrap_util_port", None)
    assert_detects(model := tiny())
    assert op_types(cpu_graph(model).function).count("Conv2D") == 3
    assert ["oneDNN" in note for note in notes()] == [True]


def test_a_depthwise_network_runs_on_litert(monkeypatch):
    calls = spy_on(Interpreters, "__call__", monkeypatch)
    assert_detects(tiny(depthwise=True))
    assert len(calls) == 1


def test_without_litert_it_runs_on_tensorflow(monkeypatch, notes):
    monkeypatch.setattr("tfdet.backends.litert.Interpreters", None)
    assert_detects(tiny(depthwise=True))
    assert ["LiteRT" in note for note in notes()] == [True]


def test_the_weights_are_checked_in_one_op_and_without_reading_them(monkeypatch):
    (model := tiny()).detect(pattern())
    ops, compared = (
        spy_on(execute, "quick_execute", monkeypatch),
        spy_on(np, "array_equal", monkeypatch),
    )
    model.finder()
    assert ([call[0] for call in ops], compared) == (["_ReadVariablesOp"], [])


@pytest.mark.parametrize("has_op", [True, False])
def test_only_a_changed_weight_makes_a_new_graph(has_op, monkeypatch, notes):
    if not has_op:
        monkeypatch.setattr(graph_cache, "_reading_in_one_op", None)
    model, built = tiny(), spy_on(graph_cache, "cpu_graph", monkeypatch)
    bias = model.get_layer("scale32_output").bias
    before = model.detect(pattern(), 0).scores[0]
    tf.gather(bias.value, [0])  # from now on, TensorFlow copies it on each read
    assert [model.detect(pattern(), 0).scores[0] for _ in range(2)] == [before] * 2
    assert len(built) == 1
    bias.value.scatter_sub(tf.IndexedSlices(tf.ones(3), tf.constant([4, 11, 18])))
    assert model.detect(pattern(), 0).scores[0] < before
    assert len(notes()) == (not has_op)


@pytest.mark.parametrize("has_quantiser", [True, False])
def test_int8_layers_or_else_int8_weights(has_quantiser, monkeypatch, notes, tmp_path):
    if not has_quantiser:
        monkeypatch.delattr(convert, "mlir_quantize")
    data = tfdet.make_dataset([pattern()], [[[0, 0, 9, 9]]], [["other"]])
    file = tfdet.export_tflite(tiny(), tmp_path / "a.tflite", quantize="int8", data=data)
    graph = Graph(file.read_bytes())
    kernel, result = (graph.tensors[each] for each in _widest_layer(graph))
    assert (kernel.type, result.type == INT8) == (INT8, has_quantiser)
    assert len(notes()) == (not has_quantiser)


def _widest_layer(graph):
    layers = [op for op in graph.operators if graph.kind(op) == 3]  # CONV_2D
    widest = max(layers, key=lambda op: np.prod(graph.tensors[op.inputs[1]].shape))
    return widest.inputs[1], widest.outputs[0]


@pytest.mark.parametrize("has_moments", [True, False])
def test_adamw_is_one_kernel_or_else_keras_own_step(has_moments, monkeypatch, notes):
    options = {"learning_rate": 0.1, "weight_decay": 0.2, "global_clipnorm": 1.0}
    kernel_calls, results = spy_on(tf.raw_ops, "ResourceApplyAdam", monkeypatch), []
    if not has_moments:
        monkeypatch.delattr(keras.Variable, "handle")
    for optimizer in (FusedAdamW([1.0], **options), keras.optimizers.AdamW(**options)):
        weight = keras.Variable(np.arange(5, dtype="float32"))
        for step in range(4):
            optimizer.apply([keras.ops.sin(weight + step)], [weight])
        results.append(weight.numpy())
    np.testing.assert_allclose(*results, atol=1e-5)
    assert (len(kernel_calls), len(notes())) == ((4, 0) if has_moments else (0, 1))


@pytest.mark.parametrize("has_test", [True, False])
def test_roi_align_takes_the_sparse_kernel_or_else_gathers(has_test, monkeypatch, notes):
    if not has_test:
        monkeypatch.delattr(tf.__internal__, "get_enclosing_xla_context")
    table, rows, weights = tf.eye(3), tf.constant([[0, 2]]), tf.constant([[0.25, 0.5]])
    traced = tf.function(lambda: weighted_rows(table, rows, weights)).get_concrete_function()
    assert traced().numpy().tolist() == [[0.25, 0, 0.5]]
    assert ("SparseMatrixMatMul" in op_types(traced), len(notes())) == (has_test, not has_test)


def test_without_keras_list_of_sublayers_the_same_ones_are_found(monkeypatch, notes):
    expected = list(walk(model := small_model()))
    monkeypatch.delattr(keras.Layer, "_flatten_layers")
    assert list(walk(model)) == expected
    assert len(notes()) == 1
