"""`build_yolov1`: dense layers over the whole image, and a grid of cells that share classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from tfdet.backbones.build import BACKBONES, Backbones, build_backbone, image_input
from tfdet.backbones.darknet import darknet_tiny, extraction
from tfdet.backbones.darknet_layers import LocalBlock
from tfdet.backbones.layers import ConvBlock, DenseBlock, Dropout
from tfdet.class_names import VOC_CLASSES, choose_names
from tfdet.errors import TfdetError, check_choice
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings, parse_size
from tfdet.models.detector import Detector
from tfdet.models.yolo.cells import CellDecoder, YoloV1Loss
from tfdet.models.yolo.output import CellOutput
from tfdet.ops import Tensor

INPUT_SIDE, CELLS, STRIDE = 448, 7, 64
V1_BACKBONES: Backbones = {
    **BACKBONES,
    "darknet-tiny": partial(darknet_tiny, last_stride=2),
    "extraction": extraction,
    "extraction-plain": partial(extraction, normalize=False),
}


@keras.saving.register_keras_serializable("tfdet")
class YoloV1(Detector):
    """What `build_yolov1` returns. It takes one input size only."""

    family = "yolov1"
    published_classes = VOC_CLASSES

    def default_loss(self, recipe: str = "tuned") -> YoloV1Loss:
        return YoloV1Loss(decoder=self.decoder)

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.decoder.split(outputs)
        # These are linear, and two negative ones must not make a detection.
        scores = ops.clip(raw.confidence, 0, 1) * ops.clip(raw.classes, 0, 1)[:, :, None]
        batch = ops.shape(outputs)[0]
        boxes = ops.reshape(self.decoder.boxes(raw), (batch, -1, 4))
        return boxes, ops.reshape(scores, (batch, -1, scores.shape[-1]))


def _four_convolutions(x: KerasTensor, normalize: bool) -> KerasTensor:
    for index, stride in enumerate((1, 2, 1, 1)):
        x = ConvBlock(1024, 3, stride, normalize=normalize, name=f"neck{index}")(x)
    return x


def paper_neck(x: KerasTensor) -> KerasTensor:
    x = _four_convolutions(x, normalize=False)
    x = DenseBlock(4096, x.shape[1], activation="leaky", name="dense")(x)
    return Dropout(0.5, name="dropout")(x)


def local_neck(x: KerasTensor) -> KerasTensor:
    x = LocalBlock(256, 3, name="local")(_four_convolutions(x, normalize=True))
    return Dropout(0.5, name="dropout")(x)


def tiny_neck(x: KerasTensor) -> KerasTensor:
    return ConvBlock(256, 3, name="neck")(x)


@dataclass(frozen=True)
class Variant:
    name: str
    backbone: str
    neck: Callable[[KerasTensor], KerasTensor]
    boxes: int = 2
    stride: int = 32


FULL = Variant("yolov1", "extraction-plain", paper_neck)
VARIANTS = {
    "full": FULL,
    "local": replace(FULL, backbone="extraction", neck=local_neck, boxes=3),
    "tiny": Variant("yolov1-tiny", "darknet-tiny", tiny_neck, stride=STRIDE),
}


def build_yolov1(
    *,
    num_classes: int | None = None,
    class_names: Sequence[str] | None = None,
    input_size: int | str | Size | None = None,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    anchors: None = None,
    variant: str | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> YoloV1:
    """Build YOLOv1. With no arguments it is the paper's network, with random weights.

    Args:
        num_classes: How many classes, if they need no names.
        class_names: The classes. By default those of `weights`, or else VOC's 20.
        input_size: The side of the square input, a multiple of 64. It cannot change afterwards.
        backbone: A name, or a Keras model from RGB 0-255 images to a feature map of stride 32.
        weights: None, "voc", "imagenet" (downloads the backbone's), a Darknet file, or a `.keras`
            file, which brings its own architecture.
        anchors: YOLOv1 has none.
        variant: "full" (the default), "tiny", or "local" for Darknet's yolov1.cfg and "voc".
        resize: "stretch" (the default) or "letterbox".
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    from tfdet.weights.initial import build_detector

    variant = variant or ("local" if weights == "voc" else "full")
    check_choice("variant", variant, VARIANTS)
    spec, names = VARIANTS[variant], choose_names(num_classes, class_names, VOC_CLASSES)
    height, width = parse_size(INPUT_SIDE if input_size is None else input_size)
    if height != width or height % STRIDE:
        raise TfdetError(f"YOLOv1 takes a square, a multiple of {STRIDE}, not {height}x{width}.")
    if weights == "voc" and height != INPUT_SIDE:
        raise TfdetError(f"YOLOv1's VOC weights take only size {INPUT_SIDE}; pass --weights none.")
    backbone = spec.backbone if backbone is None else backbone
    build = partial(_assemble, spec, backbone, height)
    return build_detector(
        YoloV1, spec.name, build, weights, backbone, names, anchors, input_size, resize, precision
    )


def _assemble(
    spec: Variant, backbone: str | keras.Model, side: int, class_names: Sequence[str]
) -> YoloV1:
    stride = spec.stride if backbone == spec.backbone else 32
    images = image_input(side)
    (x,) = keras.tree.flatten(build_backbone(backbone, [stride], V1_BACKBONES)(images))
    if stride < spec.stride:
        x = layers.MaxPooling2D(2, name="pool")(x)
    x = spec.neck(x)
    output = CellOutput(CELLS, spec.boxes, len(class_names), x.shape[1], name="output")(x)
    return around(keras.Model(images, output), spec.boxes, class_names, spec.name)


def around(network: keras.Model, boxes: int, class_names: Sequence[str], name: str) -> YoloV1:
    side = network.input.shape[1]
    settings = Settings(
        tuple(class_names), (side, side), "stretch", stride=None, min_side=side, max_side=side
    )
    return YoloV1(network, CellDecoder(side, boxes), settings, name=name)
