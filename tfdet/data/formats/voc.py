"""Read Pascal VOC: an XML file for each image, with splits from lists or folder names."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tfdet.data.formats.finding import ImageFinder, mirrored, stem_and_suffix
from tfdet.data.formats.lists import apply_list, is_named_for_a_split
from tfdet.data.formats.records import Annotation, Index, Record, UnreadableError, number
from tfdet.data.formats.split_names import canonical_split, split_named_in
from tfdet.data.formats.xml_files import is_xml, parse_xml


def read(root: Path, files: list[Path], finder: ImageFinder) -> Index:
    index = Index()
    for file in files:
        if is_xml(file):
            with index.about(file):
                if (document := parse_xml(file, "annotation")) is not None:
                    index.records.append(_record(file, document, finder, index))
    if not index.add_classes().records:
        return index
    lists = {file: home for file in files if (home := _home_of_list(file, root, index.class_names))}
    for file, year in lists.items():
        records = [record for record in index.records if Path(record.file).is_relative_to(year)]
        apply_list(file, canonical_split(file.stem), records, index)
    if not lists:
        for record in index.records:
            record.splits = split_named_in(*Path(record.file).relative_to(root).parent.parts)
    return index


def _record(file: Path, document: Any, finder: ImageFinder, index: Index) -> Record:
    # Try the XML file's own name first: files are renamed in pairs, leaving <filename> stale.
    written = document.findtext("filename", "").strip()
    own = mirrored(file, ("annotations",), "JPEGImages") or Path(file.name)
    own = own.with_name(file.stem)
    names = f"{own}{stem_and_suffix(written)[1] or '.jpg'}", str(own), written
    image = next(filter(None, (finder.find(name, file) for name in names)), None)
    record = Record(file, image, written or file.stem)
    with suppress(UnreadableError):
        record.declared_size = _number(document, "size/height"), _number(document, "size/width")
    for element in document.findall("object"):
        with index.about(file, element.line):
            record.annotations.append(_annotation(element))
    return record


def _annotation(element: Any) -> Annotation:
    if not (name := element.findtext("name", "").strip()):
        raise UnreadableError("an <object> has no <name>")
    box = [_number(element, f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
    for axis in (0, 1):  # Corners count from 1 and include both ends, and may be reversed.
        box[axis if box[axis] <= box[axis + 2] else axis + 2] -= 1
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Annotation(name, box, element.line, difficult=difficult)


def _number(element: Any, path: str) -> float:
    return number(element.findtext(path), f"<{path}>", getattr(element.find(path), "line", 0))


def _home_of_list(file: Path, root: Path, class_names: list[str]) -> Path | None:
    """Return the folder that a split list applies to, or None if `file` is not a split list."""
    folders = [part.lower() for part in file.parent.parts[-2:]]
    if folders == ["imagesets", "main"]:
        # Lists such as cat_train.txt say which images show a class.
        kind, _, split = file.name.rpartition("_")
        by_class = kind in class_names or (
            kind not in ("", "train") and (file.parent / split).is_file()
        )
        return file.parents[2] if file.suffix == ".txt" and not by_class else None
    if is_named_for_a_split(file) and folders[-1:] == ["imagesets"]:
        return file.parents[1]
    return root if is_named_for_a_split(file) and file.parent == root else None
