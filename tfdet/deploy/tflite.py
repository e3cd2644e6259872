"""A TFLite file of builtin ops: one uint8 image in, and its boxes out."""

import tempfile
import zipfile
from pathlib import Path

import keras
import tensorflow as tf

from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.data.load import TRAIN_SPLITS, as_dataset
from tfdet.deploy.contract import DESCRIPTION, describe
from tfdet.deploy.int8 import to_int8
from tfdet.deploy.source import model_and_settings
from tfdet.errors import TfdetError, check_choice
from tfdet.files import PathLike, written_whole
from tfdet.imaging.read import Size
from tfdet.imaging.settings import LOWEST_SCORE, Settings
from tfdet.models.detector import Detector
from tfdet.models.inference import frozen
from tfdet.ops.sparse import plain_ops_only


def export_tflite(
    model: Detector | PathLike,
    out: PathLike,
    *,
    quantize: str | None = None,
    data: Dataset | PathLike | None = None,
    images: PathLike | None = None,
    size: int | str | Size | None = None,
    score: float = LOWEST_SCORE,
    iou: float | None = None,
    max_detections: int | None = None,
) -> Path:
    """Write a `.tflite` file, with NMS and the class names inside, and return its path.

    Args:
        quantize: None for float32, "float16" or "int8".
        data: For int8, the images to calibrate on: a dataset, or a path for its train split.
        images: The image folder of `data`, if it lies elsewhere.
        size: The fixed input size. This, `iou` and `max_detections` default to the model's.
        score: The lowest score to keep.
    """
    out = Path(out)
    if out.suffix != ".tflite" or out.is_dir():
        raise TfdetError(f"{out} must be the name of a file that ends in .tflite.")
    if quantize is not None:
        check_choice("quantization", quantize, ("int8", "float16"))
    calibration = None
    if quantize == "int8":
        if data is None:
            raise TfdetError(
                "int8 needs images to calibrate on: pass --data with the training set."
            )
        calibration = as_dataset(data, None, images, TRAIN_SPLITS)
    model, settings = model_and_settings(model, size, score, iou, max_detections)
    settings = settings.with_fixed_canvas()
    height, width = settings.input_size
    if settings.resize == "shortest-edge" and size is None and height != width:
        note(f"The input is fixed at {height}x{width}. Tall photos need --size {width}x{height}.")

    with tempfile.TemporaryDirectory() as folder:
        _write_static_graph(model, settings, score, folder)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        if quantize:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if quantize == "float16":
            converter.target_spec.supported_types = [tf.float16]
        flatbuffer = (
            converter.convert()
            if calibration is None
            else to_int8(converter, calibration, settings)
        )

    with written_whole(out) as draft:
        draft.write_bytes(flatbuffer)
        with zipfile.ZipFile(draft, "a") as attachments:  # TFLite's own place for such files
            attachments.writestr("labels.txt", "\n".join(settings.class_names))
            attachments.writestr(DESCRIPTION, describe(settings, score))
    return out


def _write_static_graph(model: Detector, settings: Settings, score: float, folder: str) -> None:
    height, width = settings.input_size

    @tf.autograph.experimental.do_not_convert
    def detect(image: tf.Tensor) -> dict[str, tf.Tensor]:
        boxes, scores = model.candidates(tf.cast(image, tf.float32))
        found = model.select(boxes[0], scores[0], score, settings.iou, settings.max_detections)
        outputs = {
            "location": tf.gather(found["boxes"], [1, 0, 3, 2], axis=1)
            / [height, width, height, width],
            "category": tf.maximum(found["labels"], 0),
            "score": found["scores"],
            "count": found["count"],
        }
        return {name: tf.cast(value, tf.float32)[None] for name, value in outputs.items()}

    archive = keras.export.ExportArchive()
    with frozen(model, "float32"), plain_ops_only():
        archive.add_endpoint(
            "serving_default", detect, [tf.TensorSpec((1, height, width, 3), tf.uint8, "image")]
        )
        archive.write_out(folder, verbose=False)
