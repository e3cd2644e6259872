"""Map each block of a tfdet model to the names of its modules in torchvision."""

import itertools
import re
from collections.abc import Iterator

import keras

from tfdet.layers.blocks import ConvBlock, conv_blocks
from tfdet.models.detector import Detector
from tfdet.weights.pytorch.timm import VGG_INDICES

Modules = Iterator[tuple[ConvBlock, str, str]]
"""Each block, with the names of its convolution and its normalisation."""

SSD_TAIL = {"conv5_1": "1", "conv5_2": "3", "conv5_3": "5", "fc6": "7.1", "fc7": "7.3"}
SSD_HEADS = {"logits": "head.classification_head", "deltas": "head.regression_head"}
TAPPED_BLOCK = 13
OLD_KEYS = re.compile(r"^(rpn\.head\.conv|backbone\.fpn\.\w+_blocks\.\d)\.(weight|bias)$")


def current_key(key: str) -> str:
    """Update a key from before torchvision 0.13, which wrapped some layers in `Sequential`."""
    return OLD_KEYS.sub(lambda m: m[1] + (".0.0." if "rpn" in key else ".0.") + m[2], key)


def ssd_modules(model: Detector) -> Modules:
    for block in _blocks(model.backbone):
        if block.name in SSD_TAIL:
            yield block, f"backbone.extra.0.{SSD_TAIL[block.name]}", ""
        else:
            yield block, f"backbone.features.{VGG_INDICES[block.name]}", ""
    for level in range(len(model.anchors_by_level)):
        if level >= 2:
            yield model.get_layer(f"extra{level}_reduce"), f"backbone.extra.{level - 1}.0", ""
            yield model.get_layer(f"extra{level}"), f"backbone.extra.{level - 1}.2", ""
        for name, head in SSD_HEADS.items():
            yield model.get_layer(f"{name}{level}"), f"{head}.module_list.{level}", ""


def ssdlite_modules(model: Detector) -> Modules:
    yield from _mobilenet_modules(model.backbone)
    for level in range(len(model.anchors_by_level)):
        for index, part in enumerate(("_reduce", "_depthwise", "") if level >= 2 else ()):
            yield _normed(
                model.get_layer(f"extra{level}{part}"), f"backbone.extra.{level - 2}.{index}"
            )
        for name, head in SSD_HEADS.items():
            yield _normed(
                model.get_layer(f"{name}{level}_depthwise"), f"{head}.module_list.{level}.0"
            )
            yield model.get_layer(f"{name}{level}"), f"{head}.module_list.{level}.1", ""


def _mobilenet_modules(backbone: keras.Model) -> Modules:
    """torchvision splits the network in two, inside the block that gives the first feature map."""
    stem, *middle, last = _blocks(backbone)
    yield _normed(stem, "backbone.features.0.0")
    residuals = itertools.groupby(middle, lambda block: block.name.split("-")[1:3])
    for index, (_, blocks) in enumerate(residuals, start=1):
        position = 0
        for block in blocks:
            if index < TAPPED_BLOCK:
                module = f"0.{index}.block.{position}"
            elif index == TAPPED_BLOCK:
                module = f"1.0.{position}" if position else f"0.{index}"
            else:
                module = f"1.{index - TAPPED_BLOCK}.block.{position}"
            squeezes = block.name.endswith("conv_reduce")
            if block.norm:
                yield _normed(block, f"backbone.features.{module}")
            else:
                yield block, f"backbone.features.{module}.fc{1 if squeezes else 2}", ""
            position += not squeezes
    yield _normed(last, "backbone.features.1.3")


def faster_rcnn_modules(model: Detector) -> Modules:
    for block in _blocks(model.backbone):
        conv = "backbone.body." + block.name.replace("-", ".")
        yield block, conv, conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
    for index, stride in enumerate(model.decoder.strides):
        yield _normed(model.get_layer(f"lateral{stride}"), f"backbone.fpn.inner_blocks.{index}")
        yield _normed(model.get_layer(f"smooth{stride}"), f"backbone.fpn.layer_blocks.{index}")

    rpn, head = model.get_layer("rpn"), model.get_layer("head")
    yield rpn.get_layer("objectness"), "rpn.head.cls_logits", ""
    yield rpn.get_layer("deltas"), "rpn.head.bbox_pred", ""
    yield head.get_layer("logits"), "roi_heads.box_predictor.cls_score", ""
    yield head.get_layer("deltas"), "roi_heads.box_predictor.bbox_pred", ""
    for index, block in enumerate(_blocks(rpn, "conv")):
        yield _normed(block, f"rpn.head.conv.{index}")
    for index, block in enumerate(convolutions := _blocks(head, "conv")):
        yield _normed(block, f"roi_heads.box_head.{index}")
    for block in _blocks(head, "fc"):
        yield (
            block,
            f"roi_heads.box_head.{len(convolutions) + 1 if convolutions else block.name}",
            "",
        )


def _blocks(model: keras.Model, prefix: str = "") -> list[ConvBlock]:
    blocks = conv_blocks(model)
    return [block for block in blocks if block.name.startswith(prefix)]


def _normed(block: ConvBlock, sequence: str) -> tuple[ConvBlock, str, str]:
    return block, f"{sequence}.0", f"{sequence}.1"
