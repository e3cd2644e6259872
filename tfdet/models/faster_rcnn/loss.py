"""The losses of Faster R-CNN's two stages, separately and combined."""

from typing import Any

import keras
from keras import ops

from tfdet.common.errors import TfdetError
from tfdet.models.anchors import joined
from tfdet.models.faster_rcnn.regions import has_area
from tfdet.models.loss import DetectionLoss, binary_cross_entropy, softmax_cross_entropy
from tfdet.ops import Tensor, replicas
from tfdet.ops.deltas import MAGNIFIED, PLAIN, encode, smooth_l1
from tfdet.ops.matching import IGNORED, gather_rows, match_anchors, match_by_threshold, overlaps
from tfdet.ops.sampling import balanced_sample

RPN_IOUS = (0.3, 0.7)
HEAD_IOU = 0.5
RPN_POSITIVE_SHARE, HEAD_POSITIVE_SHARE = 0.5, 0.25
BETA = 1 / 9


@keras.saving.register_keras_serializable("tfdet")
class RPNLoss(DetectionLoss):
    """The loss of Faster R-CNN's region proposal network (RPN).

    It is a binary cross-entropy for objectness and a smooth L1 loss for boxes, on a random sample
    of each image's anchors of which up to half are positive. An anchor is positive if its IoU with
    an object is at least 0.7, or if it is an object's best anchor. Otherwise it is negative below
    an IoU of 0.3, and ignored above.

    Args:
        anchors: The number of anchors to sample in each image.
        **kwargs: Passed to `DetectionLoss`, for example `name`.

    Example:
        ```python
        model = tfdet.build_faster_rcnn(num_classes=3, variant="lite")
        model.proposer().compile(loss=tfdet.losses.RPNLoss(anchors=128))
        ```
    """

    part_names: tuple[str, ...] = ("objectness_loss", "proposal_loss")

    def __init__(self, anchors: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.anchors = anchors

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Any) -> tuple[Tensor, ...]:
        logits, deltas, anchors = joined(outputs, "objectness", "deltas", "anchors")
        owners = match_anchors(boxes, anchors, *RPN_IOUS)
        drawn, real = balanced_sample(owners, self.anchors, RPN_POSITIVE_SHARE, self.seeds)
        logits, deltas, anchors, owners = (
            gather_rows(values, drawn) for values in (logits, deltas, anchors, owners)
        )
        positive = ops.cast(owners >= 0, "float32")
        targets = encode(gather_rows(boxes, ops.maximum(owners, 0)), anchors, PLAIN)
        return (
            _mean(binary_cross_entropy(positive, logits[..., 0]), real),
            _mean(positive * smooth_l1(deltas, targets, BETA), real),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"anchors": self.anchors}


@keras.saving.register_keras_serializable("tfdet")
class FastRCNNLoss(DetectionLoss):
    """The loss of Faster R-CNN's second stage, the Fast R-CNN head.

    It is a softmax cross-entropy for classes and a smooth L1 loss for boxes, on a random sample of
    each image's regions of which up to a quarter are positive (an IoU of at least 0.5).

    The model draws the regions with `sample`, runs its head on them, and adds `regions`,
    `region_logits` and `region_deltas` to its outputs. To train on your own proposals, add
    `"proposals"` to the targets, as `(batch, n, 4)` boxes padded with zeros.

    Args:
        regions: The number of regions to sample in each image.
        proposals: The number of RPN proposals to sample from.
        by_object: Whether to give each object an equal share of the positive regions. Otherwise
            small objects, which get few proposals early in training, are seldom sampled.
        **kwargs: Passed to `DetectionLoss`, for example `name`.

    Example:
        ```python
        model = tfdet.build_faster_rcnn(num_classes=3, variant="lite")
        model.compile(loss=tfdet.losses.FastRCNNLoss(regions=128))
        ```
    """

    part_names: tuple[str, ...] = ("class_loss", "box_loss")

    def __init__(
        self, regions: int = 512, proposals: int = 2000, by_object: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.regions = regions
        self.proposals = proposals
        self.by_object = by_object

    def sample(self, boxes: Tensor, proposals: Tensor) -> Tensor:
        """Sample `(batch, regions, 4)` zero-padded boxes from the proposals and ground truth."""
        pool = ops.concatenate([proposals, boxes], axis=1)
        owners = _match_regions(boxes, pool)
        drawn, real = balanced_sample(
            owners, self.regions, HEAD_POSITIVE_SHARE, self.seeds, self.by_object
        )
        return gather_rows(pool, drawn) * ops.cast(real, "float32")[..., None]

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Any) -> tuple[Tensor, ...]:
        if "regions" not in outputs:
            raise TfdetError(
                "This loss needs the outputs of both stages: give it to a Faster R-CNN's "
                "`compile`, or call `model.compute_loss(x, y, model(x))`."
            )
        regions, logits = outputs["regions"], outputs["region_logits"]
        owners = _match_regions(boxes, regions)
        real, positive, owners = owners != IGNORED, owners >= 0, ops.maximum(owners, 0)
        slots = ops.where(positive, 1 + gather_rows(labels, owners), 0)
        own_slot = ops.one_hot(slots, logits.shape[-1], dtype="float32")[..., None]
        deltas = ops.sum(outputs["region_deltas"] * own_slot, axis=2)
        targets = encode(gather_rows(boxes, owners), regions, MAGNIFIED)
        return (
            _mean(softmax_cross_entropy(slots, logits), real),
            _mean(ops.cast(positive, "float32") * smooth_l1(deltas, targets, BETA), real),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "regions": self.regions,
            "proposals": self.proposals,
            "by_object": self.by_object,
        }


@keras.saving.register_keras_serializable("tfdet")
class FasterRCNNLoss(RPNLoss, FastRCNNLoss):
    """The sum of `RPNLoss` and `FastRCNNLoss`, which trains both stages together.

    Args:
        anchors: The number of anchors to sample in each image for the RPN.
        **kwargs: The second stage's options: `regions` (how many to sample in each image, 512 by
            default), `proposals` (how many to sample from, 2000 by default) and `by_object`
            (whether objects get equal shares of the sample). `name` is also accepted.

    Example:
        ```python
        model = tfdet.build_faster_rcnn(num_classes=3, variant="lite")
        model.compile(loss=tfdet.losses.FasterRCNNLoss(anchors=256, regions=128))
        ```
    """

    part_names = RPNLoss.part_names + FastRCNNLoss.part_names

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Any) -> tuple[Tensor, ...]:
        first = RPNLoss.compute(self, boxes, labels, outputs)
        return first + FastRCNNLoss.compute(self, boxes, labels, outputs)


def _match_regions(boxes: Tensor, regions: Tensor) -> Tensor:
    owners = match_by_threshold(overlaps(boxes, regions), HEAD_IOU)
    return ops.where(has_area(regions), owners, IGNORED)


def _mean(losses: Tensor, real: Tensor) -> Tensor:
    weights = ops.cast(real, "float32")
    return ops.sum(losses * weights) / replicas.divisor(ops.sum(weights))
