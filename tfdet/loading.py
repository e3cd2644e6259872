"""`load`: open any of the three kinds of model file."""

from pathlib import Path
from typing import Any

from tfdet.errors import TfdetError, WeightsError
from tfdet.files import PathLike
from tfdet.imaging.detect import Detects
from tfdet.weights import catalogue


def load(path: PathLike, precision: str | None = None) -> Any:
    """Open a `.keras` file, a SavedModel or a `.tflite` file. Each has `detect` and `class_names`.

    Args:
        path: Also a training run's folder, a folder of SavedModel versions for the newest, or a
            name such as "yolov3" for that model with its published weights.
        precision: For a Keras model, "auto" (the default), "float32", "bfloat16" or "float16".
    """
    from tfdet.deploy.contract import versions_in

    path = Path(path)
    if (path / "model.keras").is_file():
        path = path / "model.keras"
    is_model = path.is_file() or (path / "saved_model.pb").exists() or versions_in(path)
    if not is_model and (dataset := catalogue.best_published(str(path))):
        path = catalogue.converted(str(path), dataset)
    if not path.exists():
        names = ", ".join(dict.fromkeys(name for name, _ in catalogue.CATALOGUE))
        raise WeightsError(f"{path}: no such model file or folder. Published models: {names}.")
    # Each kind imports only what it needs: a TFLite file runs without TensorFlow.
    if path.is_dir() or path.suffix.lower() == ".tflite":
        from tfdet.deploy.runtimes import SavedModelDetector, TFLiteDetector

        return as_model(
            SavedModelDetector(path) if path.is_dir() else TFLiteDetector(path), precision
        )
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
