"""The files in a folder that a user means."""

import os
from pathlib import Path

PREDICTIONS = {("runs", task) for task in ("detect", "segment", "obb", "pose", "train", "val")}
"""Where the YOLO trainers leave their predictions, in the formats of labels."""


def list_files(root: Path) -> list[Path]:
    """Return the files at every depth, without the hidden ones that editors and macOS leave."""
    files: list[Path] = []
    seen = {root.resolve()}
    for name, children, names in os.walk(root, followlinks=True):
        # A link to a folder above would never end.
        seen.add(real := (folder := Path(name)).resolve())
        children[:] = sorted(
            child
            for child in children
            if not child.startswith((".", "__MACOSX")) and (real / child).resolve() not in seen
        )
        files += (folder / name for name in sorted(names) if not name.startswith((".", "~$")))
    return files


def dataset_files(root: Path) -> list[Path]:
    top = slice(len(root.parts), len(root.parts) + 2)
    return [file for file in list_files(root) if file.parts[top] not in PREDICTIONS]
