"""Write the TFLite metadata that tells MediaPipe and the Task Library how to run a detector.

The numbers in this file are field indices and enum values from TFLite's `metadata_schema.fbs`.
"""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np

from tfdet.runtimes.contract import LABELS

BUFFER_NAME = "TFLITE_METADATA"
IDENTIFIER = b"M001"
FEATURE, IMAGE, BOUNDING_BOX = 1, 2, 3
RGB = BOUNDARIES = NORMALIZATION = 1
AXIS_LABELS, VALUE_LABELS = 2, 3

Table = dict[int, Any]
"""A FlatBuffers table by field index. A field is a byte, string, array, table or list of tables."""


def detector_metadata(name: str, outputs: Sequence[str]) -> bytes:
    """Return the metadata for a model with one uint8 image input and these outputs, in order."""
    unchanged = {0: NORMALIZATION, 1: {0: np.zeros(1, "float32"), 1: np.ones(1, "float32")}}
    image = _tensor("image", IMAGE, {0: RGB}) | {4: [unchanged]}
    left_top_right_bottom = np.array([1, 0, 3, 2], "uint32")
    tensors = {
        "location": _tensor("location", BOUNDING_BOX, {0: left_top_right_bottom, 1: BOUNDARIES}),
        "category": _tensor("category") | {6: [{0: LABELS, 2: VALUE_LABELS}]},
        "score": _tensor("score"),
        "count": _tensor("number of detections"),
    }
    if "category" not in outputs:
        tensors["score"][6] = [{0: LABELS, 2: AXIS_LABELS}]
    subgraph = {2: [image], 3: [tensors[output] for output in outputs]}
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, {0: name, 3: [subgraph], 7: "1.0.0"}), IDENTIFIER)
    return bytes(builder.Output())


def _tensor(name: str, kind: int = FEATURE, properties: Table | None = None) -> Table:
    return {0: name, 3: {0: kind, 1: properties or {}}}


def _write(builder: flatbuffers.Builder, value: Any) -> int:
    """Write a value, children first as FlatBuffers requires, and return its offset."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, table) for table in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    held = {slot: _write(builder, x) for slot, x in value.items() if not isinstance(x, int)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in held:
            builder.PrependUOffsetTRelativeSlot(slot, held[slot], 0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return builder.EndObject()
