"""Read a cfg's output sections: `[yolo]`, `[region]` and `[detection]`."""

from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import keras
import numpy as np

from tfdet.common.word_tree import WordTree, read_tree
from tfdet.layers.blocks import ConvBlock, DenseBlock
from tfdet.models.predictors import Predictor
from tfdet.models.yolo.output import CellOutput, YoloOutput
from tfdet.weights.darknet.cfg import Section

HEADS = ("yolo", "region", "detection")
TRAINING_OPTIONS = (
    *("jitter", "random", "resize", "max", "map", "absolute", "bias_match", "rescore", "forced"),
    *("thresh", "ignore_thresh", "truth_thresh", "iou_thresh", "iou_thresh_kind", "max_delta"),
    *("object_scale", "noobject_scale", "class_scale", "coord_scale", "focal_loss", "iou_loss"),
    *("cls_normalizer", "iou_normalizer", "obj_normalizer", "delta_normalizer", "beta_nms"),
    *("label_smooth_eps", "objectness_smooth", "counters_per_class", "show_details"),
)


class Head(NamedTuple):
    layer: Predictor
    """The output layer, which replaces the layer before the section."""
    classes: int
    stride: int = 0
    anchors: np.ndarray = np.zeros((0, 2))
    """The `(width, height)` of each anchor, in input pixels."""
    reach: float = 1.0
    """Darknet's `scale_x_y`, which widens the range of a box's centre beyond its cell."""


def read_head(section: Section, last: list[keras.Layer], stride: int) -> Head:
    """Read an output section, given the layers and the stride of the section before it."""
    classes = section.integer("classes", 1 if section.kind == "detection" else 20)
    section.expect("coords", 4)
    wanted = DenseBlock if section.kind == "detection" else ConvBlock
    block = last[0] if [type(layer) for layer in last] == [wanted] else None
    if not block or block.activation != "linear" or block.norm or block.groups > 1:
        kind = "connected" if wanted is DenseBlock else "convolutional"
        section.refuse(f"must follow a plain [{kind}] with activation=linear")

    head = (_cells if wanted is DenseBlock else _anchored)(section, block, classes, stride)
    if head.layer.filters != block.filters:
        section.refuse(
            f"with {classes} classes takes {head.layer.filters} values, but the layer before "
            f"gives {block.filters}"
        )
    section.finish(TRAINING_OPTIONS)
    return head


def _cells(section: Section, block: ConvBlock, classes: int, stride: int) -> Head:
    section.expect("softmax", 0)
    section.expect("sqrt", 1, default=0)
    side, boxes = section.integer("side", 7), section.integer("num", 1)
    return Head(CellOutput(side, boxes, classes, block.kernel_size, name=block.name), classes)


def _anchored(section: Section, block: ConvBlock, classes: int, stride: int) -> Head:
    if (block.kernel_size, block.stride, block.padding, block.depthwise) != (1, 1, 0, False):
        section.refuse("must follow a convolution with size=1 and stride=1")
    count, sizes = section.integer("num", 1), section.numbers("anchors")
    if len(sizes) != 2 * count or min(sizes) <= 0:
        section.refuse(f"must be {count} positive pairs, to match num=", "anchors")
    anchors, reach = np.reshape(sizes, (-1, 2)), 1.0
    if section.kind == "region":
        section.expect("softmax", 1, default=0)
        section.text("tree", "")
        anchors = anchors * stride
    else:
        section.expect("new_coords", 0)
        section.choice("nms_kind", "default", ("default", "greedynms", "diounms"))
        mask = section.integers("mask") if "mask" in section.values else list(range(count))
        if not set(mask) <= set(range(count)):
            section.refuse(f"must pick from the {count} anchors, counting from 0", "mask")
        anchors, reach = anchors[mask], section.numbers("scale_x_y", 1)[0]
    return Head(YoloOutput(len(anchors), classes, name=block.name), classes, stride, anchors, reach)


def tree_of(section: Section, classes: int) -> WordTree | None:
    """Return the class hierarchy that a `[region]` section names, if any.

    The path in the cfg is relative to the folder where Darknet ran, so several places are tried.
    """
    if section.kind != "region" or not (written := section.text("tree", "")):
        return None
    folder, relative = section.path.parent, PureWindowsPath(written)
    places = (folder / relative.name, folder.parent / relative.as_posix(), Path(written))
    if (path := next(filter(Path.is_file, places), None)) is None:
        section.refuse("was not found; put that file beside the cfg", "tree")
    if len((tree := read_tree(path)).names) != classes:
        section.refuse(f"has {len(tree.names)} classes, not {classes}", "tree")
    return tree
