"""`build_yolov3`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import keras

from tfdet.class_names import choose_names
from tfdet.errors import check_choice
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.models.anchors import Anchors
from tfdet.models.yolo.model import Variant, YoloV3, build_variant
from tfdet.models.yolo.necks import full_neck, lite_neck, tiny_neck

COCO_ANCHORS = (
    *((10, 13), (16, 30), (33, 23)),
    *((30, 61), (62, 45), (59, 119)),
    *((116, 90), (156, 198), (373, 326)),
)
TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))

FULL = Variant(YoloV3, "yolov3", "darknet53", (32, 16, 8), full_neck, COCO_ANCHORS)
VARIANTS = {
    "full": FULL,
    "spp": replace(FULL, name="yolov3-spp", neck=partial(full_neck, spp=True), input_size=608),
    "tiny": Variant(YoloV3, "yolov3-tiny", "darknet-tiny", (32, 16), tiny_neck, TINY_ANCHORS),
    "lite": Variant(
        YoloV3,
        "yolov3-lite",
        "mobilenetv3",
        (32, 16, 8),
        lite_neck,
        COCO_ANCHORS,
        320,
        reach=2.0,
        vote=True,
    ),
}


def build_yolov3(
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
) -> YoloV3:
    """Build YOLOv3. With no arguments it is the published network, with random weights.

    Args:
        num_classes: How many classes, if they need no names.
        class_names: The classes. By default those of `weights`, or else COCO's 80.
        input_size: The size that `detect` and training fit images within, as one multiple of 32
            or `(height, width)`. The network itself takes any multiple of 32.
        backbone: "darknet53", "resnet18", "resnet50", "mobilenetv2", "mobilenetv3", or a Keras
            model from RGB 0-255 images to feature maps of strides 8, 16 and 32.
        weights: None, "coco", "imagenet" (the backbone's), a Darknet file (whole, or the backbone
            alone) or a `.keras` file, which brings its own architecture.
        anchors: `(width, height)` priors in input pixels, as many for each scale.
        variant: "full" (the default), "tiny", "spp" or "lite".
        resize: "letterbox" (the default) or "stretch".
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    check_choice("variant", variant or "full", VARIANTS)
    spec, names = VARIANTS[variant or "full"], choose_names(num_classes, class_names)
    return build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)
