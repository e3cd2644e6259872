"""The variants of Faster R-CNN, and how each is put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import keras
from keras import KerasTensor

from tfdet.backbones.build import build_backbone, image_input
from tfdet.backbones.fpn import feature_pyramid
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings
from tfdet.models.anchors import AnchorGrid
from tfdet.models.faster_rcnn import network
from tfdet.models.faster_rcnn.model import FasterRCNN
from tfdet.models.faster_rcnn.regions import RegionDecoder


@dataclass(frozen=True)
class Variant:
    decoder: RegionDecoder
    scales: Sequence[Sequence[int]]
    """For each feature level, the square roots of its anchors' areas, in pixels."""
    body: Callable[[KerasTensor], KerasTensor]
    pyramid_width: int | None = 256
    normalize_pyramid: bool = False
    rpn_depth: int = 1
    backbone: str = "resnet50"
    input_size: Size = (800, 1333)
    iou: float = 0.5


FPN = Variant(
    RegionDecoder(strides=(4, 8, 16, 32)),
    scales=((32,), (64,), (128,), (256,), (512,)),
    body=partial(network.dense_body, width=1024),
)
VARIANTS = {
    "fpn": FPN,
    "v2": replace(
        FPN,
        body=partial(network.convolutional_body, width=1024),
        normalize_pyramid=True,
        rpn_depth=2,
    ),
    "lite": Variant(
        RegionDecoder(strides=(8, 16, 32), count=150, per_level=300, weigh_scores=True),
        scales=((20, 32, 48), (64, 96, 128), (160, 208, 256), (320, 416, 512)),
        body=partial(network.dense_body, width=512),
        pyramid_width=96,
        backbone="resnet18",
        input_size=(480, 800),
    ),
    "original": Variant(
        RegionDecoder(strides=(16,), align=False, count=300, per_level=6000),
        scales=((128, 256, 512),),
        body=partial(network.dense_body, width=4096, dropout=0.5),
        pyramid_width=None,
        backbone="vgg16",
        input_size=(600, 1000),
        iou=0.3,
    ),
}
VARIANT_OF_BACKBONE = {
    "vgg16": "original",
    **dict.fromkeys(("resnet18", "mobilenetv2", "mobilenetv3"), "lite"),
}


def assemble(
    variant: str, backbone: str | keras.Model, class_names: Sequence[str], spare_slots: int = 0
) -> FasterRCNN:
    spec = VARIANTS[variant]
    strides = spec.decoder.strides
    settings = Settings(
        tuple(class_names), spec.input_size, "shortest-edge", max(strides), iou=spec.iou
    )

    images = image_input()
    maps = keras.tree.flatten(build_backbone(backbone, strides)(images))
    if spec.pyramid_width:
        by_stride = dict(zip(strides, maps, strict=True))
        maps = list(feature_pyramid(by_stride, spec.pyramid_width, spec.normalize_pyramid).values())
    sizes = [network.anchor_sizes(scales) for scales in spec.scales]
    predictions = network.build_rpn(maps, len(sizes[0]), spec.rpn_depth)(maps)
    grid = partial(AnchorGrid, centred=not spec.pyramid_width)
    outputs = {
        "features": maps[: len(strides)],
        "objectness": predictions[: len(maps)],
        "deltas": predictions[len(maps) :],
        "anchors": [grid(sizes[i], name=f"anchors{i}")([x, images]) for i, x in enumerate(maps)],
    }
    head = network.build_head(spec.body, maps[0].shape[-1], 1 + len(class_names) + spare_slots)
    first_stage = keras.Model(images, outputs)
    return FasterRCNN(first_stage, spec.decoder, settings, head, name=model_name(variant))


def model_name(variant: str) -> str:
    return "faster-rcnn" if variant == "fpn" else f"faster-rcnn-{variant}"
