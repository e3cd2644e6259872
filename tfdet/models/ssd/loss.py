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
    """SSD's loss, with hard negative mining.

    It is a smooth L1 loss on the matched default boxes, plus a softmax cross-entropy on those and
    on the unmatched boxes with the highest loss. Both are divided by the number of matches.

    Args:
        match_iou: A default box is matched to an object if their IoU is at least this. Each object
            is also matched to its best default box, whatever the IoU.
        negatives_per_positive: The number of hard negatives for each matched box in an image.
        min_negatives: The minimum number of hard negatives for an image. With the paper's 0, an
            image without objects contributes nothing.
        **kwargs: Passed to `DetectionLoss`, for example `name`.

    Example:
        ```python
        model = tfdet.build_ssdlite(num_classes=3)
        model.compile(loss=tfdet.losses.MultiBoxLoss(min_negatives=16))
        ```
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
