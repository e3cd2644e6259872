"""A builder for each model name."""

from collections.abc import Callable
from functools import partial

from tfdet.models.detector import Detector
from tfdet.zoo.faster_rcnn import build_faster_rcnn
from tfdet.zoo.names import MODEL_NAMES, family_and_variant
from tfdet.zoo.ssd import build_ssd300, build_ssd512, build_ssdlite
from tfdet.zoo.yolo import build_yolo9000, build_yolov1, build_yolov2, build_yolov3

_PUBLIC: tuple[Callable[..., Detector], ...] = (
    *(build_yolov1, build_yolov2, build_yolo9000, build_yolov3),
    *(build_ssd300, build_ssd512, build_ssdlite, build_faster_rcnn),
)


def _builder(name: str) -> Callable[..., Detector]:
    family, variant = family_and_variant(name)
    build = next(each for each in _PUBLIC if each.__name__ == f"build_{family}")
    return partial(build, variant=variant)


BUILDERS = {name: _builder(name) for name in MODEL_NAMES}
