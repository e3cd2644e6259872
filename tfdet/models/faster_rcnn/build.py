"""`build_faster_rcnn`: the variants, and how each is put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import keras
from keras import KerasTensor

from tfdet.backbones.build import build_backbone, image_input
from tfdet.backbones.fpn import feature_pyramid
from tfdet.class_names import choose_names
from tfdet.errors import check_choice
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings
from tfdet.models.anchors import AnchorGrid, Anchors
from tfdet.models.faster_rcnn import network
from tfdet.models.faster_rcnn.model import FasterRCNN
from tfdet.models.faster_rcnn.regions import RegionDecoder


@dataclass(frozen=True)
class Variant:
    decoder: RegionDecoder
    scales: Sequence[Sequence[int]]
    """Of each level's anchors."""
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


def build_faster_rcnn(
    *,
    num_classes: int | None = None,
    class_names: Sequence[str] | None = None,
    input_size: int | str | Size | None = None,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    anchors: Anchors | None = None,
    variant: str | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> FasterRCNN:
    """Build Faster R-CNN. With no arguments it is ResNet-50 with an FPN, and random weights.

    Args:
        num_classes: How many classes, if they need no names.
        class_names: The classes. By default those of `weights`, or else COCO's 80.
        input_size: The limits for an image's shorter and longer sides, or one limit for both.
        backbone: "resnet50", "resnet18", "mobilenetv2", "mobilenetv3", "vgg16", or a Keras model
            from RGB 0-255 images to feature maps at the variant's strides.
        weights: None, "coco", "imagenet" (the backbone's), or a torchvision checkpoint or a
            `.keras` file, which bring their own architecture.
        anchors: Every anchor of a cell as `(width, height)` in input pixels, as in `model.anchors`.
        variant: "fpn" and "v2" (strides 4 to 32), "lite" (8 to 32) or "original" (16). By default
            "original" for VGG-16, "lite" for ResNet-18 and the MobileNets, and else "fpn".
        resize: "shortest-edge" (the default), "letterbox" or "stretch".
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    from tfdet.weights.initial import build_detector

    names = choose_names(num_classes, class_names)
    variant = variant or VARIANT_OF_BACKBONE.get(str(backbone), "fpn")
    check_choice("variant", variant, VARIANTS)
    backbone = VARIANTS[variant].backbone if backbone is None else backbone
    build = partial(assemble, variant, backbone)
    return build_detector(
        FasterRCNN,
        _name(variant),
        build,
        weights,
        backbone,
        names,
        anchors,
        input_size,
        resize,
        precision,
    )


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
    return FasterRCNN(first_stage, spec.decoder, settings, head, name=_name(variant))


def _name(variant: str) -> str:
    return "faster-rcnn" if variant == "fpn" else f"faster-rcnn-{variant}"
