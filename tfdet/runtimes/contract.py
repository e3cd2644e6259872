"""The description and the other attachments that tfdet stores in an exported model."""

import json
from dataclasses import asdict
from pathlib import Path

from tfdet.common.errors import check_format
from tfdet.imaging.settings import Settings

FORMAT_VERSION = 2
DESCRIPTION = "tfdet.json"
SAVED_MODEL_DESCRIPTION = Path("assets.extra", DESCRIPTION)
LABELS = "labels.txt"
NMS_GRAPH = "nms.tflite"
"""A separate graph for NMS, which is attached to a TFLite file exported without it."""
WANTED = "wanted"
"""The name of the class mask in an export. It has a 1 for each class that goes into NMS."""


def describe(settings: Settings, score: float) -> str:
    return json.dumps(
        {"format_version": FORMAT_VERSION, "score": score, "settings": asdict(settings)}
    )


def read_description(text: bytes, path: Path) -> tuple[Settings, float]:
    description = json.loads(text)
    check_format(path, description["format_version"], FORMAT_VERSION)
    return Settings(**description["settings"]), description["score"]


def versions_in(folder: Path) -> list[Path]:
    """Return the numbered folders that TF Serving watches, oldest first."""
    numbered = (child for child in folder.glob("*") if child.name.isdecimal())
    return sorted(numbered, key=lambda child: int(child.name))
