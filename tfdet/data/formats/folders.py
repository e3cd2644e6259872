"""List the files in a dataset's folder, leaving out hidden files and saved predictions."""

import os
from pathlib import Path

PREDICTIONS = {("runs", task) for task in ("detect", "segment", "obb", "pose", "train", "val")}
"""The folders where YOLO trainers save predictions, which look just like label files."""


def list_files(root: Path) -> list[Path]:
    """Return the files at every depth, without the hidden ones that editors and macOS leave."""
    files: list[Path] = []
    seen = {root.resolve()}
    for name, children, names in os.walk(root, followlinks=True):
        # Skip folders already seen, as a link to a parent folder would loop for ever.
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
