"""Write datasets in the layout that each format's own tools expect."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import yaml

from tfdet.common.console import note
from tfdet.common.files import disk_errors
from tfdet.data.formats.yolo_config import STAND_INS
from tfdet.data.sample import Sample
from tfdet.imaging.write import portable

IMAGES_A_SHARD = 1000


class Contents(NamedTuple):
    class_names: list[str]
    stems: dict[Sample, str]
    """The file name, without its suffix, to write each sample under."""
    splits: dict[str, list[Sample]]

    @property
    def parts(self) -> dict[str, list[Sample]]:
        """The splits under names that are safe for files. Other images are "all" or "rest"."""
        parts = {re.sub(r"\W", "_", name): samples for name, samples in self.splits.items()}
        placed = {sample for samples in parts.values() for sample in samples}
        rest = [sample for sample in self.stems if sample not in placed]
        return parts | ({"rest" if parts else "all": rest} if rest else {})


def write_coco(out: Path, data: Contents) -> None:
    files = _write_images(out / "images", data)
    ids = {sample: at for at, sample in enumerate(data.stems, start=1)}
    categories = [{"id": at, "name": name} for at, name in enumerate(data.class_names, start=1)]
    for part, samples in data.parts.items():
        images = [
            {
                "id": ids[each],
                "file_name": files[each],
                "height": each.size[0],
                "width": each.size[1],
            }
            for each in samples
        ]
        entries = (
            {
                "image_id": ids[sample],
                "category_id": label + 1,
                "bbox": [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)],
                "area": area,
                "iscrowd": int(crowd),
            }
            | ({"difficult": 1} if difficult else {})
            for sample in samples
            for (x0, y0, x1, y1), label, crowd, difficult, area in _rows(sample)
        )
        annotations = [entry | {"id": at} for at, entry in enumerate(entries, start=1)]
        document = {
            "info": {},
            "images": images,
            "annotations": annotations,
            "categories": categories,
        }
        _write_lines(out / f"annotations/instances_{part}.json", [json.dumps(document)])


def write_voc(out: Path, data: Contents) -> None:
    """Write Pascal VOC. It has no crowd flag, so crowds become difficult objects."""
    for sample, file in _write_images(out / "JPEGImages", data).items():
        height, width = sample.size
        size = {"width": width, "height": height, "depth": 3}
        root = _element(
            "annotation", {"folder": out.name, "filename": file, "size": size, "segmented": 0}
        )
        for (x0, y0, x1, y1), label, crowd, difficult, _ in _rows(sample):
            # A box under a pixel wide must come out neither reversed nor past the edge.
            xmin, ymin = min(round(x0) + 1, width), min(round(y0) + 1, height)
            xmax, ymax = max(round(x1), xmin), max(round(y1), ymin)
            fields = {
                "name": data.class_names[label],
                "pose": "Unspecified",
                "truncated": int(1 in (xmin, ymin) or xmax == width or ymax == height),
                "difficult": int(crowd or difficult),
                "bndbox": {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax},
            }
            root.append(_element("object", fields))
        ElementTree.indent(root)
        _write_lines(
            out / f"Annotations/{data.stems[sample]}.xml", [ElementTree.tostring(root, "unicode")]
        )
    for part, samples in data.parts.items() if data.splits else ():
        _write_lines(out / f"ImageSets/Main/{part}.txt", map(data.stems.__getitem__, samples))


def write_yolo(out: Path, data: Contents) -> None:
    files = _write_images(out / "images", data)
    for sample, stem in data.stems.items():
        boxes, labels = sample.objects()
        low, high = np.split(boxes.astype(float) / np.tile(sample.size[::-1], 2), 2, axis=1)
        rows = zip(labels, np.hstack([(low + high) / 2, high - low]), strict=True)
        lines = (" ".join([str(label), *(f"{value:.7f}" for value in row)]) for label, row in rows)
        _write_lines(out / f"labels/{stem}.txt", lines)
    if crowds := sum(int(sample.crowd.sum()) for sample in data.stems):
        note(f"Left out {crowds} crowds, which YOLO's format cannot mark.")
    lists = {part: f"{part}.txt" for part in data.parts} if data.splits else {}
    for part, name in lists.items():
        _write_lines(out / name, (f"./images/{files[sample]}" for sample in data.parts[part]))
    config: dict[str, Any] = dict(lists)
    if stand_ins := _stand_ins(lists):
        config |= stand_ins | {STAND_INS: stand_ins}
        note(
            f"Ultralytics needs a {' and a '.join(stand_ins)} split, so data.yaml repeats other "
            "images there. Give it separate ones before you trust its scores."
        )
    config["names"] = dict(enumerate(data.class_names))
    _write_lines(out / "data.yaml", [yaml.safe_dump(config, allow_unicode=True, sort_keys=False)])
    _write_lines(out / "labels/classes.txt", data.class_names)  # for LabelImg


def _stand_ins(lists: dict[str, str]) -> dict[str, str]:
    """Return a path for each split that Ultralytics needs and the data lacks."""
    best_first = "train", "trainval", *sorted(lists.keys() - {"val", "test"}), "val", "test"
    path = next((lists[part] for part in best_first if part in lists), "images")
    return {part: path for part in ("train", "val") if part not in lists}


def write_tfrecords(out: Path, data: Contents) -> None:
    import tensorflow as tf

    names = (json.dumps(name, ensure_ascii=False) for name in data.class_names)
    items = (f"item {{\n  id: {at}\n  name: {name}\n}}" for at, name in enumerate(names, start=1))
    _write_lines(out / "label_map.pbtxt", items)
    for part, samples in data.parts.items():
        count = math.ceil(len(samples) / IMAGES_A_SHARD)
        for shard in range(count):
            path = out / f"{part}.tfrecord-{shard:05}-of-{count:05}"
            with disk_errors(path), tf.io.TFRecordWriter(str(path)) as file:
                for sample in samples[shard * IMAGES_A_SHARD : (shard + 1) * IMAGES_A_SHARD]:
                    file.write(_example(sample, data).SerializeToString())


def _example(sample: Sample, data: Contents) -> Any:
    import tensorflow as tf

    image, suffix = portable(sample.source)
    shares = sample.boxes / np.tile(sample.size[::-1], 2)
    features = {
        "bytes_list": {
            "encoded": [image],
            "format": [b"jpeg" if suffix == ".jpg" else b"png"],
            "filename": [(data.stems[sample] + suffix).encode()],
            "source_id": [data.stems[sample].encode()],
            "object/class/text": [data.class_names[label].encode() for label in sample.labels],
        },
        "int64_list": {
            "height": sample.size[:1],
            "width": sample.size[1:],
            "object/class/label": sample.labels + 1,
            "object/is_crowd": sample.crowd.astype(int),
            "object/difficult": sample.difficult.astype(int),
        },
        "float_list": {"object/area": sample.areas}
        | {
            f"object/bbox/{name}": shares[:, at]
            for at, name in enumerate(("xmin", "ymin", "xmax", "ymax"))
        },
    }
    example = tf.train.Example()
    for kind, group in features.items():
        for key, values in group.items():
            getattr(example.features.feature[f"image/{key}"], kind).value.extend(values)
    return example


def _write_images(folder: Path, data: Contents) -> dict[Sample, str]:
    folder.mkdir()
    files = {}
    for sample, stem in data.stems.items():
        image, suffix = portable(sample.source)
        files[sample] = stem + suffix
        (folder / files[sample]).write_bytes(image)
    return files


def _rows(sample: Sample) -> Iterable[Any]:
    columns = sample.boxes, sample.labels, sample.crowd, sample.difficult, sample.areas
    return zip(*(column.tolist() for column in columns), strict=True)


def _element(tag: str, content: Any) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.extend([_element(*child) for child in content.items()])
    else:
        element.text = str(content)
    return element


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
