"""Translate each layer section of a cfg into Keras layers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
from keras import KerasTensor, layers

from tfdet.layers.blocks import ConvBlock, DenseBlock, Dropout, Upsample
from tfdet.layers.darknet import ChannelGroup, LocalBlock, Reorg
from tfdet.weights.darknet.cfg import Section
from tfdet.weights.darknet.file import IMPORTED

ACTIVATIONS = ("linear", "leaky", "relu", "relu6", "mish", "swish")
TRAINING_OPTIONS = ("stopbackward", "onlyforward", "learning_rate", "smooth", "dont_update")


class Shape(NamedTuple):
    """The shape of a feature map at the cfg's input size."""

    height: int
    width: int
    channels: int


class Step(NamedTuple):
    """One section: the indices of its inputs (-1 is the image), its layers and its output shape."""

    sources: list[int]
    layers: list[keras.Layer]
    shape: Shape

    def __call__(self, inputs: Sequence[KerasTensor]) -> KerasTensor:
        x = inputs if len(inputs) > 1 else inputs[0]
        for layer in self.layers:
            x = layer(x)
        return x


def plan(section: Section, index: int, shapes: dict[int, Shape]) -> Step:
    """Return the step for section `index`, given the output `shapes` of the earlier sections."""
    if section.kind not in SECTIONS:
        section.refuse("is not a section that tfdet knows")
    sources = _sources(section, index)
    if not set(sources) <= set(shapes):
        section.refuse("takes a layer that does not come before it, or is an output")
    inputs = [shapes[source] for source in sources]
    made = SECTIONS[section.kind](section, inputs, f"{IMPORTED}{index}")
    section.finish(TRAINING_OPTIONS)

    shape = [(1, *each) for each in inputs] if len(inputs) > 1 else (1, *inputs[0])
    for layer in made:
        shape = layer.compute_output_shape(shape)
    step = Step(sources, made, Shape(*shape[1:]))
    if min(step.shape) < 1:
        section.refuse("is larger than its input")
    return step


def _sources(section: Section, index: int) -> list[int]:
    def named_by(option: str) -> list[int]:
        sources = [at if at >= 0 else index + at for at in section.integers(option)]
        if min(sources) < 0:
            section.refuse("reaches before the first layer", option)
        return sources

    if section.kind == "route":
        return named_by("layers")
    return [index - 1, *(named_by("from") if section.kind == "shortcut" else [])]


def _convolutional(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    filters, size, groups = (section.integer(key, 1) for key in ("filters", "size", "groups"))
    if inputs[0].channels % groups or filters % groups:
        section.refuse(f"must divide {inputs[0].channels} inputs and {filters} filters", "groups")
    section.expect("dilation", 1)
    depthwise = 1 < groups == filters == inputs[0].channels
    padding = section.integer("padding", 0, least=0)
    block = ConvBlock(
        filters,
        size,
        section.integer("stride", 1),
        _activation(section),
        depthwise,
        normalize=section.flag("batch_normalize"),
        padding=size // 2 if section.flag("pad") else padding,
        groups=1 if depthwise else groups,
        name=name,
    )
    return [block]


def _local(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    section.expect("stride", 1)
    size, padding = section.integer("size", 1), section.integer("pad", 0, least=0)
    if padding and (size, padding) != (3, 1):
        section.refuse("is supported only as pad=1 with size=3", "pad")
    filters, activation = section.integer("filters", 1), _activation(section)
    return [LocalBlock(filters, size, activation=activation, padding=padding, name=name)]


def _connected(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    if inputs[0].height != inputs[0].width:
        section.refuse("is supported only on a square input")
    options = {"activation": _activation(section), "normalize": section.flag("batch_normalize")}
    return [DenseBlock(section.integer("output", 1), inputs[0].height, name=name, **options)]


def _activation(section: Section) -> str:
    return section.choice("activation", "logistic", ACTIVATIONS)


def _maxpool(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    stride = section.integer("stride", 1)
    size = section.integer("size", stride)
    section.expect("padding", size - 1)
    if stride > 1 and size != 2:  # here Darknet's padding differs from "same"
        section.refuse("is supported with stride=1, or with size=2")
    return [layers.MaxPooling2D(size, stride, "same", name=name)]


def _route(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    if len({shape[:2] for shape in inputs}) > 1:
        section.refuse("joins maps of different sizes", "layers")
    groups, index = section.integer("groups", 1), section.integer("group_id", 0, least=0)
    if index >= groups or (groups > 1 and (len(inputs) > 1 or inputs[0].channels % groups)):
        section.refuse("must divide the channels of one layer, and exceed group_id", "groups")
    if groups > 1:
        return [ChannelGroup(groups, index, name=name)]
    return [layers.Concatenate(name=name)] if len(inputs) > 1 else []


def _shortcut(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    section.choice("activation", "linear", ["linear"])
    if len(set(inputs)) > 1:
        section.refuse("adds maps of different shapes", "from")
    return [layers.Add(name=name)]


def _upsample(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    section.expect("scale", 1)
    stride = int(section.choice("stride", "2", ("2", "4", "8")))
    return [Upsample(name=f"{name}_{i}") for i in range(stride.bit_length() - 1)]


def _reorg(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    section.expect("stride", 2, default=1)
    if inputs[0].height % 2 or inputs[0].width % 2 or inputs[0].channels % 4:
        section.refuse("needs an input with even sides and a multiple of 4 channels")
    return [Reorg(name=name)]


def _dropout(section: Section, inputs: list[Shape], name: str) -> list[keras.Layer]:
    rate = section.numbers("probability", 0.5)[0]
    if not 0 <= rate < 1:
        section.refuse("must be at least 0 and less than 1", "probability")
    return [Dropout(rate, name=name)]


SECTIONS: dict[str, Callable[[Section, list[Shape], str], list[keras.Layer]]] = {
    "convolutional": _convolutional,
    "local": _local,
    "connected": _connected,
    "maxpool": _maxpool,
    "route": _route,
    "shortcut": _shortcut,
    "upsample": _upsample,
    "reorg": _reorg,
    "dropout": _dropout,
}
