"""Read and write `.keras` files."""

import json
import zipfile
from pathlib import Path

import keras

from tfdet.common.errors import WeightsError, check_format
from tfdet.common.files import written_whole
from tfdet.models.detector import FORMAT_VERSION, Detector


def load_keras(path: Path) -> Detector:
    """Load without the optimizer, and without running any code from the file."""
    try:
        with zipfile.ZipFile(path) as archive:  # version first: a new family would not load
            config = json.loads(archive.read("config.json"))["config"]
        check_format(path, config.get("format_version", 1), FORMAT_VERSION)
        model = keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
    except WeightsError:
        raise
    except Exception as error:  # a damaged archive fails in zipfile, json, h5py or Keras
        reason = str(error).strip().splitlines()[-1][:300]
        raise WeightsError(f"{path} cannot be loaded as a model: {reason}") from error
    if not isinstance(model, Detector):
        raise WeightsError(f"{path} is a Keras model, but not a tfdet detector.")
    return model


def save_keras(model: Detector, path: Path) -> None:
    """Save without the optimizer. If saving fails, an existing file is left intact."""
    with written_whole(path) as draft:
        (model.twin() if model.compiled else model).save(draft)
