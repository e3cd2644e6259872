"""`load`: open any of the three kinds of model file."""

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
    """Open a `.keras` file, a SavedModel or a `.tflite` file. Each has `detect` and `class_names`.

    Args:
        path: Also a training run's folder, a folder of SavedModel versions for the newest, or a
            name such as "yolov3" for that model with its published weights.
        precision: For a Keras model, "auto" (the default), "float32", "bfloat16" or "float16".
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
    """Return a model that was given either as one or as a path, set to `precision` if given."""
    if not isinstance(model, Detects):
        return load(model, precision)
    if precision is not None:
        if not hasattr(model, "precision"):
            raise TfdetError("The precision of an exported model was fixed when it was exported.")
        model.precision = precision
    return model
