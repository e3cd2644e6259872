"""Turn a backbone's name, or a user's own model, into feature maps by stride."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import keras
from keras import KerasTensor

from tfdet.backbones.darknet import darknet19, darknet53, darknet_tiny
from tfdet.backbones.mobilenet import mobilenet_v2, mobilenet_v3
from tfdet.backbones.resnet import resnet18, resnet50
from tfdet.backbones.vgg import vgg16
from tfdet.common.errors import TfdetError, check_choice
from tfdet.layers.blocks import FeatureMaps, walk

Backbones = Mapping[str, Callable[[KerasTensor], FeatureMaps]]

BACKBONES: Backbones = {
    "darknet19": darknet19,
    "darknet53": darknet53,
    "darknet-tiny": darknet_tiny,
    "resnet18": resnet18,
    "resnet50": resnet50,
    "mobilenetv2": mobilenet_v2,
    "mobilenetv3": mobilenet_v3,
    "vgg16": vgg16,
}
PROBE_SIZE = 256


def image_input(side: int | None = None) -> KerasTensor:
    return keras.Input((side, side, 3), name="images")


def build_backbone(
    backbone: str | keras.Model, strides: Sequence[int], known: Backbones = BACKBONES
) -> keras.Model:
    """Return a model named "backbone" from images of any size to its maps at `strides`."""
    images = image_input()
    if isinstance(backbone, keras.Model):
        maps = _own_maps(backbone, images)
    else:
        check_choice("backbone", backbone, known)
        maps = known[backbone](images)
    if not set(strides) <= set(maps):
        raise TfdetError(
            f"This model needs feature maps at strides {sorted(strides)}, "
            f"but the backbone gives {sorted(maps)}."
        )
    return keras.Model(images, [maps[stride] for stride in strides], name="backbone")


def _own_maps(model: keras.Model, images: KerasTensor) -> FeatureMaps:
    if levels := getattr(model, "pyramid_level_inputs", None):  # keras-cv outputs only the last
        model = keras.Model(model.input, [model.get_layer(name).output for name in levels.values()])
    if _has_code(model) or any(any(tensor.shape[1:3]) for tensor in getattr(model, "inputs", ())):
        # Rebuild the graph with the same layers, on an input of any size and without Lambdas.
        model = keras.models.clone_model(
            keras.Model(model.inputs[0], model.outputs),
            image_input(),
            clone_function=lambda layer: layer,
            call_function=_without_code,
            recursive=True,
        )
    probes = keras.tree.flatten(
        model.compute_output_spec(KerasTensor((1, PROBE_SIZE, PROBE_SIZE, 3)))
    )
    return {
        round(PROBE_SIZE / probe.shape[1]): output
        for probe, output in zip(probes, keras.tree.flatten(model(images)), strict=True)
        if len(probe.shape) == 4
    }


def _has_code(layer: keras.Layer) -> bool:
    return any(isinstance(each, keras.layers.Lambda) for each in walk(layer))


def _without_code(layer: keras.Layer, *inputs: Any, **options: Any) -> Any:
    """Call the layer, but inline a Lambda's operations: safe mode does not load saved code."""
    if isinstance(layer, keras.Sequential) and _has_code(layer):
        return reduce(lambda x, inner: _without_code(inner, x), layer.layers, inputs[0])
    if not isinstance(layer, keras.layers.Lambda):
        return layer(*inputs, **options)
    try:
        return layer.function(*inputs, **layer.arguments)
    except (TypeError, ValueError) as error:
        raise TfdetError(
            f"The backbone's Lambda layer {layer.name!r} cannot be saved. Write it with keras.ops."
        ) from error
