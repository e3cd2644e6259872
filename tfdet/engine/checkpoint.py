"""Read and write checkpoints: one atomically replaced file with all that resuming needs."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tfdet.common.errors import WeightsError, check_format
from tfdet.common.files import written_whole

FORMAT_VERSION = 1

State = dict[str, Any]
"""JSON-compatible data that may also hold NumPy arrays, at any depth."""


def write_checkpoint(path: Path, state: State) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        arrays[name := str(len(arrays))] = array
        return {"array": name}

    text = json.dumps(state | {"format_version": FORMAT_VERSION}, default=set_aside)
    with written_whole(path) as draft:
        np.savez(draft, state=np.frombuffer(text.encode(), "uint8"), **arrays)


def read_checkpoint(path: Path) -> State:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            state = json.loads(
                arrays["state"].tobytes(),
                object_hook=lambda each: arrays[each["array"]] if "array" in each else each,
            )
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise WeightsError(f"{path} is damaged ({error}). The run cannot resume.") from None
    check_format(path, state["format_version"], FORMAT_VERSION)
    return dict(state)
