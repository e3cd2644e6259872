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
    """Build SSD300. By default, this is the published network with random weights.

    Paper: Liu et al., "SSD: Single Shot MultiBox Detector" (2016).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none.
        input_size: The input size, as one side or `(height, width)`. The default is 300, and each
            side must be at least 257. The default boxes are scaled to this size, unless they come
            from a weights file.
        backbone: The name of a backbone, such as "vgg16" (the default), "resnet18" or "resnet50",
            or a Keras model that maps RGB images in the range 0-255 to feature maps at strides 8
            and 16.
        weights: None for random weights, "coco" for torchvision's published weights, "imagenet" for
            a pre-trained backbone, or the path of a torchvision checkpoint or a `.keras` file. A
            file brings its own architecture.
        anchors: The default boxes, in one of two forms. A flat list gives 7 scales as fractions of
            the input size: one for each feature map, and one more. A list of `(width, height)`
            pairs gives the boxes of one cell of each map in input pixels, as `model.anchors` does.
        variant: The published set of default box scales to use: "coco" (the default) or "voc".
        resize: How images are resized to the input size: "stretch" (the default) or "letterbox".
        precision: The type to compute in: "float32", "bfloat16", "float16", or "auto" to choose one
            for the hardware.

    Returns:
        The detector, which is a Keras model. It is not compiled.

    Raises:
        TfdetError: An argument is invalid, or the backbone lacks a feature map that the model
            needs.
        WeightsError: The weights cannot be found or downloaded, or do not fit the model.

    Example:
        ```python
        model = tfdet.build_ssd300(class_names=["cat", "dog"], backbone="resnet18")
        print(model.input_size)
        ```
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
    """Build SSD512. By default, this is the published network with random weights.

    Paper: Liu et al., "SSD: Single Shot MultiBox Detector" (2016).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none.
        input_size: The input size, as one side or `(height, width)`. The default is 512, and each
            side must be at least 257. The default boxes are scaled to this size, unless they come
            from a weights file.
        backbone: The name of a backbone, such as "vgg16" (the default), "resnet18" or "resnet50",
            or a Keras model that maps RGB images in the range 0-255 to feature maps at strides 8
            and 16.
        weights: None for random weights, "imagenet" for a pre-trained backbone, or the path of a
            `.keras` file, which brings its own architecture. No COCO or VOC weights are available.
        anchors: The default boxes, in one of two forms. A flat list gives 8 scales as fractions of
            the input size: one for each feature map, and one more. A list of `(width, height)`
            pairs gives the boxes of one cell of each map in input pixels, as `model.anchors` does.
        variant: The published set of default box scales to use: "coco" (the default) or "voc".
        resize: How images are resized to the input size: "stretch" (the default) or "letterbox".
        precision: The type to compute in: "float32", "bfloat16", "float16", or "auto" to choose one
            for the hardware.

    Returns:
        The detector, which is a Keras model. It is not compiled.

    Raises:
        TfdetError: An argument is invalid, or the backbone lacks a feature map that the model
            needs.
        WeightsError: The weights cannot be found or downloaded, or do not fit the model.

    Example:
        ```python
        model = tfdet.build_ssd512(class_names=["cat", "dog"], backbone="resnet18")
        print(model.input_size)
        ```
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
    """Build SSDLite. By default, this is torchvision's network with random weights.

    Papers: Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks" (2018), and
    Howard et al., "Searching for MobileNetV3" (2019).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none.
        input_size: The input size, as one side or `(height, width)`. The default is 320, and each
            side must be at least 32. The default boxes are scaled to this size, unless they come
            from a weights file.
        backbone: The name of a backbone, such as "mobilenetv3" or "mobilenetv2", or a Keras model
            that maps RGB images in the range 0-255 to feature maps at strides 16 and 32. The
            default is "mobilenetv3-reduced", whose last stage has half the channels, or
            "mobilenetv3" with ImageNet weights.
        weights: None for random weights, "coco" for torchvision's published weights, "imagenet" for
            a pre-trained backbone, or the path of a torchvision checkpoint or a `.keras` file. A
            file brings its own architecture.
        anchors: The default boxes, in one of two forms. A flat list gives 7 scales as fractions of
            the input size: one for each feature map, and one more. A list of `(width, height)`
            pairs gives the boxes of one cell of each map in input pixels, as `model.anchors` does.
        variant: The set of default box scales. "coco" is the only one.
        resize: How images are resized to the input size: "stretch" (the default) or "letterbox".
        precision: The type to compute in: "float32", "bfloat16", "float16", or "auto" to choose one
            for the hardware.

    Returns:
        The detector, which is a Keras model. It is not compiled.

    Raises:
        TfdetError: An argument is invalid, or the backbone lacks a feature map that the model
            needs.
        WeightsError: The weights cannot be found or downloaded, or do not fit the model.

    Example:
        ```python
        model = tfdet.build_ssdlite(class_names=["cat", "dog"])
        print(model.input_size)
        ```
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
        # As in torchvision, the default has a reduced tail, which has no ImageNet weights.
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
