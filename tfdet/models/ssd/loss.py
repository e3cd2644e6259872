"""SSD's MultiBox loss."""

from typing import Any

import keras
from keras import ops

from tfdet.models.anchors import joined
from tfdet.models.loss import DetectionLoss, softmax_cross_entropy
from tfdet.ops import Tensor, replicas
from tfdet.ops.deltas import MAGNIFIED, encode, smooth_l1
from tfdet.ops.matching import gather_rows, match_multibox
from tfdet.ops.sampling import hardest


@keras.saving.register_keras_serializable("tfdet")
class MultiBoxLoss(DetectionLoss):
    """Smooth L1 on the matched default boxes, and softmax on those and the hardest of the rest.

    Args:
        match_iou: Each object gets its best default box, and all that overlap it by this much.
        negatives_per_positive: How many unmatched boxes count, for each matched one in the image.
        min_negatives: The least for an image. With the paper's 0, an empty image teaches nothing.
    """

    part_names = ("box_loss", "class_loss")

    def __init__(
        self,
        match_iou: float = 0.5,
        negatives_per_positive: float = 3.0,
        min_negatives: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.match_iou = match_iou
        self.negatives_per_positive = negatives_per_positive
        self.min_negatives = min_negatives

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Any) -> tuple[Tensor, ...]:
        logits, deltas, anchors = joined(outputs, "logits", "deltas", "anchors")
        owners = match_multibox(boxes, anchors, self.match_iou)
        positive, owners = owners >= 0, ops.maximum(owners, 0)
        matched = ops.cast(positive, "float32")

        targets = encode(gather_rows(boxes, owners), anchors, MAGNIFIED)
        box_loss = matched * smooth_l1(deltas, targets, beta=1.0)
        slots = ops.where(positive, 1 + gather_rows(labels, owners), 0)
        class_loss = softmax_cross_entropy(slots, logits)
        quota = ops.ceil(self.negatives_per_positive * ops.sum(matched, axis=1))
        quota = ops.cast(ops.maximum(quota, self.min_negatives), "int32")
        class_loss *= ops.cast(positive | hardest(class_loss, ~positive, quota), "float32")
        divisor = replicas.divisor(ops.sum(matched))
        return ops.sum(box_loss) / divisor, ops.sum(class_loss) / divisor

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "match_iou": self.match_iou,
            "negatives_per_positive": self.negatives_per_positive,
            "min_negatives": self.min_negatives,
        }
