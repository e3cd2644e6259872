"""The three variants of SSD, and how each is put together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras

from tfdet.backbones.build import Backbones, build_backbone, image_input
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings, parse_size
from tfdet.models.anchors import AnchorGrid
from tfdet.models.ssd import network
from tfdet.models.ssd.default_boxes import default_boxes
from tfdet.models.ssd.model import SSD

NARROW, WIDE = (2,), (2, 3)


@dataclass(frozen=True)
class Form:
    name: str
    input_size: int
    maps: Callable[[Sequence[keras.KerasTensor]], list[keras.KerasTensor]]
    scales: Mapping[str, Sequence[float]]
    ratios: Sequence[Sequence[int]]
    steps: Sequence[int | None]
    min_side: int
    strides: tuple[int, int] = (8, 16)
    backbone: str = "vgg16"
    iou: float = 0.45


SSD300 = Form(
    "ssd300",
    300,
    partial(network.ssd_maps, extras=network.EXTRAS_300),
    scales={
        "coco": (0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05),
        "voc": (0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05),
    },
    ratios=(NARROW, WIDE, WIDE, WIDE, NARROW, NARROW),
    steps=(8, 16, 32, 64, None, None),
    min_side=257,
)
SSD512 = Form(
    "ssd512",
    512,
    partial(network.ssd_maps, extras=network.EXTRAS_512),
    scales={
        "coco": (0.04, 0.1, 0.26, 0.42, 0.58, 0.74, 0.9, 1.06),
        "voc": (0.07, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.05),
    },
    ratios=(NARROW, WIDE, WIDE, WIDE, WIDE, NARROW, NARROW),
    steps=(8, 16, 32, 64, 128, 256, None),
    min_side=257,
)
LITE = Form(
    "ssdlite",
    320,
    network.lite_maps,
    scales={"coco": (0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0)},
    ratios=(WIDE,) * 6,
    steps=(None,) * 6,
    min_side=32,
    strides=(16, 32),
    backbone="mobilenetv3",
    iou=0.55,
)


def assemble(
    form: Form,
    backbone: str | keras.Model,
    class_names: Sequence[str],
    variant: str = "coco",
    size: Size | None = None,
    spare_slots: int = 0,
) -> SSD:
    size = size or parse_size(form.input_size)
    settings = Settings(
        tuple(class_names), size, "stretch", stride=None, iou=form.iou, min_side=form.min_side
    )
    lite, slots = form is LITE, 1 + len(class_names) + spare_slots
    known: Backbones = network.LITE_BACKBONES if lite else network.SSD_BACKBONES

    images = image_input()
    maps = form.maps(build_backbone(backbone, form.strides, known)(images))
    levels = zip(
        maps, default_boxes(form.scales[variant], form.ratios, size), form.steps, strict=True
    )
    outputs: dict[str, list[Any]] = {"logits": [], "deltas": [], "anchors": []}
    for level, (x, sizes, step) in enumerate(levels):
        logits, deltas = network.predictions(x, len(sizes), slots, lite, level)
        outputs["logits"].append(logits)
        outputs["deltas"].append(deltas)
        outputs["anchors"].append(AnchorGrid(sizes, step, name=f"anchors{level}")([x, images]))
    return SSD(keras.Model(images, outputs), None, settings, name=form.name)
