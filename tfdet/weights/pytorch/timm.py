"""Load timm's ImageNet weights from the Hugging Face Hub into a backbone."""

from contextlib import suppress
from pathlib import Path

import keras
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from tfdet.common.errors import WeightsError
from tfdet.layers.blocks import conv_blocks
from tfdet.weights.catalogue import IMAGENET
from tfdet.weights.download import NotThereError, Remote, fetch, mirror
from tfdet.weights.pytorch.state import State

VGG_INDICES = {
    **{"conv1_1": 0, "conv1_2": 2, "conv2_1": 5, "conv2_2": 7},
    **{"conv3_1": 10, "conv3_2": 12, "conv3_3": 14, "conv4_1": 17, "conv4_2": 19, "conv4_3": 21},
    **{"conv5_1": 24, "conv5_2": 26, "conv5_3": 28},
}
VGG_MODULES = {name: f"features.{index}" for name, index in VGG_INDICES.items()} | {
    "fc6": "pre_logits.fc1",
    "fc7": "pre_logits.fc2",
}


def load_imagenet(
    backbone: keras.Model, name: str | keras.Model, head: keras.Model | None = None
) -> None:
    """Load ImageNet weights into the backbone, and into `head` if it has VGG-16's fc6 and fc7."""
    if name not in IMAGENET:
        raise WeightsError(
            f"There are ImageNet weights for {', '.join(IMAGENET)}, but not for "
            f"{getattr(name, 'name', name)}. Give a weights file, or start from random weights "
            "with --weights none."
        )
    path = _find(IMAGENET[name])
    try:
        state = State(load_file(path), IMAGENET[name].repository)
    except SafetensorError as error:
        raise WeightsError(
            f"{path.resolve()} is damaged ({error}). Delete it, and download it again."
        ) from None
    blocks = conv_blocks(backbone)
    if name == "vgg16":
        if any(block.name == "fc6" for block in blocks):
            _subsample_dense_layers(state)
        elif head and head.get_layer("fc6").filters == len(state.left["pre_logits.fc1.bias"]):
            blocks += [head.get_layer("fc6"), head.get_layer("fc7")]
    for block in blocks:
        conv = VGG_MODULES.get(block.name, block.name.replace("-", "."))
        state.fill_block(block, conv, _norm_beside(conv, state))
    state.finish(whole=False)  # the classifier and any stages after the last map are unused


def _find(remote: Remote) -> Path:
    """Return the file from `TFDET_WEIGHTS` if that has it, and else from the Hub or its cache."""
    if mirror():
        with suppress(NotThereError):
            return fetch(remote)
    try:
        return Path(hf_hub_download(remote.repository, "model.safetensors"))
    except Exception as error:  # the Hub's client has no one base class for its failures
        raise WeightsError(
            f"Could not download {remote.url} ({' '.join(str(error).split())}). Try again, or save "
            f"it as {remote.name} in a folder and set TFDET_WEIGHTS to that folder. To train from "
            "random weights, pass --weights none."
        ) from error


def _norm_beside(conv: str, state: State) -> str:
    """Return the name of the batch normalisation that follows a convolution.

    Blocks are loaded in order, so it is the first unused one in the same module.
    """
    module = conv.rpartition(".")[0]
    keys = (key.removesuffix(".running_var") for key in state.left if key.endswith(".running_var"))
    return min((key for key in keys if key.rpartition(".")[0] == module), default="")


def _subsample_dense_layers(state: State) -> None:
    """Keep every fourth unit, and every third row and column of fc6's 7x7 kernel, as SSD does.

    The remaining weights are scaled up to compensate. Otherwise fc7's output would be about 20
    times too small.
    """
    tensors, fc6, fc7 = state.left, VGG_MODULES["fc6"], VGG_MODULES["fc7"]
    tensors[f"{fc6}.weight"] = tensors[f"{fc6}.weight"][::4, :, ::3, ::3] * (49 / 9)
    tensors[f"{fc7}.weight"] = tensors[f"{fc7}.weight"][::4, ::4] * 4
    for layer in (fc6, fc7):
        tensors[f"{layer}.bias"] = tensors[f"{layer}.bias"][::4]
