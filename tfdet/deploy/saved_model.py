"""A SavedModel for TF Serving: images in, and the Object Detection API's outputs out."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfdet.deploy import graph_images
from tfdet.deploy.contract import SAVED_MODEL_DESCRIPTION, describe, versions_in
from tfdet.deploy.source import model_and_settings
from tfdet.errors import TfdetError, check_choice
from tfdet.files import PathLike, written_whole
from tfdet.imaging.read import Size
from tfdet.imaging.settings import LOWEST_SCORE, Settings
from tfdet.models.detector import Detector
from tfdet.models.inference import InferenceGraph

Outputs = dict[str, tf.Tensor]


def export_saved_model(model: Detector | PathLike, out: PathLike, **options: Any) -> Path:
    """Write the next version under `out` (`out/1`, `out/2`, ...) and return its path.

    The options are `write_saved_model`'s: `size`, `score`, `iou`, `max_detections`, `precision`.
    """
    out = Path(out)
    if out.is_file() or (out / "saved_model.pb").exists():
        raise TfdetError(f"{out} exists, and is not a folder of model versions.")
    version = 1 + max((int(folder.name) for folder in versions_in(out)), default=0)
    return write_saved_model(model, out / str(version), **options)


def write_saved_model(
    model: Detector | PathLike,
    path: PathLike,
    *,
    size: int | str | Size | None = None,
    score: float = LOWEST_SCORE,
    iou: float | None = None,
    max_detections: int | None = None,
    precision: str = "float32",
) -> Path:
    """Write a SavedModel at `path` itself, in place of any that is there.

    Args:
        size: The size to fit images within. It, `iou` and `max_detections` default to the model's.
        score: The lowest score to keep.
        precision: "bfloat16" or "float16" is faster on a server that has it, and slow on any other.
    """
    path = Path(path)
    replaces = (path / "saved_model.pb").exists()
    if not replaces and (path.is_file() or any(path.glob("*"))):
        raise TfdetError(f"{path} exists, and is not a SavedModel.")
    check_choice("precision", precision, ("float32", "bfloat16", "float16"))
    model, settings = model_and_settings(model, size, score, iou, max_detections)
    graph = InferenceGraph(model, freeze=True, precision=precision)

    def detect(image: tf.Tensor) -> Outputs:
        return _detect(image, graph, settings, score)

    archive = keras.export.ExportArchive()
    archive.add_endpoint(
        "serving_default",
        _batched(lambda encoded: detect(graph_images.decode(encoded)), settings),
        [tf.TensorSpec((None,), tf.string, "image_bytes")],
    )
    archive.add_endpoint(
        "serve_tensor",
        _batched(detect, settings),
        [tf.TensorSpec((None, None, None, 3), tf.uint8, "input_tensor")],
    )
    with written_whole(path) as draft:
        archive.write_out(str(draft), verbose=False)
        (draft / SAVED_MODEL_DESCRIPTION).parent.mkdir()
        (draft / SAVED_MODEL_DESCRIPTION).write_text(describe(settings, score))
        if replaces:
            shutil.rmtree(path)
    return path


def _detect(image: tf.Tensor, graph: InferenceGraph, settings: Settings, score: float) -> Outputs:
    size = tf.shape(image)[:2]
    placement = settings.place(size, tf.experimental.numpy)
    found = graph(graph_images.render(image, placement), placement.extent, settings, score)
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
    detect: Callable[[tf.Tensor], Outputs], settings: Settings
) -> Callable[[tf.Tensor], Outputs]:
    """Run each image alone, as `detect` does, at its own size."""
    rows = settings.max_detections
    signature = {
        "detection_boxes": tf.TensorSpec((rows, 4)),
        "detection_scores": tf.TensorSpec((rows,)),
        "detection_classes": tf.TensorSpec((rows,)),
        "detection_names": tf.TensorSpec((rows,), tf.string),
        "num_detections": tf.TensorSpec(()),
    }

    @tf.autograph.experimental.do_not_convert
    def serve(images: tf.Tensor) -> Outputs:
        return dict(tf.map_fn(detect, images, fn_output_signature=signature, parallel_iterations=4))

    return serve
