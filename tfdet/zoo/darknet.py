"""`from_darknet`: open Darknet's weights, given their cfg or the name of their model."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfdet.backbones.freeze import freeze_for_fine_tuning
from tfdet.common.class_names import made_distinct, read_names
from tfdet.common.errors import WeightsError, check_choice
from tfdet.common.files import PathLike
from tfdet.models.detector import Detector
from tfdet.weights.darknet.cfg_model import from_cfg
from tfdet.zoo.builders import BUILDERS


def from_darknet(
    weights: PathLike,
    cfg: PathLike | None = None,
    model: str | None = None,
    names: Sequence[str] | PathLike | None = None,
    resize: str | None = None,
    precision: str = "auto",
) -> Detector:
    """Return the model that detects what Darknet's does.

    Args:
        weights: A `.weights` file, or the first layers in a file such as `yolov4.conv.137`.
        cfg: The network. By default, the `.cfg` of the same name beside the weights.
        model: In place of a cfg, a name such as "yolov3-tiny", with its published anchors.
        names: The classes, or a file with one on each line. By default COCO's for 80, VOC's for
            20, and else numbers.
        resize: "letterbox" or "stretch", in place of the rule that the files point to.
        precision: "auto", "float32", "bfloat16" or "float16"; see `Detector.precision`.
    """
    if not (path := Path(weights)).is_file():
        raise WeightsError(f"{path}: no such file.")
    if isinstance(names, str | os.PathLike):
        names = made_distinct(read_names(Path(names)))
    if model is not None and cfg is not None:
        raise WeightsError("Give --cfg or --model, not both.")
    if model is not None:
        check_choice("Darknet model", model, (name for name in BUILDERS if "yolo" in name))
        detector = BUILDERS[model](weights=path)
    else:
        if cfg is None and not path.with_suffix(".cfg").is_file():
            raise WeightsError(f"{path} does not say what network it is. Give --cfg or --model.")
        detector = from_cfg(Path(cfg or path.with_suffix(".cfg")), path)
    if names is not None and len(names) != len(detector.class_names):
        raise WeightsError(
            f"{path} has {len(detector.class_names)} classes, but {len(names)} are named."
        )
    detector.settings = detector.settings.updated(class_names=names, resize=resize)
    detector.precision = precision
    freeze_for_fine_tuning(detector.backbone)
    return detector
