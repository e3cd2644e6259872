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
    """Build YOLOv2. With no arguments it is the published network, with random weights.

    The arguments are those of `build_yolov3`, but for:

    Args:
        backbone: A name, or a Keras model that gives feature maps of strides 16 and 32.
        weights: Also "voc".
        variant: "full" (the default) or "tiny", or "voc" or "tiny-voc" for Darknet's VOC cfgs.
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
    """Build YOLO9000: Darknet-19 and one convolution, with three anchors.

    The arguments are those of `build_yolov2`, but for:

    Args:
        tree: The hierarchy, each node of which is a class: a Darknet tree file, or nested dicts and
            lists such as `{"dog": ["terrier", "poodle"], "cat": []}`, or a JSON file of those.
            Without one, the classes are one flat group.
        class_names: With `tree`, either some of its nodes, or a name for each one.
        variant: There is only "full".
    """
    check_choice("variant", variant or "full", ["full"])
    spec, words = v2.YOLO9000, None if tree is None else read_tree(tree)
    if words and num_classes not in (None, len(words.names)):
        raise TfdetError(f"num_classes is {num_classes}, but the tree has {len(words.names)}.")
    names = _name_nodes(words, class_names) if words else choose_names(num_classes, class_names)
    model = _build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)
    return model.with_parents(words.parents) if words else model


def _name_nodes(tree: WordTree, class_names: Sequence[str] | None) -> list[str]:
    names = choose_names(None, class_names) or []
    # Other names for all the nodes, as 9k.names has for WordNet's ids.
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
    variant = variant or ("local" if weights == "voc" else "full")
    check_choice("variant", variant, v1.VARIANTS)
    spec, names = v1.VARIANTS[variant], choose_names(num_classes, class_names, VOC_CLASSES)
    height, width = parse_size(v1.INPUT_SIDE if input_size is None else input_size)
    if height != width or height % v1.STRIDE:
        raise TfdetError(f"YOLOv1 takes a square, a multiple of {v1.STRIDE}, not {height}x{width}.")
    if weights == "voc" and height != v1.INPUT_SIDE:
        raise TfdetError(
            f"YOLOv1's VOC weights take only size {v1.INPUT_SIDE}; pass --weights none."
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
    """`options` are a builder's `input_size`, `resize` and `precision`."""
    backbone = spec.backbone if backbone is None else backbone
    assemble = partial(spec.assemble, backbone=backbone, anchors=anchors)
    return build_detector(
        spec.kind, spec.name, assemble, weights, backbone, class_names, anchors, *options
    )
