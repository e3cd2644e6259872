"""The variants of YOLOv3."""

from dataclasses import replace
from functools import partial

from tfdet.models.yolo.anchored import Variant, YoloV3
from tfdet.models.yolo.necks import full_neck, lite_neck, tiny_neck

COCO_ANCHORS = (
    *((10, 13), (16, 30), (33, 23)),
    *((30, 61), (62, 45), (59, 119)),
    *((116, 90), (156, 198), (373, 326)),
)
TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))

FULL = Variant(YoloV3, "yolov3", "darknet53", (32, 16, 8), full_neck, COCO_ANCHORS)
VARIANTS = {
    "full": FULL,
    "spp": replace(FULL, name="yolov3-spp", neck=partial(full_neck, spp=True), input_size=608),
    "tiny": Variant(YoloV3, "yolov3-tiny", "darknet-tiny", (32, 16), tiny_neck, TINY_ANCHORS),
    "lite": Variant(
        YoloV3,
        "yolov3-lite",
        "mobilenetv3",
        (32, 16, 8),
        lite_neck,
        COCO_ANCHORS,
        320,
        reach=2.0,
        vote=True,
    ),
}
