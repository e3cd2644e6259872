"""The losses of YOLOv2 and YOLOv3, each with a "paper" and a "tuned" recipe."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tfdet.common.errors import check_choice
from tfdet.models.loss import DetectionLoss, binary_cross_entropy
from tfdet.models.yolo.assign import assign_one, assign_several
from tfdet.models.yolo.decoder import Logits, YoloDecoder
from tfdet.ops import Tensor, replicas
from tfdet.ops.boxes import centres, complete_iou, iou, sizes
from tfdet.ops.matching import gather_rows

BOX_WEIGHT, CLASS_WEIGHT = 2.5, 0.5
"""The weights of the box and class losses in the tuned recipe, relative to objectness."""
REGION_OBJECT_WEIGHT = 5.0
LEAST_BELIEF = 0.5


class AnchorLoss(DetectionLoss):
    """The code shared by `YoloV2Loss` and `YoloV3Loss`.

    A subclass supplies the class loss, and the centre and objectness terms of the paper recipe.
    """

    part_names = ("box_loss", "objectness_loss", "class_loss")

    def __init__(
        self, recipe: str, ignore_iou: float, decoder: YoloDecoder | None, name: str | None
    ) -> None:
        super().__init__(decoder, name)
        check_choice("recipe", recipe, ("tuned", "paper"))
        self.recipe = recipe
        self.ignore_iou = ignore_iou

    def compute(
        self, boxes: Tensor, labels: Tensor, outputs: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        decoder, outputs = self.required_decoder(), keras.tree.flatten(outputs)
        raw, grid = decoder.flatten(outputs), decoder.grid(outputs)
        predicted, objectness = decoder.boxes(raw, grid), ops.squeeze(raw.objectness, -1)
        fixed = ops.stop_gradient(predicted)
        located = _image_labels(boxes, labels) < 0
        assign = assign_one if self.recipe == "paper" else assign_several
        owners = assign(decoder, outputs, boxes, ops.where(located, labels, -1), fixed)
        matched = ops.cast(owners >= 0, "float32")
        targets = gather_rows(boxes, ops.maximum(owners, 0))
        quality = matched * iou(fixed, targets)
        class_loss = self._class_loss(raw, boxes, labels, owners)
        images = replicas.divisor(ops.shape(boxes)[0])

        if self.recipe == "paper":
            _, rows, columns, _ = ops.shape(outputs[0])
            image_area = ops.cast(rows * columns, "float32") * decoder.strides[0] ** 2
            small_box_weight = 2 - ops.prod(sizes(targets), axis=-1) / image_area
            offsets = centres(targets) / grid.strides - grid.cells
            centre_error = self._centre_error(raw, decoder.offsets(raw, grid) - offsets)
            size_error = raw.size - ops.log(ops.maximum(sizes(targets), 1e-3) / grid.anchors)
            squares = ops.sum(ops.square(centre_error) + ops.square(size_error), axis=-1)
            box_loss = matched * small_box_weight * squares / 2
            overlap = ops.max(iou(fixed[:, None], boxes[:, :, None]), axis=1)
            counted = ops.where(overlap > self.ignore_iou, matched, 1.0)
            objectness_loss = counted * self._objectness_loss(objectness, matched, quality)
            divisor = images
        else:
            box_loss = BOX_WEIGHT * matched * (1 - complete_iou(predicted, targets))
            objectness_loss = binary_cross_entropy(quality, objectness)
            divisor = replicas.divisor(ops.sum(matched))
            # An image without boxes trains only one prediction, which gets a whole image's weight.
            class_loss *= ops.where(located, CLASS_WEIGHT, divisor / images)
        objectness_loss *= ops.cast(located, "float32")
        return tuple(ops.sum(part) / divisor for part in (box_loss, objectness_loss, class_loss))

    def _class_loss(self, raw: Logits, boxes: Tensor, labels: Tensor, owners: Tensor) -> Tensor:
        raise NotImplementedError

    def _centre_error(self, raw: Logits, error: Tensor) -> Tensor:
        raise NotImplementedError

    def _objectness_loss(self, logits: Tensor, matched: Tensor, quality: Tensor) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"recipe": self.recipe, "ignore_iou": self.ignore_iou}


@keras.saving.register_keras_serializable("tfdet")
class YoloV3Loss(AnchorLoss):
    """YOLOv3's box, objectness and class losses.

    Identical ground-truth boxes are treated as one object with several labels.

    Args:
        recipe: "tuned" matches up to nine predictions to each object, uses a CIoU box loss and the
            IoU as the objectness target, and averages over the matches. "paper" is Darknet's loss.
            It matches one anchor to each object, uses squared errors for boxes and cross-entropy
            for the rest, and sums over each image.
        ignore_iou: In the "paper" recipe, an unmatched prediction has no objectness loss if its IoU
            with any object is above this.
        decoder: The model's `decoder`. `compile` sets it, so pass it only if you call the loss
            yourself.
        name: The name of the loss.

    Raises:
        TfdetError: If the recipe is unknown.

    Example:
        ```python
        model = tfdet.load("runs/cells/model.keras")
        model.compile(loss=tfdet.losses.YoloV3Loss("paper", ignore_iou=0.7))
        ```
    """

    def __init__(
        self,
        recipe: str = "tuned",
        ignore_iou: float = 0.5,
        decoder: YoloDecoder | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(recipe, ignore_iou, decoder, name)

    def _class_loss(self, raw: Logits, boxes: Tensor, labels: Tensor, owners: Tensor) -> Tensor:
        same = ops.cast(ops.all(boxes[:, :, None] == boxes[:, None], axis=-1), "float32")
        one_hot = labels[..., None] == ops.arange(raw.classes.shape[-1], dtype="int32")
        multi_hot = ops.minimum(ops.matmul(same, ops.cast(one_hot, "float32")), 1.0)
        losses = binary_cross_entropy(gather_rows(multi_hot, ops.maximum(owners, 0)), raw.classes)
        return ops.cast(owners >= 0, "float32") * ops.sum(losses, axis=-1)

    def _centre_error(self, raw: Logits, error: Tensor) -> Tensor:
        # Darknet passes this error to the logit unchanged, without the sigmoid's slope.
        return raw.centre + ops.stop_gradient(error - raw.centre)

    def _objectness_loss(self, logits: Tensor, matched: Tensor, quality: Tensor) -> Tensor:
        return binary_cross_entropy(matched, logits)


@keras.saving.register_keras_serializable("tfdet")
class YoloV2Loss(AnchorLoss):
    """The region loss of YOLOv2 and YOLO9000.

    If the classes form a tree, the class loss covers the label and all its ancestors.

    An image whose only box is `[0, 0, inf, inf]` has a class but no known location. It has only a
    class loss, on the prediction that is most confident of that class.

    Args:
        recipe: "tuned" matches up to nine predictions to each object, uses a CIoU box loss and the
            IoU as the objectness target, and averages over the matches. "paper" matches one anchor
            to each object, uses squared errors for boxes and objectness, and sums over each image.
            Its objectness target is the IoU, with five times the weight on a match.
        ignore_iou: In the "paper" recipe, an unmatched prediction has no objectness loss if its IoU
            with any object is above this.
        decoder: The model's `decoder`. `compile` sets it, so pass it only if you call the loss
            yourself.
        name: The name of the loss.

    Raises:
        TfdetError: If the recipe is unknown.

    Example:
        ```python
        model = tfdet.build_yolov2(num_classes=3, variant="tiny")
        model.compile(loss=tfdet.losses.YoloV2Loss("paper"))
        ```
    """

    def __init__(
        self,
        recipe: str = "tuned",
        ignore_iou: float = 0.6,
        decoder: YoloDecoder | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(recipe, ignore_iou, decoder, name)

    def _class_loss(self, raw: Logits, boxes: Tensor, labels: Tensor, owners: Tensor) -> Tensor:
        image_labels = _image_labels(boxes, labels)
        wanted = ops.where(
            image_labels < 0, gather_rows(labels, ops.maximum(owners, 0)), image_labels
        )
        is_wanted = wanted[..., None] == ops.arange(raw.classes.shape[-1], dtype="int32")
        likelihood = ops.sum(
            ops.where(is_wanted, self.decoder.log_probabilities(raw.classes), 0.0), axis=-1
        )
        # The floor favours predictions with high objectness. Without it, a class that has no boxes
        # is learnt by a prediction that never detects anything.
        belief = ops.exp(likelihood) + (LEAST_BELIEF if self.recipe == "tuned" else 0)
        surest = ops.argmax(belief * ops.sigmoid(raw.objectness[..., 0]), axis=1, keepdims=True)
        is_surest = surest == ops.arange(ops.shape(owners)[1], dtype="int32")
        return ops.where(ops.where(image_labels < 0, owners >= 0, is_surest), -likelihood, 0.0)

    def _centre_error(self, raw: Logits, error: Tensor) -> Tensor:
        return error

    def _objectness_loss(self, logits: Tensor, matched: Tensor, quality: Tensor) -> Tensor:
        weights = 1 + (REGION_OBJECT_WEIGHT - 1) * matched
        return weights * ops.square(ops.sigmoid(logits) - quality) / 2


def _image_labels(boxes: Tensor, labels: Tensor) -> Tensor:
    """Return `(batch, 1)`: the class of each image that has no boxes, and -1 for the others."""
    return ops.max(ops.where(ops.all(boxes == 0, axis=-1), labels, -1), axis=1, keepdims=True)
