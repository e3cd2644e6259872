"""The public builder of Faster R-CNN."""

from collections.abc import Sequence
from functools import partial

import keras

from tfdet.common.class_names import choose_names
from tfdet.common.errors import check_choice
from tfdet.common.files import PathLike
from tfdet.imaging.read import Size
from tfdet.models.anchors import Anchors
from tfdet.models.faster_rcnn.build import VARIANT_OF_BACKBONE, VARIANTS, assemble, model_name
from tfdet.models.faster_rcnn.model import FasterRCNN
from tfdet.zoo.initial import build_detector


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
    names = choose_names(num_classes, class_names)
    variant = variant or VARIANT_OF_BACKBONE.get(str(backbone), "fpn")
    check_choice("variant", variant, VARIANTS)
    backbone = VARIANTS[variant].backbone if backbone is None else backbone
    build = partial(assemble, variant, backbone)
    options = anchors, input_size, resize, precision
    return build_detector(
        FasterRCNN, model_name(variant), build, weights, backbone, names, *options
    )
