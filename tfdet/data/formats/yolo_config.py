"""Read a YOLO dataset's config: Ultralytics' `data.yaml` or Darknet's `obj.data`."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tfdet.common.class_names import read_names
from tfdet.common.files import entries, read_text
from tfdet.data.formats.finding import as_written
from tfdet.data.formats.records import UnreadableError
from tfdet.data.formats.split_names import SPLIT_NAME, canonical_split, split_named_in

MAX_BYTES = 2**22
STAND_INS = "tfdet_stand_ins"
"""The `data.yaml` key for the placeholder splits that `convert` added to satisfy Ultralytics."""


@dataclass
class Config:
    file: Path
    names: dict[int, str]
    splits: dict[str, list[str]] = field(default_factory=dict)
    """The paths of each split's image folders and list files, as written."""
    base: str = ""
    has_keypoints: bool = False

    def locate(self, written: str) -> Path | None:
        """Find a path that was written on another machine, or from another working folder."""
        home, path = self.file.parent, as_written(written)
        base = home / as_written(self.base)
        # Roboflow writes ../train/images for a folder beside the file.
        inner = [part for part in path.parts if part not in ("..", "/")]
        tails = (inner[start:] for start in range(len(inner)))
        kept = (
            tail for tail in tails if split_named_in(*tail[::-1]) == split_named_in(*inner[::-1])
        )
        inside = [base.joinpath(*inner), *(home.joinpath(*tail) for tail in kept)]
        outside = [] if self._is_roboflows() else [base / path, home.parent / path]
        return next(filter(os.path.exists, [inside[0], *outside[:1], *inside, *outside]), None)

    def _is_roboflows(self) -> bool:
        train = self.splits.get("train", [""])[0]
        return train.startswith("../") and os.path.exists(self.file.parent / train[3:])


def read_config(file: Path) -> Config | None:
    """Return the config in `file`, or None if it is not a YOLO dataset config."""
    suffix = file.suffix.lower()
    if suffix not in (".yaml", ".yml", ".data") or file.stat().st_size > MAX_BYTES:
        return None
    if b"names" not in file.read_bytes().replace(b"\0", b""):
        return None
    options = _darknet_options(file) if suffix == ".data" else _yaml(file)
    if not isinstance(options, dict) or "names" not in options:
        return None
    stand_ins = options.get(STAND_INS)
    # Ignore the placeholder splits, unless the user has edited any of them.
    if isinstance(stand_ins, dict) and stand_ins.items() <= options.items():
        options = {key: value for key, value in options.items() if key not in stand_ins}
    config = Config(file, {}, base=_text(options.get("path", ""), "path"))
    config.has_keypoints = "kpt_shape" in options
    for key, value in options.items():
        is_list = (
            suffix != ".data"
            and key != "names"
            and isinstance(value, str)
            and value.endswith(".txt")
        )
        if not is_list and not SPLIT_NAME.fullmatch(key.lower()):
            continue
        paths = [_text(each, key) for each in (value if isinstance(value, list) else [value])]
        if paths := [path for path in paths if path not in ("", "null", "~")]:
            config.splits[canonical_split(key)] = paths

    names = options["names"]
    if isinstance(names, str):
        if (path := config.locate(names)) is None:
            raise UnreadableError(f"found no {names}, which should list the classes")
        names = read_names(path)
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    for label, name in pairs:
        if not str(label).isdecimal() or not _text(name, "names"):
            raise UnreadableError("names must be a list, or pairs of a number and a name")
        config.names[int(label)] = name.strip()
    count = _text(options.get("nc", options.get("classes", "")), "nc")
    if count.isdecimal() and int(count) != len(config.names):
        raise UnreadableError(f"it declares {count} classes, but has {len(config.names)} names")
    return config


def _yaml(file: Path) -> Any:
    try:
        # This loader makes only strings, lists and dicts, so a class "no" or "007" stays so.
        return yaml.load(read_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", -1) + 1
        raise UnreadableError(
            f"not valid YAML ({getattr(error, 'problem', error)})", line
        ) from None


def _darknet_options(file: Path) -> dict[str, str]:
    pairs = (line.partition("=") for _, line in entries(file))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str):
        raise UnreadableError(f"{key} must be text")
    return value.strip()
