"""The export formats, by the names that Keras's `model.export` uses."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfdet.backends.network import Network
from tfdet.common.errors import check_choice
from tfdet.deploy.saved_model import write_saved_model
from tfdet.deploy.tflite import write_tflite

WRITERS: dict[str, Callable[..., Path]] = {
    "tf_saved_model": write_saved_model,
    "litert": write_tflite,
}


def write_export(model: Network, path: Path, format: str | None, **options: Any) -> Path:
    """Export the model. If `format` is None, it is inferred from the path's extension."""
    format = format or ("litert" if path.suffix.lower() == ".tflite" else "tf_saved_model")
    check_choice("format", format, WRITERS)
    return WRITERS[format](model, path, **options)
