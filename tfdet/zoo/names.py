"""The names that `--model` takes. This file imports no Keras, so that `--help` can list them."""

DEFAULT_MODEL = "yolov3-lite"
MODEL_NAMES = (
    *("yolov1", "yolov1-tiny", "yolov2", "yolov2-tiny", "yolo9000"),
    *("yolov3", "yolov3-tiny", "yolov3-spp", "yolov3-lite"),
    *("ssd300", "ssd512", "ssdlite", "faster-rcnn", "faster-rcnn-v2"),
)


def family_and_variant(name: str) -> tuple[str, str | None]:
    """Split a model's name: "yolov3-tiny" is `build_yolov3(variant="tiny")`."""
    if name.startswith("faster-rcnn"):
        name = name.replace("-", "_", 1)
    family, _, variant = name.partition("-")
    return family, variant or None
