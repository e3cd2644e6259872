"""Read COCO JSON, which has one file for each split."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from tfdet.data.formats.finding import ImageFinder
from tfdet.data.formats.records import (
    Annotation,
    Finding,
    Index,
    Record,
    UnreadableError,
    bounding_box,
    rotated_bounds,
)
from tfdet.data.formats.split_names import split_named_in, split_of_file

# The official download has these files beside the box annotations, for the same images.
OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
Id = int | float | str


# Only these fields are decoded, so the masks, which are most of a real file, are never parsed.
class Category(msgspec.Struct):
    id: Id
    name: str | int | None = None
    supercategory: Any = None


class Picture(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    height: float | None = None
    width: float | None = None


class Entry(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    id: Any = None
    bbox: tuple[float, ...] | None = None
    area: float | None = None
    iscrowd: bool | None = None
    difficult: bool | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    attributes: msgspec.Raw = msgspec.Raw()


class Attributes(msgspec.Struct):
    """The attributes that CVAT adds to an annotation."""

    rotation: float = 0


class Listing(msgspec.Struct):
    images: list[Picture]
    categories: list[Category]


class Document(Listing):
    annotations: list[Entry]


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    files = [file for file in files if file.suffix.lower() == ".json"]
    files = [file for file in files if not file.name.startswith(OTHER_TASKS)] or files
    index, listed = Index(), {}
    for file in files:
        with index.about(file):
            if document := _decode(file):
                names = _category_names(document)
                _add_records(document, names, file, split_of_file(file, root), finder, index)
                listed[file] = names.values()
    # Ids can differ between files, so classes go by name, in the order of the training file.
    ordered = sorted(listed, key=lambda file: "train" not in str(file.relative_to(root)).lower())
    index.class_names = list(dict.fromkeys(name for file in ordered for name in listed[file]))
    return index


def read_listing(file: Path) -> Listing:
    """Read only the images and the categories, which a test split has too."""
    return msgspec.json.decode(_text(file), type=Listing, strict=False)


def _text(file: Path) -> str:
    content = file.read_bytes()
    text = content.decode(json.detect_encoding(content))
    del content
    # Python's json module writes NaN, which is not valid JSON.
    return re.sub(r"(?<=:)\s*NaN(?=\s*[,}])", "null", text) if "NaN" in text else text


def _decode(file: Path) -> Document | None:
    """Decode a COCO file, or return None if the JSON is not a COCO annotation file."""
    text = _text(file)
    try:
        return msgspec.json.decode(text, type=Document, strict=False)
    except msgspec.ValidationError as error:
        unlabelled = '"annotations"' not in text and split_named_in(
            file.stem, file.parent.name
        ) == {"test"}
        if (
            '"images"' in text
            and ('"annotations"' in text or '"categories"' in text)
            and not unlabelled
        ):
            raise UnreadableError(f"not valid COCO: {error}") from None
        return None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableError(f"not valid JSON: {error}") from None


def _category_names(document: Document) -> dict[Id, str]:
    categories = {_id(category.id): category for category in document.categories}
    if len(categories) < len(document.categories):
        raise UnreadableError("two categories have the same id")
    names = {key: str(categories[key].name).strip() for key in sorted(categories, key=_order)}
    if not all(names.values()) or any(each.name is None for each in document.categories):
        raise UnreadableError("a category has no name")
    # Roboflow lists the project as category 0, the parent of the real ones.
    if 0 in names and categories[0].supercategory == "none":
        is_parent = any(each.supercategory == names[0] for each in document.categories)
        if is_parent and all(_id(entry.category_id) != 0 for entry in document.annotations):
            del names[0]
    return names


def _add_records(
    document: Document,
    names: dict[Id, str],
    file: Path,
    splits: set[str],
    finder: ImageFinder,
    index: Index,
) -> None:
    records = {}
    for image in document.images:
        if (key := _id(image.id)) in records:
            raise UnreadableError(f"two images have the id {image.id}")
        found, size = finder.find(image.file_name, file), (image.height or 0, image.width or 0)
        records[key] = Record(file, found, image.file_name, [], size, splits)
    for entry in document.annotations:
        try:
            image_id, category = _id(entry.image_id), _id(entry.category_id)
            if image_id not in records or category not in names:
                missing = f"image {image_id}" if image_id not in records else f"category {category}"
                raise UnreadableError(f"it is for {missing}, which is not listed")
            flags = bool(entry.iscrowd), bool(entry.difficult)
            records[image_id].annotations.append(
                Annotation(names[category], _box(entry), 0, *flags, entry.area or 0.0)
            )
        except UnreadableError as error:
            index.problems.append(Finding(file, f"annotation {entry.id}: {error}"))
    # In order of id, which is how pycocotools breaks ties between scores.
    index.records += (records[key] for key in sorted(records, key=_order))


def _box(entry: Entry) -> tuple[float, ...]:
    if entry.bbox and len(entry.bbox) == 4:
        x, y, width, height = entry.bbox
        box = x, y, x + width, y + height
        if entry.attributes:
            with suppress(msgspec.DecodeError):  # other tools keep other things there
                if degrees := msgspec.json.decode(entry.attributes, type=Attributes).rotation:
                    return rotated_bounds(box, degrees)
        return box
    try:
        polygons = (
            [] if entry.bbox else msgspec.json.decode(entry.segmentation, type=list[list[float]])
        )
    except msgspec.DecodeError:
        polygons = []
    if not polygons:
        raise UnreadableError("its bbox is not four numbers")
    return bounding_box([value for polygon in polygons for value in polygon])


def _id(value: Id) -> Id:
    """Normalise an id, which tools may write as 7, 7.0 or "7"."""
    return int(value) if type(value) is str and value.isdecimal() else value


def _order(key: Id) -> tuple[bool, Id]:
    return isinstance(key, str), key
