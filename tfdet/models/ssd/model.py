"""SSD as a `Detector`."""

from typing import Any

import keras
from keras import ops

from tfdet.models.anchors import joined
from tfdet.models.detector import Detector
from tfdet.models.ssd.loss import MultiBoxLoss
from tfdet.ops import Tensor
from tfdet.ops.deltas import MAGNIFIED, decode

TUNED_MIN_NEGATIVES = 16


@keras.saving.register_keras_serializable("tfdet")
class SSD(Detector):
    """An SSD detector. Its raw outputs are `logits`, `deltas` and `anchors`, listed by level."""

    family = "ssd"

    def default_loss(self, recipe: str = "tuned") -> MultiBoxLoss:
        return MultiBoxLoss(min_negatives=0 if recipe == "paper" else TUNED_MIN_NEGATIVES)

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        logits, deltas, anchors = joined(outputs, "logits", "deltas", "anchors")
        return decode(deltas, anchors, MAGNIFIED), ops.softmax(logits)[..., 1:]
