"""The COCO and Pascal VOC class lists, and the matching of classes by name."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tfdet.common.errors import TfdetError
from tfdet.common.files import entries

COCO_CLASSES = (
    *("person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat"),
    *("traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog"),
    *("horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella"),
    *("handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite"),
    *("baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle"),
    *("wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich"),
    *("orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch"),
    *("potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote"),
    *("keyboard", "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator", "book"),
    *("clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush"),
)
COCO_IDS = tuple(sorted({*range(1, 91)} - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}))
"""The category ids of COCO's 80 classes, which run from 1 to 90 with gaps."""
VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
ANY_OBJECT = "any object"
"""The one class of a region proposal network, which matches every class of a dataset."""

# Darknet and Pascal VOC spell these six classes differently from COCO.
_COCO_SPELLINGS = {
    "motorbike": "motorcycle",
    "aeroplane": "airplane",
    "sofa": "couch",
    "pottedplant": "potted plant",
    "diningtable": "dining table",
    "tvmonitor": "tv",
}


def match_names(names: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """Return the index in `known` of each of `names`, or None for a name that is not there."""
    index = {_COCO_SPELLINGS.get(name, name): i for i, name in enumerate(known)}
    exact = {name: i for i, name in enumerate(known)}
    return [exact.get(name, index.get(_COCO_SPELLINGS.get(name, name))) for name in names]


def default_names(count: int, published: Sequence[str] = COCO_CLASSES) -> list[str]:
    """Return the published names if there are `count` of them, or else "0", "1" and so on."""
    return list(published) if count == len(published) else [str(i) for i in range(count)]


def read_names(path: Path) -> list[str]:
    """Return the names in a file that has one on each line."""
    return [line for _, line in entries(path)]


def made_distinct(names: Sequence[str]) -> list[str]:
    """Number repeated names: a second "crane" becomes "crane (2)"."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return distinct


def is_numbered(names: Sequence[str], count: int) -> bool:
    """Return whether these are the placeholder names ("0", "1", ...) of `count` classes."""
    return list(names) == [str(i) for i in range(count)]


def choose_names(
    num_classes: int | None,
    class_names: Sequence[str] | None,
    published: Sequence[str] = COCO_CLASSES,
) -> list[str] | None:
    """Return the class names that a builder's arguments ask for, or None if neither is given."""
    if class_names is None:
        return None if num_classes is None else default_names(num_classes, published)
    if isinstance(class_names, str) or not all(isinstance(name, str) for name in class_names):
        raise TfdetError(f"class_names must be a list of strings, not {class_names!r}.")
    if num_classes not in (None, len(class_names)):
        raise TfdetError(f"num_classes is {num_classes}, but there are {len(class_names)} names.")
    return list(class_names)
