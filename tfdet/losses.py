"""The Keras losses of every detector family. Pass one to `model.compile(loss=...)`."""

from tfdet.models.faster_rcnn.loss import FasterRCNNLoss, FastRCNNLoss, RPNLoss
from tfdet.models.loss import DetectionLoss
from tfdet.models.ssd.loss import MultiBoxLoss
from tfdet.models.yolo.cells import YoloV1Loss
from tfdet.models.yolo.loss import YoloV2Loss, YoloV3Loss

__all__ = [
    "DetectionLoss",
    "FastRCNNLoss",
    "FasterRCNNLoss",
    "MultiBoxLoss",
    "RPNLoss",
    "YoloV1Loss",
    "YoloV2Loss",
    "YoloV3Loss",
]
