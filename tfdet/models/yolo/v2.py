"""`build_yolov2` and `build_yolo9000`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import keras
import numpy as np

from tfdet.class_names import choose_names, made_distinct
from tfdet.errors import TfdetError, check_choice
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.models.anchors import Anchors
from tfdet.models.yolo.model import Variant, YoloV2, build_variant
from tfdet.models.yolo.necks import passthrough_neck, single_neck
from tfdet.word_tree import TreeSource, WordTree, check_in_tree, read_tree


def _in_pixels(*cells: float) -> np.ndarray:
    return 32 * np.reshape(cells, (-1, 2))


COCO_ANCHORS = _in_pixels(
    *(0.57273, 0.677385, 1.87446, 2.06253, 3.33843, 5.47434, 7.88282, 3.52778, 9.77052, 9.16828)
)
VOC_ANCHORS = _in_pixels(
    *(1.3221, 1.73145, 3.19275, 4.00944, 5.05587, 8.09892, 9.47112, 4.84053, 11.2364, 10.0071)
)
TINY_VOC_ANCHORS = _in_pixels(1.08, 1.19, 3.42, 4.41, 6.63, 11.38, 9.42, 5.11, 16.62, 10.52)
TREE_ANCHORS = _in_pixels(0.77871, 1.14074, 3.00525, 4.31277, 9.22725, 9.61974)

FULL = Variant(YoloV2, "yolov2", "darknet19", (32, 16), passthrough_neck, COCO_ANCHORS)
TINY = Variant(
    YoloV2, "yolov2-tiny", "darknet-tiny", (32,), partial(single_neck, width=512), COCO_ANCHORS
)
VARIANTS = {
    "full": FULL,
    "voc": replace(FULL, anchors=VOC_ANCHORS),
    "tiny": TINY,
    "tiny-voc": replace(TINY, neck=partial(single_neck, width=1024), anchors=TINY_VOC_ANCHORS),
}
YOLO9000 = Variant(YoloV2, "yolo9000", "darknet19", (32,), dict, TREE_ANCHORS, input_size=544)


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
    check_choice("variant", variant or "full", VARIANTS)
    spec, names = VARIANTS[variant or "full"], choose_names(num_classes, class_names)
    return build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)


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
    spec, words = YOLO9000, None if tree is None else read_tree(tree)
    if words and num_classes not in (None, len(words.names)):
        raise TfdetError(f"num_classes is {num_classes}, but the tree has {len(words.names)}.")
    names = _name_nodes(words, class_names) if words else choose_names(num_classes, class_names)
    model = build_variant(spec, names, backbone, weights, anchors, input_size, resize, precision)
    return model.with_parents(words.parents) if words else model


def _name_nodes(tree: WordTree, class_names: Sequence[str] | None) -> list[str]:
    names = choose_names(None, class_names) or []
    # Other names for all the nodes, as 9k.names has for WordNet's ids.
    unrelated = {name.lower() for name in names}.isdisjoint(map(str.lower, tree.names))
    if unrelated and len(names) == len(tree.names):
        return made_distinct(names)
    check_in_tree(names, tree.names)
    return list(tree.names)
