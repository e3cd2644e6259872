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
    """Build Faster R-CNN. By default, this is ResNet-50 with an FPN and random weights.

    Papers: Ren et al., "Faster R-CNN: Towards Real-Time Object Detection with Region Proposal
    Networks" (2015), and Lin et al., "Feature Pyramid Networks for Object Detection" (2017).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none.
        input_size: The limits for the shorter and the longer side of an image, or one limit for
            both. The default is `(800, 1333)`, or `(480, 800)` for "lite" and `(600, 1000)` for
            "original".
        backbone: The name of a backbone, such as "resnet50", "resnet18", "mobilenetv2",
            "mobilenetv3" or "vgg16", or a Keras model that maps RGB images in the range 0-255 to
            feature maps at the variant's strides. The default depends on `variant`.
        weights: None for random weights, "coco" for torchvision's published weights ("fpn" and "v2"
            only), "imagenet" for a pre-trained backbone, or the path of a torchvision checkpoint or
            a `.keras` file. A file brings its own architecture.
        anchors: The anchors of one cell of each feature map, as `(width, height)` pairs in input
            pixels. `model.anchors` has the same form.
        variant: "fpn" (strides 4 to 32), "v2" (torchvision's improved FPN model, with the same
            strides), "lite" (a small FPN model, strides 8 to 32) or "original" (no FPN, stride 16).
            The default is "original" for VGG-16, "lite" for ResNet-18 and the MobileNets, and "fpn"
            otherwise.
        resize: How images are resized to the input size: "shortest-edge" (the default), "letterbox"
            or "stretch".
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
        model = tfdet.build_faster_rcnn(class_names=["cat", "dog"], backbone="resnet18")
        print(model.input_size)
        ```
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
