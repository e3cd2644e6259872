"""Load Darknet weights as a detector, given their cfg file or the name of their model."""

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
    """Load Darknet weights as a Keras detector that gives the same detections as Darknet.

    Args:
        weights: The path of a `.weights` file, or of a file that holds only the first layers, such
            as `yolov4.conv.137`.
        cfg: The path of the `.cfg` file that describes the network. The default is the file with
            the same name beside the weights.
        model: A model name such as "yolov3-tiny", to use instead of `cfg`. The model gets its
            published anchors.
        names: The class names, or the path of a file with one name on each line. By default, 80
            classes get COCO's names, 20 classes get VOC's, and any others are numbered.
        resize: How images are resized: "letterbox" or "stretch". By default, this is inferred from
            the cfg and the header of the weights file.
        precision: The type to compute in: "float32", "bfloat16", "float16", or "auto" to choose one
            for the hardware.

    Returns:
        The detector, ready to run or to fine-tune.

    Raises:
        WeightsError: A file is missing, the cfg uses something unsupported, or the weights or names
            do not fit the network.

    Example:
        ```python
        model = tfdet.from_darknet("custom.weights", cfg="custom.cfg")
        model.save("custom.keras")
        ```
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
            f"{path} has {len(detector.class_names)} classes, but {len(names)} are named. "
            "Give one name for each class."
        )
    detector.settings = detector.settings.updated(class_names=names, resize=resize)
    detector.precision = precision
    freeze_for_fine_tuning(detector.backbone)
    return detector
