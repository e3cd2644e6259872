"""The public builders of the SSD models."""

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np

from tfdet.common.class_names import choose_names
from tfdet.common.errors import check_choice
from tfdet.common.files import PathLike
from tfdet.imaging.read import Size
from tfdet.imaging.settings import parse_size
from tfdet.models.anchors import Anchors
from tfdet.models.ssd.build import LITE, SSD300, SSD512, Form, assemble
from tfdet.models.ssd.default_boxes import default_boxes
from tfdet.models.ssd.model import SSD
from tfdet.zoo.initial import build_detector


def build_ssd300(
    *,
    num_classes: int | None = None,
    class_names: Sequence[str] | None = None,
    input_size: int | str | Size | None = None,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    anchors: Anchors | Sequence[float] | None = None,
    variant: str | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> SSD:
    """Build SSD300. With no arguments, it is the published network with random weights.

    Args:
        num_classes: How many classes, if they need no names.
        class_names: The classes. By default those of `weights`, or else COCO's 80.
        input_size: One side or `(height, width)`. The default boxes grow with it, unless they
            come from a file.
        backbone: A name, or a Keras model from RGB 0-255 images to feature maps: of strides 8 and
            16, or for SSDLite 16 and 32.
        weights: None, "coco", "imagenet" (the backbone's), or a torchvision checkpoint or a
            `.keras` file, which bring their own architecture.
        anchors: Scales, as shares of the input: one for each level and one more. Or every default
            box of a cell as `(width, height)` in input pixels, as in `model.anchors`.
        variant: Which published scales to use: "coco" (the default) or, but for SSDLite, "voc".
        resize: "stretch" (the default) or "letterbox".
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    return _build(SSD300, **locals())


def build_ssd512(
    *,
    num_classes: int | None = None,
    class_names: Sequence[str] | None = None,
    input_size: int | str | Size | None = None,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    anchors: Anchors | Sequence[float] | None = None,
    variant: str | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> SSD:
    """Build SSD512. With no arguments, it is the published network with random weights.

    Args:
        num_classes: How many classes, if they need no names.
        class_names: The classes. By default those of `weights`, or else COCO's 80.
        input_size: One side or `(height, width)`. The default boxes grow with it, unless they
            come from a file.
        backbone: A name, or a Keras model from RGB 0-255 images to feature maps: of strides 8 and
            16, or for SSDLite 16 and 32.
        weights: None, "coco", "imagenet" (the backbone's), or a torchvision checkpoint or a
            `.keras` file, which bring their own architecture.
        anchors: Scales, as shares of the input: one for each level and one more. Or every default
            box of a cell as `(width, height)` in input pixels, as in `model.anchors`.
        variant: Which published scales to use: "coco" (the default) or, but for SSDLite, "voc".
        resize: "stretch" (the default) or "letterbox".
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    return _build(SSD512, **locals())


def build_ssdlite(
    *,
    num_classes: int | None = None,
    class_names: Sequence[str] | None = None,
    input_size: int | str | Size | None = None,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    anchors: Anchors | Sequence[float] | None = None,
    variant: str | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> SSD:
    """Build SSDLite. With no arguments, it is the published network with random weights.

    Args:
        num_classes: How many classes, if they need no names.
        class_names: The classes. By default those of `weights`, or else COCO's 80.
        input_size: One side or `(height, width)`. The default boxes grow with it, unless they
            come from a file.
        backbone: A name, or a Keras model from RGB 0-255 images to feature maps: of strides 8 and
            16, or for SSDLite 16 and 32.
        weights: None, "coco", "imagenet" (the backbone's), or a torchvision checkpoint or a
            `.keras` file, which bring their own architecture.
        anchors: Scales, as shares of the input: one for each level and one more. Or every default
            box of a cell as `(width, height)` in input pixels, as in `model.anchors`.
        variant: Which published scales to use: "coco" (the default) or, but for SSDLite, "voc".
        resize: "stretch" (the default) or "letterbox".
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    return _build(LITE, **locals())


def _build(
    form: Form,
    *,
    num_classes: int | None,
    class_names: Sequence[str] | None,
    input_size: int | str | Size | None,
    backbone: str | keras.Model | None,
    weights: PathLike | None,
    anchors: Anchors | Sequence[float] | None,
    variant: str | None,
    resize: str | None,
    precision: str,
) -> SSD:
    names = choose_names(num_classes, class_names)
    check_choice("variant", variant or "coco", form.scales)
    size = parse_size(form.input_size if input_size is None else input_size)
    scales = np.ravel(anchors).tolist() if anchors is not None and np.ndim(anchors) == 1 else None
    if backbone is None:
        # As torchvision has it: the reduced tail is the published one, but has no ImageNet weights.
        reduced = form is LITE and weights != "imagenet"
        backbone = "mobilenetv3-reduced" if reduced else form.backbone
    build = partial(assemble, form, backbone, variant=variant or "coco", size=size)
    pairs = anchors if scales is None else None
    model = build_detector(
        SSD, form.name, build, weights, backbone, names, pairs, input_size, resize, precision
    )
    if scales is not None:
        model.anchors = np.concatenate(default_boxes(scales, form.ratios, model.input_size))
    return model
