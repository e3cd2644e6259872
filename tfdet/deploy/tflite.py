"""Write a TFLite file that takes one uint8 image, returns its boxes and uses only builtin ops."""

import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tfdet.backends.frozen import as_variables, frozen
from tfdet.backends.litert import safe_iou
from tfdet.backends.network import Network
from tfdet.common.console import note
from tfdet.common.errors import TfdetError, check_choice
from tfdet.common.files import PathLike, check_suffix, disk_errors
from tfdet.deploy import metadata
from tfdet.deploy.flatbuffer import Graph, Op, Operator
from tfdet.deploy.graph_images import padded
from tfdet.deploy.int8.calibration import canvases
from tfdet.deploy.int8.quantize import to_int8
from tfdet.deploy.source import Source
from tfdet.deploy.verify import write_checked
from tfdet.ops.sparse import plain_ops_only
from tfdet.runtimes.contract import DESCRIPTION, LABELS, NMS_GRAPH, WANTED, describe

OUTPUTS = ("location", "category", "score", "count")
"""The outputs, in the same order as in TensorFlow's published detectors."""

Outputs = dict[str, tf.Tensor]


def write_tflite(
    model: Network, out: PathLike, *, quantize: str | None = None, nms: bool = True, **options: Any
) -> Path:
    """Write a `.tflite` file and return its path. `options` are passed to `Source.of`."""
    check_suffix(out := Path(out), ".tflite")
    if quantize is not None:
        check_choice("quantization", quantize, ("int8", "float16"))
    if quantize == "int8" and options.get("data") is None:
        raise TfdetError("int8 needs images to calibrate on: pass --data with the training set.")
    source = Source.of(model, **options, calibrate=quantize == "int8")
    if not nms and source.model.proposes:
        raise TfdetError("Faster R-CNN needs NMS between its stages. Export it without --no-nms.")
    source = replace(source, settings=source.settings.with_fixed_canvas())
    height, width = source.frame.fitted
    if options.get("size") is None and height != width:
        turned = "{1}x{0}".format(*source.settings.input_size)
        note(
            f"The input is fixed at {height} pixels high and {width} wide. If most of your photos "
            f"are {'portrait' if height < width else 'landscape'}, --size {turned} fits better."
        )
    return write_checked(source, partial(_write, quantize=quantize, nms=nms), out, not quantize)


def _write(source: Source, path: Path, quantize: str | None, nms: bool) -> None:
    content, attachments = _convert_model(source, nms)
    if source.calibration is not None:
        quantized = to_int8(content, canvases(source.calibration, source.framed))
        content = quantized or _convert_model(source, nms, int8_weights=True)[0]
    graph = Graph(content)
    if quantize == "float16":
        _store_kernels_in_float16(graph)
    if nms:
        _want_every_class(graph)
    _dequantize_input(graph)
    description = metadata.detector_metadata(source.model.name, _order_outputs(graph))
    entry = schema.MetadataT(metadata.BUFFER_NAME, graph.add_buffer(description))
    graph.model.metadata = [*(graph.model.metadata or ()), entry]

    path.write_bytes(graph.to_bytes())
    with zipfile.ZipFile(path, "a") as archive:  # TFLite keeps attachments in an appended zip
        names = (" ".join(name.splitlines()) for name in source.settings.class_names)
        archive.writestr(LABELS, "\n".join(names))
        archive.writestr(DESCRIPTION, describe(source.framed, source.score))
        for name, attachment in attachments.items():
            archive.writestr(name, attachment)


def _convert_model(
    source: Source, nms: bool, int8_weights: bool = False
) -> tuple[bytes, dict[str, bytes]]:
    """Return the converted graph and its attachments: a separate NMS graph if `nms` is false."""
    model, settings, frame = source.model, source.settings, source.frame
    sides, corner = (np.tile(each, 2).astype("float32") for each in (frame.fitted, frame.offset))
    iou = safe_iou(settings.iou)

    def network(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return model.candidates(padded(tf.cast(image, tf.float32), frame))

    def as_shares(boxes: tf.Tensor) -> tf.Tensor:
        return (_transposed(boxes) - corner) / sides

    def candidates(image: tf.Tensor) -> Outputs:
        boxes, scores = network(image)
        return {"location": as_shares(boxes), "score": scores}

    def select(boxes: tf.Tensor, scores: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        limits = source.score, iou, settings.max_detections
        found = model.select(boxes[0], scores[0], *limits, wanted)
        location = tf.clip_by_value(as_shares(found["boxes"]), 0, 1)
        category = tf.maximum(found["labels"], 0)
        values = location, category, found["scores"], found["count"]
        return {name: tf.cast(x, tf.float32)[None] for name, x in zip(OUTPUTS, values, strict=True)}

    def detect(image: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        return select(*network(image), wanted)

    def suppress(location: tf.Tensor, score: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        return select(_transposed(location * sides + corner), score, wanted)

    with frozen(model, "float32", as_variables), plain_ops_only():
        image = tf.TensorSpec((1, *frame.fitted.tolist(), 3), tf.uint8, "image")
        wanted = tf.TensorSpec((len(settings.class_names),), name=WANTED)
        if nms:
            return _convert(detect, [image, wanted], int8_weights)[0], {}
        content, outputs = _convert(candidates, [image], int8_weights)
        rest, _ = _convert(suppress, [*outputs, wanted])
    _want_every_class(graph := Graph(rest))
    _order_outputs(graph)
    return content, {NMS_GRAPH: graph.to_bytes()}


def _convert(
    function: Callable[..., Outputs], inputs: Sequence[tf.TensorSpec], int8_weights: bool = False
) -> tuple[bytes, list[tf.TensorSpec]]:
    archive = keras.export.ExportArchive()
    endpoint = archive.add_endpoint(
        "serving_default", tf.autograph.experimental.do_not_convert(function), inputs
    )
    with tempfile.TemporaryDirectory() as folder:  # converting the function directly gives NaN
        with disk_errors(Path(folder)):
            archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        converter.optimizations = {tf.lite.Optimize.DEFAULT} if int8_weights else set()
        content = converter.convert()
    outputs = endpoint.get_concrete_function().structured_outputs
    return content, [tf.TensorSpec(outputs[name].shape, name=name) for name in sorted(outputs)]


def _transposed(boxes: tf.Tensor) -> tf.Tensor:
    """Convert between `x0, y0, x1, y1` and `y0, x0, y1, x1`.

    LiteRT's GPU accelerator has no gather, and drops a reordering that is made from a split.
    """
    return tf.concat([boxes[..., at : at + 1] for at in (1, 0, 3, 2)], axis=-1)


def _want_every_class(graph: Graph) -> None:
    """Turn the class mask from an input into a constant of ones, which `tfdet.load` can edit.

    MediaPipe allows only one input. The mask cannot start as a constant, because the converter
    would optimise it away.
    """
    (signature,) = graph.model.signatureDefs
    (mask,) = (each for each in signature.inputs if each.name == WANTED.encode())
    signature.inputs.remove(mask)
    graph.main.inputs = [each for each in graph.main.inputs if each != mask.tensorIndex]
    tensor = graph.tensors[mask.tensorIndex]
    tensor.name, tensor.buffer = WANTED, graph.add_buffer(np.ones(tensor.shape, "<f4").tobytes())


def _store_kernels_in_float16(graph: Graph) -> None:
    """Store the kernels in float16. The converter's own option would round the anchors too."""
    for index, layer in {layer.inputs[1]: layer for layer in graph.layers()}.items():
        halved = graph.add_tensor(graph.tensors[index].shape)
        graph.tensors[halved].type = schema.TensorType.FLOAT16
        graph.tensors[halved].buffer = graph.add_buffer(
            graph.constant(layer, 1).astype("<f2").tobytes()
        )
        graph.tensors[index].buffer = 0
        graph.operators.insert(0, Operator(inputs=[halved], outputs=[index]))
        graph.set_kind(graph.operators[0], Op.DEQUANTIZE, version=3)


def _dequantize_input(graph: Graph) -> None:
    """Replace the input's cast with a dequantise op, as delegates cannot cast uint8 pixels."""
    (image,) = graph.main.inputs
    graph.tensors[image].name = "image"
    graph.tensors[image].quantization = schema.QuantizationParametersT(scale=[1], zeroPoint=[0])
    (cast,) = graph.users[image]
    graph.set_kind(cast, Op.DEQUANTIZE)


def _order_outputs(graph: Graph) -> list[str]:
    """Restore the order of the outputs, which the converter shuffles, and return their names."""
    (signature,) = graph.model.signatureDefs
    tensors = {output.name.decode(): output.tensorIndex for output in signature.outputs}
    names = [name for name in OUTPUTS if name in tensors]
    graph.main.outputs = [tensors[name] for name in names]
    for name in names:
        graph.tensors[tensors[name]].name = name
    return names
