"""Download a published model, and convert it once into a `.keras` file in the cache."""

from collections.abc import Mapping, Sequence
from hashlib import file_digest
from pathlib import Path
from typing import Any

from tfdet.backbones.freeze import freeze_for_fine_tuning
from tfdet.common.class_names import COCO_CLASSES, made_distinct, read_names
from tfdet.common.console import note
from tfdet.common.errors import WeightsError
from tfdet.common.word_tree import read_tree
from tfdet.models.detector import Detector
from tfdet.models.storage import save_keras
from tfdet.models.yolo import v1, v2, v3
from tfdet.weights.catalogue import CATALOGUE, IMAGENET, Entry, find_entry
from tfdet.weights.darknet import file as darknet
from tfdet.weights.download import Remote, cache_folder, fetch, own_folder
from tfdet.weights.pytorch.torchvision import from_torchvision
from tfdet.zoo.names import family_and_variant

YOLO_VARIANTS: dict[str, Mapping[Any, Any]] = {
    "yolov1": v1.VARIANTS,
    "yolov2": v2.VARIANTS,
    "yolo9000": {"full": v2.YOLO9000},
    "yolov3": v3.VARIANTS,
}


def converted(name: str, dataset: str, backbone: object = None) -> Path:
    """Return the path of a published model's cached `.keras` file, creating it if necessary."""
    if (entry := find_entry(name, dataset, backbone)) is None:
        having = (
            f"{key[0]} ({each.backbone})" for key, each in CATALOGUE.items() if key[1] == dataset
        )
        raise WeightsError(
            f"No {dataset} weights are published for this {name}, only for {', '.join(having)}. "
            f"Give a weights file instead. {_advice_on_other_weights(backbone)}"
        )
    path = cache_folder() / f"{name}-{dataset}.keras"
    if own_folder():  # the user's files have no fixed checksum, so cache them by their content
        with _fetch(entry).open("rb") as file:
            path = path.with_stem(f"{path.stem}-{file_digest(file, 'sha256').hexdigest()[:16]}")
    if not path.exists():
        save_keras(convert(name, entry, _fetch(entry)), path)
        note(f"Saved {path} ({entry.score}). {entry.licence}.")
    return path


def _fetch(entry: Entry) -> Path:
    try:
        return fetch(entry.weights)
    except WeightsError as error:
        raise WeightsError(f"{error} {_advice_on_other_weights(entry.backbone)}") from error


def _advice_on_other_weights(backbone: object) -> str:
    """Return advice on how to train without the published detector weights.

    Darknet backbones have no ImageNet weights here, so ResNet-18 is suggested in their place.
    """
    name = str(backbone).removesuffix("-reduced")
    name = name if name in IMAGENET else "resnet18"
    return (
        f"To train from ImageNet weights, pass --backbone {name} --weights imagenet. To train "
        "from random ones, pass --weights none."
    )


def convert(name: str, entry: Entry, path: Path) -> Detector:
    """Return the model that a published file holds."""
    if path.suffix == ".pth":
        return from_torchvision(path, name)
    family, variant = family_and_variant(name)
    options = {"variant": variant or "full"} | (entry.options or {})
    model = YOLO_VARIANTS[family][options.pop("variant")].assemble(_class_names(entry), **options)
    if entry.tree:
        model = model.with_parents(read_tree(fetch(entry.tree)).parents)
    darknet.load_weights(model, darknet.read_weights(path))
    freeze_for_fine_tuning(model.backbone)
    return model


def _class_names(entry: Entry) -> Sequence[str]:
    """Return the entry's class names, which for YOLO9000 are downloaded and made unique.

    WordNet repeats names such as "car". The node that was trained on COCO keeps the plain name, and
    the others are numbered.
    """
    if not isinstance(entry.classes, Remote):
        return entry.classes
    nodes = read_names(fetch(entry.coco_nodes)) if entry.coco_nodes else []
    coco = dict(zip(map(int, nodes), COCO_CLASSES, strict=False))
    others = {i: name for i, name in enumerate(read_names(fetch(entry.classes))) if i not in coco}
    distinct = dict(zip(coco | others, made_distinct([*(coco | others).values()]), strict=True))
    return [distinct[node] for node in sorted(distinct)]
