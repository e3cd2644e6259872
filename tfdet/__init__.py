"""Object detection for Keras 3 and TensorFlow.

Names are imported on first use, so that `import tfdet` does not load TensorFlow.
"""

import importlib
from typing import Any

import wrapt

__version__ = "0.1.0"

_HOMES = {
    "Dataset": "data.dataset",
    "CATALOGUE": "weights.catalogue",
    "DatasetError": "errors",
    "Detections": "imaging.detections",
    "Detector": "models.detector",
    "ImageError": "errors",
    "RECIPES": "engine.recipes",
    "Recipe": "engine.recipes",
    "TfdetError": "errors",
    "WeightsError": "errors",
    "Augmentation": "data.augment",
    "build_darknet19": "models.classifier",
    "build_darknet53": "models.classifier",
    "build_faster_rcnn": "models.faster_rcnn.build",
    "build_ssd300": "models.ssd.build",
    "build_ssd512": "models.ssd.build",
    "build_ssdlite": "models.ssd.build",
    "build_yolo9000": "models.yolo.v2",
    "build_yolov1": "models.yolo.v1",
    "build_yolov2": "models.yolo.v2",
    "build_yolov3": "models.yolo.v3",
    "check": "data.check",
    "choose_strategy": "engine.strategy",
    "compare": "engine.compare",
    "convert": "data.convert",
    "evaluate": "evaluation.evaluate",
    "export_saved_model": "deploy.saved_model",
    "export_tflite": "deploy.tflite",
    "fit_anchors": "data.anchors",
    "from_darknet": "weights.cfg_model",
    "from_keras_cv": "models.keras_cv",
    "from_torchvision": "weights.torchvision",
    "info": "evaluation.info",
    "load": "loading",
    "load_classification": "data.classification",
    "load_dataset": "data.load",
    "make_dataset": "data.memory",
    "save_darknet": "weights.darknet",
    "study_anchors": "evaluation.anchors",
    "train": "engine.train",
}
_MODULES = ("callbacks", "losses")
__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"tfdet.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"tfdet.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tfdet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


# `keras.saving.load_model` knows only registered classes. Register ours as soon as Keras is there.
wrapt.register_post_import_hook(lambda _: importlib.import_module("tfdet.models.names"), "keras")
