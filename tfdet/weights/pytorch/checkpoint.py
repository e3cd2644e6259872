"""Find the state dict in a PyTorch checkpoint, and return it as float32 arrays."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from tfdet.common.errors import WeightsError
from tfdet.weights.pytorch.torch_files import ForbiddenNameError, Tensor, TorchFile

SUFFIXES = (".pth", ".pt", ".ckpt", ".bin", ".tar", ".safetensors")
# The keys under which training scripts store the model's state dict.
NESTS = ("model", "state_dict", "model_state_dict")
# The prefixes that DistributedDataParallel, torch.compile and Lightning add to each key.
WRAPPERS = re.compile(r"^((module|_orig_mod|model)\.)+")


def read_checkpoint(path: Path) -> dict[str, np.ndarray]:
    """Return the state dict in a file. This needs no PyTorch, and runs no code from the file."""
    if not path.is_file():
        raise WeightsError(f"{path}: no such file.")
    if path.suffix.lower() not in SUFFIXES:
        raise WeightsError(
            f"{path} is not a PyTorch checkpoint. Its name must end in {', '.join(SUFFIXES)}."
        )
    try:
        if path.suffix.lower() == ".safetensors":
            return as_arrays(load_file(path))
        file = TorchFile(path.read_bytes())
        state = _state_dict(file.saved)
        return {key: file.array(x) for key, x in state.items() if isinstance(x, Tensor)}
    except ForbiddenNameError as error:
        raise WeightsError(
            f"{path} holds {str(error)[:80]!r}, which is not a tensor or a plain container, and "
            "loading that could run code. Save the model with torch.save(model.state_dict(), path)."
        ) from None
    except Exception as error:  # a damaged file can fail in any way, in zipfile, pickle or NumPy
        cause = textwrap.shorten(str(error), 160)
        raise WeightsError(
            f"{path} is damaged, or is not a PyTorch checkpoint ({cause})."
        ) from error


def as_arrays(checkpoint: Any) -> dict[str, np.ndarray]:
    """Return the tensors of a module, of a state dict, or of a dict that holds one."""
    return {
        key: np.asarray(x.detach().cpu().float() if hasattr(x, "detach") else x, "float32")
        for key, x in _state_dict(checkpoint).items()
        if hasattr(x, "shape")
    }


def _state_dict(checkpoint: Any) -> dict[str, Any]:
    if not isinstance(checkpoint, Mapping):
        return _state_dict(checkpoint.state_dict()) if hasattr(checkpoint, "state_dict") else {}
    if nest := next(filter(checkpoint.__contains__, NESTS), None):
        return _state_dict(checkpoint[nest])
    return {WRAPPERS.sub("", key): x for key, x in checkpoint.items() if isinstance(key, str)}
