"""Import this module to register with Keras every class that a saved detector can contain."""

from tfdet.models.faster_rcnn import build as faster_rcnn
from tfdet.models.ssd import build as ssd
from tfdet.models.yolo import v1, v2, v3

__all__ = ["faster_rcnn", "ssd", "v1", "v2", "v3"]
