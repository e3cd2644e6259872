"""`build_ssd300`, `build_ssd512` and `build_ssdlite`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

from tfdet.backbones.build import Backbones, build_backbone, image_input
from tfdet.class_names import choose_names
from tfdet.errors import check_choice
from tfdet.files import PathLike
from tfdet.imaging.read import Size
from tfdet.imaging.settings import Settings, parse_size
from tfdet.models.anchors import AnchorGrid, Anchors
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


def build_ssd(
    form: Form,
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
    """With no arguments, this is the published network with random weights.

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
    from tfdet.weights.initial import build_detector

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


def _builder(form: Form) -> Callable[..., SSD]:
    builder = partial(build_ssd, form)
    vars(builder).update(__name__=f"build_{form.name}", __doc__=build_ssd.__doc__)
    return builder


build_ssd300, build_ssd512, build_ssdlite = map(_builder, (SSD300, SSD512, LITE))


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
