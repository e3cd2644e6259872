"""YOLOv3-416 from JPEG to boxes, as one would write it for OpenCV, plain Keras and OpenVINO."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import keras
import nncf
import numpy as np
import openvino
import tensorflow as tf
from photos import PHOTOS
from timing import THREADS

from tfdet.layers.blocks import ConvBlock
from tfdet.models.detector import Detector

SIDE, IOU = 416, 0.45
MOST_CANDIDATES = 300
"""For OpenVINO. If stretching made seeded weights pass thousands, its time would all be NMS."""
Finder = Callable[[Path, float], Any]
"""Takes a photo and the lowest score."""
cv2.setNumThreads(THREADS)


def with_opencv(weights: Path, cfg: Path) -> Finder:
    model = cv2.dnn.DetectionModel(str(weights), str(cfg))
    model.setInputParams(scale=1 / 255, size=(SIDE, SIDE), swapRB=True)
    return lambda path, score: model.detect(cv2.imread(str(path)), score, IOU)[0]


def plain_network(model: Detector) -> keras.Model:
    """Return the same network, made of Keras's own layers."""

    def plain(block: keras.Layer) -> keras.Layer:
        if type(block) is not ConvBlock or block.norm is None:
            return block
        edges = [keras.layers.ZeroPadding2D(block.padding)] if block.stride > 1 else []
        shape = block.filters, block.kernel_size, block.stride, "valid" if edges else "same"
        layers = keras.Sequential(
            [
                keras.Input((None, None, block.kernel.shape[2])),
                *edges,
                keras.layers.Conv2D(*shape, use_bias=False),
                keras.layers.BatchNormalization(epsilon=block.norm.epsilon),
                keras.layers.LeakyReLU(0.1),
            ],
            name=block.name,
        )
        layers.set_weights(block.get_weights())
        return layers

    image = keras.Input((SIDE, SIDE, 3), batch_size=1)
    network = keras.models.clone_model(model.network, clone_function=plain, recursive=True)
    return keras.Model(image, network(image))


def with_keras(model: Detector, network: keras.Model) -> Finder:
    @tf.function
    def find(jpeg: tf.Tensor, score: tf.Tensor) -> tf.Tensor:
        image = tf.image.resize_with_pad(tf.io.decode_jpeg(jpeg, 3), SIDE, SIDE)
        boxes, scores = model.decoder(network(image[None]))
        found = tf.image.combined_non_max_suppression(
            boxes[:, :, None], scores, 100, 100, IOU, score, clip_boxes=False
        )
        return found.nmsed_boxes[0, : found.valid_detections[0]]

    return lambda path, score: find(tf.constant(path.read_bytes()), tf.constant(score)).numpy()


def with_openvino(model: Detector, network: keras.Model) -> dict[str, Finder]:
    signature = [tf.TensorSpec((1, SIDE, SIDE, 3))]
    exact = openvino.convert_model(tf.function(lambda image: network(image), signature))
    forms = {
        "float32": (exact, "f32"),
        "bfloat16": (exact, "bf16"),
        "int8": (nncf.quantize(exact, nncf.Dataset(PHOTOS, _square)), "f32"),
    }

    def finder(graph: openvino.Model, precision: str) -> Finder:
        options = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": precision}
        compiled = openvino.compile_model(graph, "CPU", options)
        return lambda path, score: _boxes(
            model, compiled(_square(path), share_outputs=True).to_tuple(), score
        )

    return {name: finder(*form) for name, form in forms.items()}


def _square(path: Path) -> np.ndarray:
    pixels = cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), (SIDE, SIDE))
    return pixels[None].astype("float32")


def _boxes(model: Detector, outputs: tuple[np.ndarray, ...], score: float) -> Any:
    """Decode only the cells whose objectness passes, which is the quickest way in NumPy."""
    boxes, scores = [], []
    for output, (stride, anchors, _) in zip(outputs, model.decoder.scales, strict=True):
        cells = output.reshape(*output.shape[1:3], len(anchors), -1)
        row, column, anchor = where = np.nonzero(cells[..., 4] > np.log(score / (1 - score)))
        logits = cells[where]
        chances, size = (
            1 / (1 + np.exp(-logits)),
            np.exp(logits[:, 2:4]) * np.array(anchors)[anchor],
        )
        centre = (chances[:, :2] + np.column_stack([column, row])) * stride
        boxes.append(np.hstack([centre - size / 2, size]))
        scores.append(chances[:, 4:5] * chances[:, 5:])
    table = np.concatenate(scores)
    rows, labels = np.nonzero(table > score)
    rows, labels = rows[:MOST_CANDIDATES], labels[:MOST_CANDIDATES]
    return cv2.dnn.NMSBoxesBatched(
        np.concatenate(boxes)[rows], table[rows, labels], labels, score, IOU
    )
