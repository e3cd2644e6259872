"""Read CVAT's XML format, for images or for the frames of a video."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfdet.data.formats.finding import ImageFinder
from tfdet.data.formats.records import (
    Annotation,
    Finding,
    Index,
    Record,
    UnreadableError,
    bounding_box,
    number,
    rotated_bounds,
)
from tfdet.data.formats.split_names import split_named_in, split_of_file
from tfdet.data.formats.xml_files import is_xml, parse_xml

WITH_AN_AREA = ("box", "polygon", "ellipse", "mask")


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    index, listed = Index(), []
    for file in files:
        if is_xml(file):
            with index.about(file):
                if (document := parse_xml(file, "annotations")) is not None:
                    labels = document.iterfind("meta//labels/label")
                    listed += [label.findtext("name", "").strip() for label in labels]
                    _add_records(document, file, split_of_file(file, root), finder, index)
    return index.add_classes([name for name in listed if name])


def _add_records(
    document: Any, file: Path, splits: set[str], finder: ImageFinder, index: Index
) -> None:
    records: dict[str, Record] = {}

    def record_for(name: str, element: Any, subset: str) -> Record:
        if (key := f"{subset}/{name}") not in records:
            own = split_named_in(subset) or ({subset.lower()} - {"", "default"}) or set(splits)
            records[key] = Record(file, finder.find(key, file), name, splits=own, line=element.line)
        return records[key]

    def add(shape: Any, label: str, record: Record) -> None:
        if shape.tag not in WITH_AN_AREA:
            index.repairs.append(Finding(file, "tags, points and lines left out", shape.line))
        elif not label.strip():
            raise UnreadableError(f"a <{shape.tag}> has no label")
        else:
            record.annotations.append(Annotation(label.strip(), _box(shape), shape.line))

    for image in document.iterfind("image"):
        with index.about(file, image.line):
            record = record_for(image.get("name", ""), image, image.get("subset", ""))
            height, width = (number(image.get(side, "0"), side) for side in ("height", "width"))
            record.declared_size = height, width
            for shape in image:
                with index.about(file, shape.line):
                    add(shape, shape.get("label", ""), record)
    for track in document.iterfind("track"):
        for shape in track:
            if shape.get("outside") != "1":
                with index.about(file, shape.line):
                    name = f"frame_{shape.get('frame', ''):0>6}"
                    add(
                        shape,
                        track.get("label", ""),
                        record_for(name, shape, track.get("subset", "")),
                    )
    # A video's XML does not list its frames, so add those that no track covers as backgrounds.
    if document.find("track") is not None:
        size = document.find("meta//original_size")
        seen = {record.image for record in records.values()}
        for frame in finder.images:
            if (
                frame.stem.startswith("frame_")
                and frame not in seen
                and frame.is_relative_to(file.parent)
            ):
                records[str(frame)] = Record(file, frame, frame.name, splits=set(splits))
        for record in records.values() if size is not None else ():
            height, width = (number(size.findtext(side), side) for side in ("height", "width"))
            record.declared_size = height, width
    index.records += records.values()


def _box(shape: Any) -> Sequence[float]:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name), name) for name in names]

    if shape.tag == "polygon":
        points = shape.get("points", "").replace(";", ",").split(",")
        return bounding_box([number(value, "points") for value in points])
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return x, y, x + width, y + height
    degrees = number(shape.get("rotation", "0"), "rotation")
    if shape.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        return rotated_bounds((x - a, y - b, x + a, y + b), degrees, oval=True)
    return rotated_bounds(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
