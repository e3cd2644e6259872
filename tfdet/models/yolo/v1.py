"""YOLOv1: dense layers over the whole image, and a grid of cells that share classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from tfdet.backbones.build import BACKBONES, Backbones, build_backbone, image_input
from tfdet.backbones.darknet import darknet_tiny, extraction
from tfdet.common.class_names import VOC_CLASSES
from tfdet.imaging.settings import Settings
from tfdet.layers.blocks import ConvBlock, DenseBlock, Dropout
from tfdet.layers.darknet import LocalBlock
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
    """A YOLOv1 detector. Its dense layers fix the input size."""

    family = "yolov1"
    published_classes = VOC_CLASSES

    def default_loss(self, recipe: str = "tuned") -> YoloV1Loss:
        return YoloV1Loss(decoder=self.decoder)

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.decoder.split(outputs)
        # The outputs are unbounded. Clip them, or two negatives would give a positive score.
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

    def assemble(
        self,
        class_names: Sequence[str],
        backbone: str | keras.Model | None = None,
        side: int = INPUT_SIDE,
    ) -> YoloV1:
        """Return the model with random weights."""
        backbone = self.backbone if backbone is None else backbone
        stride = self.stride if backbone == self.backbone else 32
        images = image_input(side)
        (x,) = keras.tree.flatten(build_backbone(backbone, [stride], V1_BACKBONES)(images))
        if stride < self.stride:
            x = layers.MaxPooling2D(2, name="pool")(x)
        x = self.neck(x)
        output = CellOutput(CELLS, self.boxes, len(class_names), x.shape[1], name="output")(x)
        return as_detector(keras.Model(images, output), self.boxes, class_names, self.name)


FULL = Variant("yolov1", "extraction-plain", paper_neck)
VARIANTS = {
    "full": FULL,
    "local": replace(FULL, backbone="extraction", neck=local_neck, boxes=3),
    "tiny": Variant("yolov1-tiny", "darknet-tiny", tiny_neck, stride=STRIDE),
}


def as_detector(network: keras.Model, boxes: int, class_names: Sequence[str], name: str) -> YoloV1:
    """Wrap a YOLOv1 network that predicts `boxes` boxes in each cell as a detector."""
    side = network.input.shape[1]
    settings = Settings(
        tuple(class_names), (side, side), "stretch", stride=None, min_side=side, max_side=side
    )
    return YoloV1(network, CellDecoder(side, boxes), settings, name=name)
