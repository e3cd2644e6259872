"""The steps between Faster R-CNN's stages: choosing proposals and pooling their features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras import ops

from tfdet.models.decoder import Decoder
from tfdet.ops import Tensor
from tfdet.ops.boxes import clip, sizes
from tfdet.ops.deltas import MIN_SIDE, PLAIN, decode
from tfdet.ops.matching import gather_rows
from tfdet.ops.nms import best, nms, set_apart
from tfdet.ops.roi import roi_align, roi_pool

PROPOSALS_PER_DETECTION = 1.5


@keras.saving.register_keras_serializable("tfdet")
@dataclass(frozen=True)
class RegionDecoder(Decoder):
    """Turns the RPN's outputs into proposals, and pools features for the second stage.

    Attributes:
        strides: The strides of the feature maps that regions are pooled from.
        align: Whether to use RoIAlign. If False, RoI max pooling is used.
        count: The number of proposals that the second stage receives at inference.
        per_level: The number of top-scoring anchors from each level that go into NMS.
        iou: The IoU threshold of that NMS, which treats each level separately.
        weigh_scores: Whether to multiply each class score by its proposal's objectness.
    """

    strides: Sequence[int]
    align: bool = True
    count: int = 1000
    per_level: int = 1000
    iou: float = 0.7
    weigh_scores: bool = False

    def with_count(self, count: int) -> RegionDecoder:
        return replace(self, count=count, per_level=max(count, self.per_level))

    def with_room_for(self, detections: int) -> RegionDecoder:
        """Return a decoder with enough proposals for that many objects in an image."""
        if (count := int(PROPOSALS_PER_DETECTION * detections)) <= self.count:
            return self
        return replace(self, count=count, per_level=max(2 * count, self.per_level))

    def propose(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(batch, count, 4)` boxes and their objectness, best first, padded with zeros."""
        boxes, scores = [], []
        levels = zip(outputs["objectness"], outputs["deltas"], outputs["anchors"], strict=True)
        for objectness, deltas, anchors in levels:
            logits, rows = best(ops.stop_gradient(objectness[..., 0]), self.per_level)
            deltas = gather_rows(ops.stop_gradient(deltas), rows)
            boxes.append(decode(deltas, gather_rows(anchors, rows), PLAIN))
            scores.append(ops.sigmoid(logits))
        level = ops.concatenate(
            [ops.full(ops.shape(x)[1:], i, "int32") for i, x in enumerate(scores)]
        )
        clipped = clip(ops.concatenate(boxes, axis=1), extent[0], extent[1])
        merits = ops.where(has_area(clipped), ops.concatenate(scores, axis=1), -1.0)

        def suppress(image: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            boxes, scores = image
            kept, count = nms(set_apart(boxes, level), scores, -0.5, self.iou, self.count)
            real = ops.cast(np.arange(self.count, dtype="int32") < count, "float32")
            return ops.take(boxes, kept, axis=0) * real[:, None], ops.take(scores, kept) * real

        if clipped.shape[0] == 1:  # avoid a loop, which mobile runtimes do not support
            proposals, objectness = suppress((clipped[0], merits[0]))
            return proposals[None], objectness[None]
        return ops.map(suppress, (clipped, merits))

    def pool(self, features: Sequence[Tensor], rois: Tensor) -> Tensor:
        if self.align:
            return roi_align(features, self.strides, rois)
        return roi_pool(features[0], self.strides[0], rois)


def has_area(boxes: Tensor) -> Tensor:
    """Return a mask that is True for real regions and False for padding."""
    return ops.min(sizes(boxes), axis=-1) >= MIN_SIDE
