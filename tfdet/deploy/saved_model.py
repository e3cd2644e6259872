"""Write a SavedModel for TF Serving, with the outputs of the TF Object Detection API."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue

from tfdet.backends.graphs import InferenceGraph, portable_graph
from tfdet.backends.network import Network
from tfdet.common.errors import TfdetError, check_choice
from tfdet.common.files import PathLike, contents, disk_errors
from tfdet.deploy import graph_images
from tfdet.deploy.source import Source, generated_scenes
from tfdet.deploy.verify import write_checked
from tfdet.imaging.read import Size
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import Settings
from tfdet.runtimes.contract import SAVED_MODEL_DESCRIPTION, WANTED, describe, versions_in

WARM_UP = "assets.extra/tf_serving_warmup_requests"
CONTENTS = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}
MODEL_FILE_SUFFIXES = (".tflite", ".keras", ".onnx", ".h5", ".pb")

Outputs = dict[str, tf.Tensor]


def write_next_version(model: Network, folder: Path, **options: Any) -> Path:
    """Write a SavedModel as the next numbered version in `folder`, and return its path."""
    _check_is_folder_name(folder)
    if folder.is_file() or (folder / "saved_model.pb").exists():
        raise TfdetError(
            f"{folder} exists, and is not a folder of model versions. Choose another path."
        )
    version = 1 + max((int(each.name) for each in versions_in(folder)), default=0)
    return write_saved_model(model, folder / str(version), **options)


def write_saved_model(
    model: Network, path: PathLike, *, precision: str = "float32", **options: Any
) -> Path:
    """Write a SavedModel directly at `path`, replacing any that is there, and return the path.

    Args:
        model: The detector to export.
        path: The folder to write.
        precision: The type to compute in. "bfloat16" and "float16" are faster than "float32" on
            hardware that supports them, and slow on any other.
        **options: Keyword arguments for `Source.of`.
    """
    _check_is_folder_name(path := Path(path))
    held = {child.name for child in contents(path)} - {".DS_Store"}
    if path.is_file() or (held and not ("saved_model.pb" in held and held <= CONTENTS)):
        raise TfdetError(
            f"{path} exists and is not a SavedModel alone, so replacing it would delete other "
            "files. Choose another path."
        )
    check_choice("precision", precision, ("float32", "bfloat16", "float16"))
    write = partial(_write, precision=precision)
    return write_checked(Source.of(model, **options), write, path, exact=precision == "float32")


def _check_is_folder_name(path: Path) -> None:
    if (suffix := path.suffix.lower()) in MODEL_FILE_SUFFIXES:
        raise TfdetError(f"A SavedModel is a folder, so its name cannot end in {suffix}: {path}.")


def _write(source: Source, folder: Path, precision: str) -> None:
    graph = portable_graph(source.model, precision)
    place = partial(source.settings.place, xp=tf.experimental.numpy)

    def from_pixels(image: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        return _detect(image, place(tf.shape(image)[:2]), graph, source.score, wanted)

    def from_bytes(encoded: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        image, size = graph_images.decode(encoded, place)
        return _detect(image, place(size), graph, source.score, wanted)

    def every_class(images: tf.Tensor) -> tf.Tensor:
        return tf.ones((tf.shape(images)[0], len(source.settings.class_names)))

    encoded = tf.TensorSpec((None,), tf.string, "image_bytes")
    pixels = tf.TensorSpec((None, None, None, 3), tf.uint8, "input_tensor")
    floats = tf.TensorSpec((None, None, None, 3), tf.float32, "images")
    mask = tf.TensorSpec((None, len(source.settings.class_names)), tf.float32, WANTED)
    decoding = _batched(from_bytes, source.settings)
    chosen = tf.function(_batched(from_pixels, source.settings), [pixels, mask])
    endpoints = {
        "serving_default": (lambda x: decoding(x, every_class(x)), [encoded]),
        "serve_tensor": (lambda x: chosen(x, every_class(x)), [pixels]),
        "serve_classes": (lambda x, wanted: chosen(x, wanted), [pixels, mask]),
        # Keras's own exports have this one, and TFSMLayer looks for it.
        "serve": (
            lambda x: chosen(tf.saturate_cast(tf.round(x), "uint8"), every_class(x)),
            [floats],
        ),
    }
    archive = keras.export.ExportArchive()
    for name, (function, inputs) in endpoints.items():
        archive.add_endpoint(name, tf.autograph.experimental.do_not_convert(function), inputs)
    no_gradients = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with disk_errors(folder):
        archive.write_out(str(folder), no_gradients, verbose=False)
        (folder / SAVED_MODEL_DESCRIPTION).parent.mkdir()
        (folder / SAVED_MODEL_DESCRIPTION).write_text(describe(source.settings, source.score))
        _write_warm_up(folder, source.settings.input_size)


def _write_warm_up(folder: Path, size: Size) -> None:
    """Write TF Serving's warm-up requests, as the first call of a signature takes seconds."""
    scene = generated_scenes(size, 1)[0]  # not a user's image, because models get shared
    scene.save(jpeg := io.BytesIO(), "JPEG")
    requests = {
        "serving_default": ("image_bytes", [jpeg.getvalue()]),
        "serve_tensor": ("input_tensor", np.asarray(scene)[None]),
    }
    with tf.io.TFRecordWriter(str(folder / WARM_UP)) as records:
        for signature, (name, batch) in requests.items():
            records.write(_prediction_log(signature, name, tf.make_tensor_proto(batch)))


def _prediction_log(signature: str, input_name: str, tensor: Any) -> bytes:
    """Return TF Serving's `PredictionLog` message for one request."""

    def field(number: int, value: bytes) -> bytes:
        # Protobuf encodes strings, bytes and messages alike, after a tag with the field number.
        return bytes([number << 3 | 2]) + BytesValue(value=value).SerializeToString()[1:]

    model_spec = field(1, field(3, signature.encode()))
    inputs = field(2, field(1, input_name.encode()) + field(2, tensor.SerializeToString()))
    return field(6, field(1, model_spec + inputs))  # predict_log.request


def _detect(
    image: tf.Tensor, placement: Placement, graph: InferenceGraph, score: float, wanted: tf.Tensor
) -> Outputs:
    settings, size = graph.settings, placement.source
    canvas = graph_images.render(image, placement)
    found = graph(canvas, placement.extent, score, settings.iou, settings.max_detections, wanted)
    boxes, inside = placement.to_source(found["boxes"])
    kept = tf.where(inside & (found["labels"] >= 0))[:, 0]

    def padded(rows: tf.Tensor) -> tf.Tensor:
        spare = settings.max_detections - tf.size(kept)
        return tf.pad(tf.gather(rows, kept), [(0, spare)] + [(0, 0)] * (rows.shape.rank - 1))

    classes = padded(found["labels"] + 1)
    return {
        "detection_boxes": padded(
            tf.gather(boxes, [1, 0, 3, 2], axis=1) / tf.cast(tf.tile(size, [2]), tf.float32)
        ),
        "detection_scores": padded(found["scores"]),
        "detection_classes": tf.cast(classes, tf.float32),
        "detection_names": tf.gather(["", *settings.class_names], classes),
        "num_detections": tf.cast(tf.size(kept), tf.float32),
    }


def _batched(
    detect: Callable[[tf.Tensor, tf.Tensor], Outputs], settings: Settings
) -> Callable[[tf.Tensor, tf.Tensor], Outputs]:
    """Wrap a one-image function to take a batch. Each image runs alone, at its own size."""
    rows = settings.max_detections
    signature = {
        "detection_boxes": tf.TensorSpec((rows, 4)),
        "detection_scores": tf.TensorSpec((rows,)),
        "detection_classes": tf.TensorSpec((rows,)),
        "detection_names": tf.TensorSpec((rows,), tf.string),
        "num_detections": tf.TensorSpec(()),
    }

    @tf.autograph.experimental.do_not_convert
    def serve(images: tf.Tensor, wanted: tf.Tensor) -> Outputs:
        return dict(
            tf.map_fn(
                lambda pair: detect(*pair),
                (images, wanted),
                fn_output_signature=signature,
                parallel_iterations=4,
            )
        )

    return serve
