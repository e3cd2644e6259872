"""Copy the tensors of a PyTorch state dict into Keras layers, using each exactly once."""

from collections.abc import Iterable, Mapping

import keras
import numpy as np

from tfdet.common.errors import WeightsError
from tfdet.layers.blocks import ConvBlock

NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
KEYS_SHOWN = 8


class State:
    """A state dict that is being loaded. It tracks the unused tensors and the missing keys."""

    def __init__(self, tensors: Mapping[str, np.ndarray], source: str) -> None:
        self.left = {key: value for key, value in tensors.items() if "num_batches" not in key}
        self.missing: list[str] = []
        self.source = source

    def fill_block(self, block: ConvBlock, conv: str, norm: str) -> None:
        """Fill a block from the modules named `conv` and, if it is normalised, `norm`."""
        key, (height, width, inputs, outputs) = f"{conv}.weight", block.kernel.shape
        if key in self.left:
            kernel = self.left[key]
            if kernel.shape == (outputs, inputs * height * width):  # a dense layer flattens CHW
                kernel = kernel.reshape(outputs, inputs, height, width)
            self.left[key] = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel
        self.fill(block.kernel, key)
        if norm_layer := block.norm:
            parts = (
                norm_layer.gamma,
                norm_layer.beta,
                norm_layer.moving_mean,
                norm_layer.moving_variance,
            )
            for variable, part in zip(parts, NORM_PARTS, strict=True):
                self.fill(variable, f"{norm}.{part}")
        else:
            self.fill(block.bias, f"{conv}.bias")

    def fill(self, variable: keras.Variable, key: str) -> None:
        if (value := self.left.pop(key, None)) is None:
            self.missing.append(key)
        elif value.shape != variable.shape:
            raise WeightsError(
                f"{self.source}: {key} has shape {value.shape}, but its layer needs "
                f"{variable.shape}."
            )
        else:
            variable.assign(value)

    def finish(self, whole: bool = True) -> None:
        """Raise if a key was missing or, when `whole` is true, if a tensor was not used."""
        left = list(self.left) if whole else []
        problems = [
            f"{what}: {_listed(keys)}"
            for what, keys in (("missing", self.missing), ("left over", left))
            if keys
        ]
        if problems:
            raise WeightsError(
                f"{self.source} does not fit the network. Keys {'; '.join(problems)}."
            )


def _listed(keys: Iterable[str]) -> str:
    keys = list(keys)
    more = f" and {len(keys) - KEYS_SHOWN} more" if len(keys) > KEYS_SHOWN else ""
    return ", ".join(keys[:KEYS_SHOWN]) + more
