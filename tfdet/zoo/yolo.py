"""The public builders of the YOLO models."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras

from tfdet.common.class_names import VOC_CLASSES, choose_names, made_distinct
from tfdet.common.errors import TfdetError, check_choice
from tfdet.common.files import PathLike
from tfdet.common.word_tree import TreeSource, WordTree, check_in_tree, read_tree
from tfdet.imaging.read import Size
from tfdet.imaging.settings import parse_size
from tfdet.models.anchors import Anchors
from tfdet.models.yolo import v1, v2, v3
from tfdet.models.yolo.anchored import Variant, YoloV2, YoloV3
from tfdet.zoo.initial import build_detector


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
    """Build YOLOv3. By default, this is the published network with random weights.

    Paper: Redmon and Farhadi, "YOLOv3: An Incremental Improvement" (2018).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none.
        input_size: The size that images are resized to fit, as one side or `(height, width)`, in
            multiples of 32. The default is 416, or 608 for "spp" and 320 for "lite". The network
            itself accepts any multiple of 32.
        backbone: The name of a backbone, such as "darknet53", "resnet18", "resnet50", "mobilenetv2"
            or "mobilenetv3", or a Keras model that maps RGB images in the range 0-255 to feature
            maps at strides 8, 16 and 32 (16 and 32 for "tiny"). The default depends on `variant`.
        weights: None for random weights, "coco" for the published weights (there are none for
            "lite"), "imagenet" for a pre-trained ResNet, MobileNet or VGG backbone, or the path of
            a Darknet or `.keras` file. A Darknet file may hold the whole network or only its
            backbone. A `.keras` file brings its own architecture.
        anchors: The anchors, as `(width, height)` pairs in input pixels. Each output scale gets an
            equal number of them.
        variant: "full" (the default), "tiny", "spp" (with spatial pyramid pooling) or "lite" (a
            small model on MobileNetV3).
        resize: How images are resized to the input size: "letterbox" (the default) or "stretch".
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
        model = tfdet.build_yolov3(class_names=["cat", "dog"], variant="tiny")
        print(model.input_size, model.anchors)
        ```
    """
    check_choice("variant", variant or "full", v3.VARIANTS)
    spec, names = v3.VARIANTS[variant or "full"], choose_names(num_classes, class_names)
    return _build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)


def build_yolov2(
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
) -> YoloV2:
    """Build YOLOv2. By default, this is the published network with random weights.

    Paper: Redmon and Farhadi, "YOLO9000: Better, Faster, Stronger" (2017).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none.
        input_size: The size that images are resized to fit, as one side or `(height, width)`, in
            multiples of 32. The default is 416. The network itself accepts any multiple of 32.
        backbone: The name of a backbone, such as "darknet19", "resnet18" or "mobilenetv3", or a
            Keras model that maps RGB images in the range 0-255 to feature maps at strides 16 and 32
            (only 32 for the tiny variants). The default depends on `variant`.
        weights: None for random weights, "coco" or "voc" for the published weights, "imagenet" for
            a pre-trained ResNet, MobileNet or VGG backbone, or the path of a Darknet or `.keras`
            file. A Darknet file may hold the whole network or only its backbone. A `.keras` file
            brings its own architecture.
        anchors: The anchors, as `(width, height)` pairs in input pixels.
        variant: "full" (the default) or "tiny", which match Darknet's cfg files for COCO, or "voc"
            or "tiny-voc", which match its cfg files for VOC.
        resize: How images are resized to the input size: "letterbox" (the default) or "stretch".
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
        model = tfdet.build_yolov2(class_names=["cat", "dog"], variant="tiny")
        print(model.input_size, model.anchors)
        ```
    """
    check_choice("variant", variant or "full", v2.VARIANTS)
    spec, names = v2.VARIANTS[variant or "full"], choose_names(num_classes, class_names)
    return _build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)


def build_yolo9000(
    *,
    tree: TreeSource | None = None,
    num_classes: int | None = None,
    class_names: Sequence[str] | None = None,
    input_size: int | str | Size | None = None,
    backbone: str | keras.Model | None = None,
    weights: PathLike | None = None,
    anchors: Anchors | None = None,
    variant: str | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> YoloV2:
    """Build YOLO9000, a YOLOv2 whose classes form a hierarchy.

    The network is Darknet-19 followed by one convolution, with three anchors.

    Paper: Redmon and Farhadi, "YOLO9000: Better, Faster, Stronger" (2017).

    Args:
        tree: The class hierarchy, in which every node is a class. It is a Darknet tree file, nested
            dicts and lists such as `{"dog": ["terrier", "poodle"], "cat": []}`, or a JSON file of
            those. Without a tree, the classes form one flat group.
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or COCO's 80
            classes if the weights have none. With `tree`, give either a new name for every node, or
            names that are in the tree, which are only checked.
        input_size: The size that images are resized to fit, as one side or `(height, width)`, in
            multiples of 32. The default is 544. The network itself accepts any multiple of 32.
        backbone: The name of a backbone, such as "darknet19" (the default), "resnet18" or
            "mobilenetv3", or a Keras model that maps RGB images in the range 0-255 to a feature map
            at stride 32.
        weights: None for random weights, "coco" for the published weights and their tree,
            "imagenet" for a pre-trained ResNet, MobileNet or VGG backbone, or the path of a Darknet
            or `.keras` file. A Darknet file may hold the whole network or only its backbone. A
            `.keras` file brings its own architecture.
        anchors: The anchors, as `(width, height)` pairs in input pixels.
        variant: "full", which is the only variant.
        resize: How images are resized to the input size: "letterbox" (the default) or "stretch".
        precision: The type to compute in: "float32", "bfloat16", "float16", or "auto" to choose one
            for the hardware.

    Returns:
        The detector, which is a Keras model. It is not compiled.

    Raises:
        TfdetError: An argument is invalid, or the classes do not match the tree.
        WeightsError: The weights cannot be found or downloaded, or do not fit the model.

    Example:
        ```python
        tree = {"dog": ["terrier", "poodle"], "cat": []}
        model = tfdet.build_yolo9000(tree=tree, backbone="darknet-tiny")
        print(model.class_names)
        ```
    """
    check_choice("variant", variant or "full", ["full"])
    spec, words = v2.YOLO9000, None if tree is None else read_tree(tree)
    if words and num_classes not in (None, len(words.names)):
        raise TfdetError(
            f"num_classes is {num_classes}, but the tree has {len(words.names)} classes. "
            "Leave out num_classes."
        )
    names = _name_nodes(words, class_names) if words else choose_names(num_classes, class_names)
    model = _build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)
    return model.with_parents(words.parents) if words else model


def _name_nodes(tree: WordTree, class_names: Sequence[str] | None) -> list[str]:
    names = choose_names(None, class_names) or []
    # The names may rename every node, as Darknet's 9k.names does for WordNet's ids.
    unrelated = {name.lower() for name in names}.isdisjoint(map(str.lower, tree.names))
    if unrelated and len(names) == len(tree.names):
        return made_distinct(names)
    check_in_tree(names, tree.names)
    return list(tree.names)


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
) -> v1.YoloV1:
    """Build YOLOv1. By default, this is the paper's network with random weights.

    Paper: Redmon et al., "You Only Look Once: Unified, Real-Time Object Detection" (2016).

    Args:
        num_classes: The number of classes. It is not needed if `class_names` is given.
        class_names: The names of the classes. The default is the classes of `weights`, or VOC's 20
            classes if the weights have none.
        input_size: The side of the square input, which must be a multiple of 64. The default is
            448. It cannot be changed once the model is built.
        backbone: The name of a backbone, such as "resnet18" or "mobilenetv3", or a Keras model that
            maps RGB images in the range 0-255 to a feature map at stride 32. The default depends on
            `variant`.
        weights: None for random weights, "voc" for the published weights, "imagenet" for a
            pre-trained ResNet, MobileNet or VGG backbone, or the path of a Darknet or `.keras`
            file. A Darknet file may hold the whole network or only its backbone. A `.keras` file
            brings its own architecture.
        anchors: Must be None, because YOLOv1 has no anchors.
        variant: "full" (the paper's network), "tiny", or "local" (Darknet's yolov1.cfg, which has a
            locally connected layer). The default is "local" with `weights="voc"`, and "full"
            otherwise.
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
        model = tfdet.build_yolov1(num_classes=2, variant="tiny", input_size=128)
        print(model.input_size)
        ```
    """
    variant = variant or ("local" if weights == "voc" else "full")
    check_choice("variant", variant, v1.VARIANTS)
    spec, names = v1.VARIANTS[variant], choose_names(num_classes, class_names, VOC_CLASSES)
    height, width = parse_size(v1.INPUT_SIDE if input_size is None else input_size)
    if height != width or height % v1.STRIDE:
        raise TfdetError(
            f"YOLOv1's input must be a square, a multiple of {v1.STRIDE} pixels on each side, "
            f"not {height}x{width}."
        )
    if weights == "voc" and height != v1.INPUT_SIDE:
        raise TfdetError(
            f"YOLOv1's VOC weights work only at size {v1.INPUT_SIDE}. For another size, pass "
            "--weights none."
        )
    backbone = spec.backbone if backbone is None else backbone
    assemble = partial(spec.assemble, backbone=backbone, side=height)
    options = anchors, input_size, resize, precision
    return build_detector(v1.YoloV1, spec.name, assemble, weights, backbone, names, *options)


def _build_variant(
    spec: Variant,
    class_names: Sequence[str] | None,
    backbone: str | keras.Model | None,
    weights: PathLike | None,
    anchors: Anchors | None,
    *options: Any,
) -> Any:
    """Build a YOLO with anchors. `options` are `input_size`, `resize` and `precision`."""
    backbone = spec.backbone if backbone is None else backbone
    assemble = partial(spec.assemble, backbone=backbone, anchors=anchors)
    return build_detector(
        spec.kind, spec.name, assemble, weights, backbone, class_names, anchors, *options
    )
