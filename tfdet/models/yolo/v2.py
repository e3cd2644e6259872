"""The variants of YOLOv2, and YOLO9000."""

from dataclasses import replace
from functools import partial

import numpy as np

from tfdet.models.yolo.anchored import Variant, YoloV2
from tfdet.models.yolo.necks import passthrough_neck, single_neck


def _in_pixels(*cells: float) -> np.ndarray:
    return 32 * np.reshape(cells, (-1, 2))


COCO_ANCHORS = _in_pixels(
    *(0.57273, 0.677385, 1.87446, 2.06253, 3.33843, 5.47434, 7.88282, 3.52778, 9.77052, 9.16828)
)
VOC_ANCHORS = _in_pixels(
    *(1.3221, 1.73145, 3.19275, 4.00944, 5.05587, 8.09892, 9.47112, 4.84053, 11.2364, 10.0071)
)
TINY_VOC_ANCHORS = _in_pixels(1.08, 1.19, 3.42, 4.41, 6.63, 11.38, 9.42, 5.11, 16.62, 10.52)
TREE_ANCHORS = _in_pixels(0.77871, 1.14074, 3.00525, 4.31277, 9.22725, 9.61974)

FULL = Variant(YoloV2, "yolov2", "darknet19", (32, 16), passthrough_neck, COCO_ANCHORS)
TINY = Variant(
    YoloV2, "yolov2-tiny", "darknet-tiny", (32,), partial(single_neck, width=512), COCO_ANCHORS
)
VARIANTS = {
    "full": FULL,
    "voc": replace(FULL, anchors=VOC_ANCHORS),
    "tiny": TINY,
    "tiny-voc": replace(TINY, neck=partial(single_neck, width=1024), anchors=TINY_VOC_ANCHORS),
}
YOLO9000 = Variant(YoloV2, "yolo9000", "darknet19", (32,), dict, TREE_ANCHORS, input_size=544)
