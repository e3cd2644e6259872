"""Build a detector from a Darknet `.cfg` file and its `.weights` file."""

import re
from pathlib import Path
from typing import NamedTuple

import keras
from keras import KerasTensor

from tfdet.backbones.build import image_input
from tfdet.backbones.darknet import unit_range
from tfdet.common.errors import WeightsError
from tfdet.imaging.settings import MAX_SIDE, Settings
from tfdet.layers.blocks import ConvBlock
from tfdet.models.detector import Detector
from tfdet.models.yolo import v1
from tfdet.models.yolo.anchored import YoloV2, YoloV3
from tfdet.weights.darknet import file as darknet
from tfdet.weights.darknet.cfg import Section, read_cfg
from tfdet.weights.darknet.cfg_heads import HEADS, Head, read_head, tree_of
from tfdet.weights.darknet.cfg_layers import Shape, Step, plan

MAX_PARAMETERS = 10**9


class Plan(NamedTuple):
    image: Shape
    steps: dict[int, Step]
    """The layer sections in order, keyed by Darknet's layer index."""
    heads: dict[int, Head]
    """The output sections, each keyed by the index of the layer before it."""


def from_cfg(cfg: Path, weights: Path) -> Detector:
    """Return the network that a cfg describes, with those weights."""
    net, *sections = read_cfg(cfg)
    layout = _plan(net, sections)
    file = darknet.read_weights(weights)
    model = _detector(layout, sections, "darknet-" + re.sub(r"[^\w.-]", "_", cfg.stem, flags=re.A))
    darknet.load_weights(model, file)
    if "letter_box" in net.values:
        rule = "letterbox" if net.flag("letter_box") else "stretch"
        model.settings = model.settings.updated(resize=rule)
    return model


def _plan(net: Section, sections: list[Section]) -> Plan:
    """Check the whole cfg and make its layers, without any weights yet."""
    net.expect("channels", 3)
    image = Shape(net.integer("height"), net.integer("width"), 3)
    if max(image) > MAX_SIDE:
        net.refuse(f"must be at most {MAX_SIDE} pixels a side")
    layout, shapes, parameters = Plan(image, {}, {}), {-1: image}, 0
    for index, section in enumerate(sections):
        if section.kind not in HEADS:
            step = layout.steps[index] = plan(section, index, shapes)
            shapes[index] = step.shape
            parameters += _parameters(section, step, shapes[step.sources[0]])
            if parameters > MAX_PARAMETERS:
                section.refuse(f"takes the network past {MAX_PARAMETERS:,} parameters")
            continue
        if index - 1 not in layout.steps:
            section.refuse("must follow a layer")
        last = layout.steps[index - 1]
        stride = image.height // shapes.pop(index - 1).height
        head = layout.heads[index - 1] = read_head(section, last.layers, stride)
        last.layers[:] = [head.layer]
        if head.stride and (stride * last.shape.height, stride * last.shape.width) != image[:2]:
            section.refuse(f"has cells that do not divide the {image.height}x{image.width} input")
        first = next(iter(layout.heads))
        if (section.kind, head.classes) != (sections[first + 1].kind, layout.heads[first].classes):
            section.refuse("must have the same kind and as many classes as the first output")
        if section.kind != "yolo" and len(layout.heads) > 1:
            section.refuse("must be the only output")
        if section.kind == "detection" and image.height != image.width:
            section.refuse("is supported only on a square input")
    if not sections or sections[-1].kind not in HEADS:
        raise WeightsError(
            f"{net.path} is not a detector: it must end in [yolo], [region] or [detection]."
        )
    return layout


def _parameters(section: Section, step: Step, source: Shape) -> int:
    if not step.layers or not isinstance(block := step.layers[0], ConvBlock):
        return 0
    inputs = 1 if block.depthwise else source.channels // block.groups
    places = step.shape.height * step.shape.width if section.kind == "local" else 1
    return places * block.kernel_size**2 * inputs * block.filters


def _detector(layout: Plan, sections: list[Section], name: str) -> Detector:
    fixed = any(section.kind in ("connected", "local") for section in sections)
    if fixed and sections[-1].kind != "detection":
        sections[-1].refuse("is supported only in a network with no [connected] or [local]")
    images = image_input(layout.image.height if fixed else None)
    maps = _run(layout, _backbone_maps(layout, sections, images))
    order = sorted(layout.heads, key=lambda index: -layout.heads[index].stride)
    heads, outputs = [layout.heads[index] for index in order], [maps[index] for index in order]

    tree = tree_of(sections[-1], classes := heads[0].classes)
    names = tree.names if tree else darknet.names_for(classes)
    if sections[-1].kind == "detection":
        return v1.as_detector(keras.Model(images, outputs[0]), heads[0].layer.boxes, names, name)
    kind = YoloV2 if sections[-1].kind == "region" else YoloV3
    decoder = kind.decoder_type(
        [head.stride for head in heads],
        [head.anchors.tolist() for head in heads],
        [head.reach for head in heads],
    )
    coarsest = max(round(layout.image.height / step.shape.height) for step in layout.steps.values())
    parents = tree.parents if tree else None
    settings = Settings(tuple(names), layout.image[:2], stride=coarsest, parents=parents)
    return kind(keras.Model(images, outputs), decoder, settings, name=name)


def _backbone_maps(
    layout: Plan, sections: list[Section], images: KerasTensor
) -> dict[int, KerasTensor]:
    """Build the backbone, and return the feature maps that later layers read, by layer index.

    A cfg does not mark its backbone, so it is taken to end at the last shortcut or downsampling
    layer before the first output.
    """
    ends = [
        index
        for index, section in enumerate(sections[: min(layout.heads)])
        if section.kind == "shortcut"
        or (
            section.kind in ("convolutional", "maxpool") and section.values.get("stride", "1") > "1"
        )
    ]
    end = max(ends, default=-1)
    inner = image_input(images.shape[1])
    maps = _run(layout, {-1: unit_range(inner)}, end)
    later = (step for index, step in layout.steps.items() if index > end)
    taken = sorted({source for step in later for source in step.sources if source <= end})
    backbone = keras.Model(inner, [maps[index] for index in taken], name="backbone")
    return dict(zip(taken, keras.tree.flatten(backbone(images)), strict=True))


def _run(
    layout: Plan, maps: dict[int, KerasTensor], end: int | None = None
) -> dict[int, KerasTensor]:
    """Apply the layers that follow those in `maps`, up to index `end`, and add their outputs."""
    start = max(maps)
    for index, step in layout.steps.items():
        if start < index and (end is None or index <= end):
            maps[index] = step([maps[source] for source in step.sources])
    return maps
