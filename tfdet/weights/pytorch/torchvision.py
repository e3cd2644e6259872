"""Convert torchvision's SSD300, SSDLite and Faster R-CNN checkpoints to Keras detectors."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.backbones.freeze import freeze_for_fine_tuning
from tfdet.common.class_names import COCO_CLASSES, COCO_IDS, read_names
from tfdet.common.errors import WeightsError, check_choice
from tfdet.common.files import PathLike
from tfdet.imaging.resize import IMAGENET_MEAN
from tfdet.layers.blocks import IMAGENET_STD
from tfdet.models.detector import Detector
from tfdet.models.faster_rcnn import build as faster_rcnn
from tfdet.models.predictors import SlotOutput
from tfdet.models.ssd import build as ssd
from tfdet.weights.pytorch import torchvision_keys as keys
from tfdet.weights.pytorch.checkpoint import as_arrays, read_checkpoint
from tfdet.weights.pytorch.state import State

COCO_SLOTS = 1 + max(COCO_IDS)  # torchvision has an output slot for every id, even unused ones
UNUSED_NAME = "N/A"


@dataclass(frozen=True)
class Architecture:
    mark: str
    """A key that identifies it: no later entry of `ARCHITECTURES` has this key."""
    class_bias: str
    """The key of a classification bias, whose length gives the number of classes."""
    anchors: int
    """How many anchors share that bias."""
    modules: Callable[[Detector], keys.Modules]
    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD


FASTER_RCNN = partial(
    Architecture,
    class_bias="roi_heads.box_predictor.cls_score.bias",
    anchors=1,
    modules=keys.faster_rcnn_modules,
)
ARCHITECTURES = {
    "ssd300": Architecture(
        "backbone.extra.0.7.1.weight",
        "head.classification_head.module_list.0.bias",
        4,
        keys.ssd_modules,
        mean=[255 * share for share in (0.48235, 0.45882, 0.40784)],
        std=(1, 1, 1),
    ),
    "ssdlite": Architecture(
        "backbone.features.1.3.0.weight",
        "head.classification_head.module_list.0.1.bias",
        6,
        keys.ssdlite_modules,
        mean=(127.5,) * 3,
        std=(127.5,) * 3,
    ),
    "faster-rcnn-v2": FASTER_RCNN("roi_heads.box_head.5.weight"),
    "faster-rcnn": FASTER_RCNN("backbone.body.layer4.0.conv3.weight"),
}


def from_torchvision(
    weights: Any,
    model: str | None = None,
    names: Sequence[str] | PathLike | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> Detector:
    """Convert a torchvision detector to a Keras detector that gives the same detections.

    Reading a checkpoint does not need PyTorch, and runs no code from the file.

    Args:
        weights: The path of a checkpoint, a state dict, or a PyTorch module.
        model: The architecture: "ssd300", "ssdlite", "faster-rcnn" or "faster-rcnn-v2". By default,
            it is recognised from the keys of the state dict.
        names: The class names without the background, or the path of a file with one name on each
            line. By default, a model with 91 class outputs gets COCO's 80 names, and the classes of
            any other model are numbered.
        resize: How images are resized: "stretch", "letterbox" or "shortest-edge". The default is
            the method that torchvision uses for this model.
        precision: The type to compute in: "float32", "bfloat16", "float16", or "auto" to choose one
            for the hardware.

    Returns:
        The detector, ready to run or to fine-tune.

    Raises:
        WeightsError: The checkpoint cannot be read, has missing or unexpected keys, or has a
            different number of classes from `names`.

    Example:
        ```python
        model = tfdet.from_torchvision("ssdlite.pth", names=["RBC", "WBC", "Platelets"])
        print(model.class_names)
        ```
    """
    is_file = isinstance(weights, str | os.PathLike)
    source = os.fspath(weights) if is_file else "The checkpoint"
    arrays = read_checkpoint(Path(weights)) if is_file else as_arrays(weights)
    tensors = {keys.current_key(key): value for key, value in arrays.items()}
    model = model or _recognise(tensors, source)
    check_choice("torchvision model", model, ARCHITECTURES)
    architecture = ARCHITECTURES[model]
    if architecture.class_bias not in tensors:
        raise WeightsError(
            f"{source} is not a checkpoint of {model}: it has no key {architecture.class_bias}."
        )

    slots = len(tensors[architecture.class_bias]) // architecture.anchors
    classes = _classes_by_slot(names, slots, source)
    order = [0, *classes, *(slot for slot in range(1, slots) if slot not in classes)]
    detector = _assemble(model, tensors, list(classes.values()), slots - 1 - len(classes))

    state = State(tensors, source)
    for block, conv, norm in architecture.modules(detector):
        state.fill_block(block, conv, norm)
        if block.norm:
            block.norm.epsilon = _epsilon(model, weights, tensors, norm)
        if isinstance(block, SlotOutput):
            for variable in block.weights:
                by_slot = variable.numpy().reshape(-1, slots, block.per_slot)
                variable.assign(by_slot[:, order].reshape(variable.shape))
    if model == "ssd300":
        state.fill(detector.get_layer("l2_norm").scale, "backbone.scale_weight")
    state.finish()

    normalize = detector.backbone.get_layer("normalize")
    normalize.scale = [1 / std for std in architecture.std]
    normalize.offset = (-np.divide(architecture.mean, architecture.std)).tolist()
    freeze_for_fine_tuning(detector.backbone)
    detector.settings = detector.settings.updated(resize=resize, antialias=False)
    detector.precision = precision
    return detector


def _recognise(tensors: Mapping[str, np.ndarray], source: str) -> str:
    for name, architecture in ARCHITECTURES.items():
        if architecture.mark in tensors:
            return name
    raise WeightsError(
        f"{source} is none of torchvision's ssd300_vgg16, ssdlite320_mobilenet_v3_large, "
        "fasterrcnn_resnet50_fpn and fasterrcnn_resnet50_fpn_v2."
    )


def _classes_by_slot(
    names: Sequence[str] | PathLike | None, slots: int, source: str
) -> dict[int, str]:
    if isinstance(names, str | os.PathLike):
        names = read_names(Path(names))
    if names is None:
        names = COCO_CLASSES if slots == COCO_SLOTS else [str(i) for i in range(slots - 1)]
    if slots == COCO_SLOTS and len(names) == len(COCO_CLASSES):
        return dict(zip(COCO_IDS, names, strict=True))
    if len(names) == slots and "background" in names[0].lower():
        names = names[1:]
    if len(names) != slots - 1:
        raise WeightsError(
            f"{source} has {slots - 1} classes after the background, but {len(names)} are named. "
            "Give one name for each class."
        )
    return {slot: name for slot, name in enumerate(names, start=1) if name != UNUSED_NAME}


def _assemble(
    model: str, tensors: Mapping[str, np.ndarray], class_names: list[str], spare_slots: int
) -> Detector:
    if model == "ssd300":
        return ssd.assemble(ssd.SSD300, "vgg16", class_names, spare_slots=spare_slots)
    if model == "ssdlite":
        full_tail = len(tensors.get(ARCHITECTURES[model].mark, ())) == 960
        backbone = "mobilenetv3" if full_tail else "mobilenetv3-reduced"
        return ssd.assemble(ssd.LITE, backbone, class_names, spare_slots=spare_slots)
    variant = "v2" if model == "faster-rcnn-v2" else "fpn"
    return faster_rcnn.assemble(variant, "resnet50", class_names, spare_slots)


def _epsilon(model: str, weights: Any, tensors: Mapping[str, np.ndarray], norm: str) -> float:
    """Return the epsilon of a batch normalisation layer.

    A PyTorch module stores it. A state dict does not, so it gets the published model's value.
    """
    for name, module in getattr(weights, "named_modules", tuple)():
        if name.endswith(norm):
            return float(module.eps)
    frozen = f"{norm}.num_batches_tracked" not in tensors
    if model == "faster-rcnn" and frozen and np.all(tensors.get(f"{norm}.running_var", 0)):
        return 0.0
    return 1e-3 if model == "ssdlite" else 1e-5
