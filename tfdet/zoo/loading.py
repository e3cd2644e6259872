"""Load a model from a Keras file, a SavedModel or a TFLite file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdet.common.errors import TfdetError, WeightsError
from tfdet.common.files import PathLike
from tfdet.detection.detects import Detects
from tfdet.runtimes.contract import versions_in
from tfdet.weights import catalogue

if TYPE_CHECKING:
    from tfdet.models.detector import Detector
    from tfdet.runtimes.exported import ExportedDetector


def load(path: PathLike, precision: str | None = None) -> Detector | ExportedDetector:
    """Load a detector from a `.keras` file, a SavedModel or a `.tflite` file.

    Args:
        path: The path of the model. It may also be the folder of a training run, a folder of
            numbered SavedModel versions (the newest is loaded), or a name such as "yolov3", which
            downloads that model's published weights.
        precision: The type that a Keras model computes in: "float32", "bfloat16", "float16", or
            "auto" (the default) to choose one for the hardware. Leave it as None for an exported
            model.

    Returns:
        A `Detector` for a Keras model, or an `ExportedDetector` for a SavedModel or a TFLite file.
        Both have `detect` and `class_names`.

    Raises:
        WeightsError: The model is missing, damaged or not written by tfdet, or the download failed.
        TfdetError: `precision` is invalid, or was given for an exported model.

    Example:
        ```python
        model = tfdet.load("runs/cells/model.keras")
        print(model.class_names)
        ```
    """
    path = Path(path)
    if (path / "model.keras").is_file():
        path = path / "model.keras"
    is_model = path.is_file() or (path / "saved_model.pb").exists() or versions_in(path)
    if not is_model and (dataset := catalogue.best_published(str(path))):
        from tfdet.zoo.published import converted

        path = converted(str(path), dataset)
    if not path.exists():
        names = ", ".join(dict.fromkeys(name for name, _ in catalogue.CATALOGUE))
        raise WeightsError(f"{path}: no such model file or folder. Published models: {names}.")
    # Each kind imports only what it needs: a TFLite file runs without TensorFlow.
    if path.is_dir() or path.suffix.lower() == ".tflite":
        from tfdet.runtimes.opening import open_export

        return as_model(open_export(path), precision)
    if path.suffix != ".keras":
        raise WeightsError(f"{path} is not a .keras file, a .tflite file or a SavedModel folder.")
    from tfdet.models.storage import load_keras

    return as_model(load_keras(path), precision)


def as_model(model: Detects | PathLike, precision: str | None = None) -> Any:
    """Return the model, loading it first if it is a path, and set its precision if given."""
    if not isinstance(model, Detects):
        return load(model, precision)
    if precision is not None:
        if not hasattr(model, "precision"):
            raise TfdetError(
                "The precision of an exported model was fixed when it was exported. "
                "Leave out --precision."
            )
        model.precision = precision
    return model
