"""Read the TensorFlow Object Detection API's TFRecords. Images stay in the shards until used."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfdet.common.errors import ImageError
from tfdet.data.formats.finding import ImageFinder
from tfdet.data.formats.records import (
    MAX_NORMALIZED,
    Annotation,
    Finding,
    Index,
    Record,
    UnreadableError,
)
from tfdet.data.formats.split_names import split_named_in
from tfdet.imaging.read import read_header

SHARD = re.compile(r"\.(tf)?rec(ords?)?\b|-\d+-of-\d+", re.IGNORECASE)
NUMBERED = re.compile(r"(.*)-\d+-of-(\d+)")
ITEM = re.compile(r"item\s*:?\s*\{((?:[^{}'\"]|'[^']*'|\"(?:\\.|[^\"\\])*\"|\{[^{}]*\})*)\}")
FIELD = re.compile(r"\b(id|name|display_name)\s*:\s*(\d+|'[^']*'|\"(?:\\.|[^\"\\])*\")")
FRAMING_BYTES, HEADER_BYTES = 16, 12
BLOCK_BYTES = 2**23
CACHED_BLOCKS = 40


@dataclass(frozen=True)
class Block:
    """A byte range of consecutive records in a shard, which is read and cached as a unit."""

    shard: str
    start: int
    end: int


@dataclass(frozen=True)
class ShardImage:
    """A reference to an image inside a shard. Calling it returns the encoded image."""

    block: Block
    start: int
    length: int
    name: str

    def __call__(self) -> bytes:
        start = self.start - self.block.start
        return _read(self.block)[start : start + self.length]

    def __str__(self) -> str:
        return f"{self.name} in {self.block.shard}"


@functools.lru_cache(CACHED_BLOCKS)
def _read(block: Block) -> bytes:
    import tensorflow as tf

    with tf.io.gfile.GFile(block.shard, "rb") as file:
        file.seek(block.start)
        return bytes(file.read(block.end - block.start))


def is_for_gfile(path: str) -> bool:
    """Return whether the path is a URL or a glob pattern, which `tf.io.gfile` must read."""
    return "://" in path or (bool(re.search(r"[*?]", path)) and not os.path.exists(path))


def read_pattern(pattern: str) -> Index:
    """Read a file, a folder or a pattern on any file system that TensorFlow has."""
    import tensorflow as tf

    index, gfile = Index(), tf.io.gfile
    try:
        is_folder = gfile.isdir(pattern)
        home = pattern.rstrip("/") if is_folder else os.path.dirname(pattern) or "."
        below = [f"{home}/*", f"{home}/*/*"] if is_folder else pattern
        shards = [name for name in gfile.glob(below) if SHARD.search(os.path.basename(name))]
        maps = gfile.glob([f"{home}/*.pbtxt", f"{home}/*/*.pbtxt"])
    except tf.errors.OpError as error:
        index.problems.append(Finding(pattern, error.message))
        return index
    index = _read_shards(sorted(shards), sorted(maps), home, ImageFinder([]))
    index.problems += _missing(shards) if is_folder else []
    return index


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    if not (shards := [str(file) for file in files if SHARD.search(file.name)]):
        return Index()
    maps = [file for file in files if file.suffix == ".pbtxt"] or sorted(root.glob("*.pbtxt"))
    index = _read_shards(shards, list(map(str, maps)), str(root), finder)
    index.problems += _missing(shards)
    return index


def _missing(shards: Sequence[str]) -> Iterator[Finding]:
    import tensorflow as tf

    folders = {os.path.dirname(shard) for shard in shards}
    beside = (
        os.path.join(home, name) for home in folders for name in tf.io.gfile.listdir(home or ".")
    )
    counts = Counter(match.groups() for match in map(NUMBERED.match, beside) if match)
    for stem, count in {match.groups() for match in map(NUMBERED.match, shards) if match}:
        if (there := counts[stem, count]) < int(count):
            problem = f"only {there} of {int(count)} shards are there; to use those, give {stem}*"
            yield Finding(stem, problem)


def _read_shards(
    shards: Sequence[str], maps: Sequence[str], root: str, finder: ImageFinder
) -> Index:
    _read.cache_clear()  # the files may have changed since
    index = Index()
    tables: dict[str, dict[int | str, str]] = {}
    for path in maps:
        with index.about(path):
            tables.setdefault(os.path.dirname(path), _label_map(path))
    for shard in shards:
        names = tables.get(os.path.dirname(shard)) or next(iter(tables.values()), {})
        splits = split_named_in(*shard.removeprefix(root).replace("\\", "/").split("/")[::-1])
        with index.about(shard):
            _add_records(shard, names, splits, finder, index)
    by_id = (
        {key: name for key, name in table.items() if isinstance(key, int)}
        for table in tables.values()
    )
    return index.add_classes([table[key] for table in by_id for key in sorted(table)])


def _label_map(path: str) -> dict[int | str, str]:
    """Read a label map, and return each class's display name keyed by both its id and its name."""
    import tensorflow as tf
    from google.protobuf.text_encoding import CUnescape

    with tf.io.gfile.GFile(path, "rb") as file:
        text = re.sub(r"(?m)^\s*#.*", "", file.read().decode("utf-8-sig"))
    names: dict[int | str, str] = {}
    for item in ITEM.findall(text):
        fields = dict(FIELD.findall(re.sub(r"\w+\s*\{[^{}]*\}", "", item)))  # without keypoints
        quoted = [fields[key] for key in ("name", "display_name") if key in fields]
        if not quoted or not fields.get("id", "").isdecimal():
            raise UnreadableError("an item has no id, or no name")
        given = [CUnescape(name[1:-1]).decode().strip() for name in quoted]
        if int(fields["id"]) or given[-1] != "background":
            names[int(fields["id"])] = names[given[0]] = given[-1]
    return names


def _add_records(
    shard: str, names: dict[int | str, str], splits: set[str], finder: ImageFinder, index: Index
) -> None:
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    count = 0
    for block, run in _blocks(shard):
        for start, serialised in run:
            count += 1
            try:
                features = tf.train.Example.FromString(serialised).features.feature
                record = _record(features, shard, count, names)
                if encoded := b"".join(features["image/encoded"].bytes_list.value[:1]):
                    place = start + HEADER_BYTES + serialised.index(encoded)
                    record.embedded = ShardImage(block, place, len(encoded), record.image_name)
                    record.image = Path(shard, str(count), os.path.basename(record.image_name))
                    record.header = read_header(encoded)
                else:
                    record.image = finder.find(record.image_name, Path(shard))
                record.splits = splits
                index.records.append(record)
            except (UnreadableError, ImageError, DecodeError, UnicodeDecodeError) as error:
                index.problems.append(Finding(shard, f"record {count}: {error}"))


def _blocks(shard: str) -> Iterator[tuple[Block, list[tuple[int, bytes]]]]:
    """Yield each block of a shard with its records, as pairs of a byte offset and the bytes."""
    import tensorflow as tf

    run: list[tuple[int, bytes]] = []
    place = 0
    try:
        for serialised in tf.data.TFRecordDataset(shard).as_numpy_iterator():
            run.append((place, serialised))
            place += len(serialised) + FRAMING_BYTES
            if place - run[0][0] >= BLOCK_BYTES:
                yield Block(shard, run[0][0], place), run
                run = []
    except tf.errors.OpError:
        raise UnreadableError(
            f"the shard is damaged, cut short or compressed, at byte {place:,}"
        ) from None
    if run:
        yield Block(shard, run[0][0], place), run


def _record(features: Any, shard: str, count: int, names: dict[int | str, str]) -> Record:
    def values(key: str) -> list[Any]:
        kind = features[f"image/{key}"].WhichOneof("kind")
        return list(getattr(features[f"image/{key}"], kind).value) if kind else []

    def texts(key: str) -> list[str]:
        return [text.decode().strip() for text in features[f"image/{key}"].bytes_list.value]

    def numbers(key: str) -> list[float]:
        return [value for value in values(key) if not isinstance(value, bytes)]

    corners = [numbers(f"object/bbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax")]
    classes = [names.get(text, text) for text in texts("object/class/text")]
    if not all(classes) or not classes:
        labels = numbers("object/class/label")
        if unknown := [label for label in labels if label not in names]:
            raise UnreadableError(
                f"class {unknown[0]} is in no label map (.pbtxt) beside the shard"
            )
        classes = [names[int(label)] for label in labels]
    if any(len(column) != len(classes) for column in corners):
        raise UnreadableError("its boxes and classes differ in number")
    if max(map(max, filter(None, corners)), default=0) >= MAX_NORMALIZED:
        raise UnreadableError("its boxes look like pixels, but must be fractions of the image")
    zeros = [0.0] * len(classes)
    crowds, hard, areas = (
        numbers(f"object/{key}") + zeros for key in ("is_crowd", "difficult", "area")
    )
    annotations = [
        Annotation(name, box, 0, bool(crowds[i]), bool(hard[i]), areas[i] if areas[i] > 1 else 0)
        for i, (name, *box) in enumerate(zip(classes, *corners, strict=True))
    ]
    name = next(filter(None, texts("filename") + texts("source_id")), f"{count}.jpg")
    height, width = ([*numbers(side), 0][0] for side in ("height", "width"))
    return Record(shard, None, name, annotations, (height, width), is_normalized=True)
