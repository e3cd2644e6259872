"""Read and write Darknet `.weights` files: a header, then each layer's floats in cfg order."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from tfdet.common.class_names import COCO_CLASSES, VOC_CLASSES, default_names
from tfdet.common.console import note
from tfdet.common.errors import WeightsError
from tfdet.common.files import PathLike, written_whole
from tfdet.layers.blocks import ConvBlock, DenseBlock, conv_blocks, walk
from tfdet.layers.darknet import LocalBlock
from tfdet.models.classifier import IMAGENET_CLASSES
from tfdet.models.detector import Detector
from tfdet.models.predictors import Predictor

HEADER = np.array([0, 2, 0, 0, 0], "<i4")
IMPORTED = "section"
"""A layer that is built from a cfg is named with this prefix and its index."""
FORK_REVISION = 5
"""AlexeyAB's fork, which stretches images, writes version 0.2.5."""


class WeightsFile(NamedTuple):
    path: Path
    revision: int
    floats: np.ndarray


def read_weights(path: Path) -> WeightsFile:
    if not path.is_file():
        raise WeightsError(f"{path}: no such file.")
    with path.open("rb") as file:
        version = np.fromfile(file, "<i4", 3)
        if len(version) < 3 or not all(0 <= number < 1000 for number in version):
            raise WeightsError(f"{path} is neither a Darknet weights file nor a .keras model.")
        # The count of images seen grew to 8 bytes in version 0.2.
        header = 20 if version[0] * 10 + version[1] >= 2 else 16
        if (length := path.stat().st_size) < header or length % 4:
            raise WeightsError(f"{path} has the wrong length: it ends in the middle of a number.")
        file.seek(header)
        return WeightsFile(path, int(version[2]), np.fromfile(file, "<f4"))


def save_darknet(model: keras.Model, path: PathLike) -> Path:
    """Save a model's weights as a Darknet `.weights` file. No cfg file is written.

    Args:
        model: A YOLO detector, a Darknet classifier, or the backbone of either.
        path: The file to write. An existing file is replaced.

    Returns:
        The path of the file.

    Raises:
        WeightsError: The model has weights that Darknet's format cannot store.

    Example:
        ```python
        model = tfdet.build_yolov3(num_classes=2, variant="tiny")
        tfdet.save_darknet(model, "tiny.weights")
        ```
    """
    blocks = blocks_in_order(model)
    if _length(blocks) != model.count_params():
        raise WeightsError(f"{model.name} has layers that a Darknet file cannot hold.")
    with written_whole(Path(path)) as draft, draft.open("wb") as file:
        HEADER.tofile(file)
        for weight, axes in itertools.chain(*map(_in_file_order, blocks)):
            np.ascontiguousarray(weight.numpy().transpose(axes), "<f4").tofile(file)
    return Path(path)


def blocks_in_order(model: keras.Model) -> list[ConvBlock]:
    """Return the model's blocks in the order of a Darknet file.

    YOLOv2's trunk comes first, then the blocks that the first output needs, then the further blocks
    that the second output needs, and so on.
    """
    trunks = [layer.output for layer in model.layers if layer.name == "trunk"]
    blocks: dict[ConvBlock, None] = {}
    for end in [*trunks, *model.outputs]:
        blocks |= dict.fromkeys(conv_blocks(keras.Model(model.input, end)))
    if all(block.name.startswith(IMPORTED) for block in blocks):
        return sorted(blocks, key=lambda block: int(block.name.removeprefix(IMPORTED)))
    return list(blocks)


def names_for(classes: int) -> list[str]:
    """Return default class names: COCO's for 80 classes, VOC's for 20, and otherwise numbers."""
    return default_names(classes, VOC_CLASSES if classes == len(VOC_CLASSES) else COCO_CLASSES)


def classes_in(file: WeightsFile, model: Detector) -> int | None:
    """Return the number of classes with which `model` would match the file's length, or None."""
    outputs = [block for block in walk(model) if isinstance(block, Predictor)]
    per_class = sum(
        _length([layer.for_classes([0, 0])]) - _length([layer.for_classes([0])])
        for layer in outputs
    )
    more, rest = divmod(len(file.floats) - model.count_params(), per_class)
    classes = len(model.class_names) + more
    return classes if rest == 0 and classes > 0 else None


def load_weights(model: keras.Model, file: WeightsFile) -> None:
    """Load all layers or the first ones. A fully loaded detector also gets Darknet's resizing."""
    blocks = blocks_in_order(model)
    held = blocks[: _count_held(model, file, blocks)]
    if not np.isfinite(file.floats).all():
        raise WeightsError(f"{file.path} holds numbers that are not finite (NaN or infinity).")
    start = 0
    for weight, axes in itertools.chain(*map(_in_file_order, held)):
        values = file.floats[start : (start := start + math.prod(weight.shape))]
        weight.assign(values.reshape(np.take(weight.shape, axes)).transpose(np.argsort(axes)))
    if len(held) < len(blocks):
        note(
            f"{file.path} holds the first {len(held)} convolutions. The other layers start with "
            "random weights."
        )
    elif isinstance(model, Detector):
        rule = "stretch" if file.revision == FORK_REVISION else None
        model.settings = model.settings.updated(resize=rule, antialias=False)


def _count_held(model: keras.Model, file: WeightsFile, blocks: Sequence[ConvBlock]) -> int:
    """Return how many of the blocks the file holds.

    Only the usual places to cut a network are accepted, because a truncated download can also end
    exactly at the end of a layer.
    """
    ends = [0, *itertools.accumulate(block.count_params() for block in blocks)]
    backbone = len(conv_blocks(model.get_layer("backbone")))
    trunk = next((i for i, block in enumerate(blocks) if isinstance(block, Predictor)), backbone)
    cuts = {}
    if backbone:  # a whole ImageNet classifier, such as darknet53.weights
        cuts[ends[backbone] + (blocks[backbone - 1].filters + 1) * IMAGENET_CLASSES] = backbone
    partial = range(trunk + 1) if ".conv." in file.path.name else (backbone, trunk)
    cuts |= {ends[count]: count for count in (*partial, len(blocks))}
    if not (count := cuts.get(len(file.floats))):
        raise WeightsError(
            f"{file.path} has the wrong length for {model.name}: it holds {len(file.floats):,} "
            f"numbers, but the whole network has {ends[-1]:,} and its backbone has "
            f"{ends[backbone]:,}. It is cut short, or is for another network or other classes."
        )
    return count


def _in_file_order(block: ConvBlock) -> Iterator[tuple[keras.Variable, tuple[int, ...]]]:
    """Yield each weight, and the order that its axes have in the file."""
    if isinstance(block, LocalBlock):
        yield from ((block.bias, (2, 0, 1)), (block.kernel, (0, 4, 3, 1, 2)))
        return
    kernel, norm = [(block.kernel, (3, 2, 0, 1))], block.norm
    statistics = [norm.gamma, norm.moving_mean, norm.moving_variance] if norm else []
    vectors = [(weight, (0,)) for weight in statistics]
    yield norm.beta if norm else block.bias, (0,)
    yield from [*kernel, *vectors] if isinstance(block, DenseBlock) else [*vectors, *kernel]


def _length(blocks: Sequence[ConvBlock]) -> int:
    return sum(block.count_params() for block in blocks)
