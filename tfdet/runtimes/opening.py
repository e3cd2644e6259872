"""Open an export of any format."""

from pathlib import Path

from tfdet.runtimes.exported import ExportedDetector
from tfdet.runtimes.saved_model import SavedModelDetector
from tfdet.runtimes.tflite import TFLiteDetector


def open_export(path: Path) -> ExportedDetector:
    """Open a file as TFLite, and a folder as a SavedModel or as the newest version in it."""
    return SavedModelDetector(path) if path.is_dir() else TFLiteDetector(path)
