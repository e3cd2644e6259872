"""The base class and helpers of every family's loss."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from tfdet.common.errors import TfdetError
from tfdet.ops import Tensor
from tfdet.ops.boxes import sizes


def targets(y_true: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Return the ground truth as float32 boxes and int32 labels, with uniform padding.

    A row is padding if its label is negative or its box has no area. It is returned with the label
    -1 and an all-zero box. An infinite box means that the class is somewhere in the image. It keeps
    its label, and its box becomes all zeros.
    """
    boxes = ops.cast(ops.convert_to_tensor(y_true["boxes"]), "float32")
    labels = ops.cast(ops.convert_to_tensor(y_true["labels"]), "int32")
    is_real = (labels >= 0) & ops.all(sizes(boxes) > 0, axis=-1)
    is_located = is_real & ops.all(ops.isfinite(boxes), axis=-1)
    boxes, labels = ops.where(is_located[..., None], boxes, 0.0), ops.where(is_real, labels, -1)
    # Add one row of padding, so that a batch without objects needs no special handling.
    labels = ops.pad(labels, [(0, 0), (0, 1)], constant_values=-1)
    return ops.pad(boxes, [(0, 0), (0, 1), (0, 0)]), labels


def binary_cross_entropy(target: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - target * logits


def softmax_cross_entropy(slots: Tensor, logits: Tensor) -> Tensor:
    return ops.sparse_categorical_crossentropy(slots, logits, from_logits=True)


def part_weights(names: Sequence[str], loss_weights: Any) -> list[float]:
    """Return one weight for each named part of a loss, given `compile`'s `loss_weights`."""
    weights: Any = 1 if loss_weights is None else loss_weights
    if isinstance(weights, Mapping):
        by_name = {key if key in names else f"{key}_loss": x for key, x in weights.items()}
        weights = [by_name.pop(name, 1) for name in names] + list(by_name)
    elif np.ndim(weights) == 0:
        weights = [weights] * len(names)
    if len(weights) != len(names) or not all(isinstance(each, Real) for each in weights):
        raise TfdetError(
            f"loss_weights takes a number for each of {', '.join(names)}, by name or in that "
            f"order, not {loss_weights!r}."
        )
    return list(map(float, weights))


class DetectionLoss(keras.losses.Loss):
    """The base class of the detection losses. Each is a sum of named parts, which `fit` logs.

    `y_true` is `{"boxes": (batch, n, 4), "labels": (batch, n)}`, with boxes as `x0, y0, x1, y1` in
    input pixels. Padding rows have the label -1 or an empty box. `y_pred` is the network's raw
    output. The loss itself matches the predictions to the ground truth.

    To write your own, set `part_names` and implement `compute`.

    Args:
        decoder: The model's `decoder`, for a loss that needs it. `Detector.compile` sets it, so
            pass it only if you call the loss yourself.
        name: The name of the loss.

    Example:
        ```python
        class OutputPenalty(tfdet.losses.DetectionLoss):
            part_names = ("penalty_loss",)

            def compute(self, boxes, labels, outputs):
                return (sum(keras.ops.mean(x**2) for x in keras.tree.flatten(outputs)),)
        ```
    """

    part_names: tuple[str, ...]

    def __init__(self, decoder: Any = None, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32")
        self.decoder = decoder
        self.seeds: keras.random.SeedGenerator | None = None
        """Seeds for random sampling. `compile` sets the model's, as only layers can own state."""

    def __copy__(self) -> Self:
        # Keras would copy it through its config, which lacks the arguments of a subclass.
        copy = object.__new__(type(self))
        copy.__dict__ |= vars(self)
        return copy

    def parts(self, y_true: dict[str, Tensor], y_pred: Any) -> dict[str, Tensor]:
        """Return a scalar for each of `part_names`."""
        return dict(zip(self.part_names, self.compute(*targets(y_true), y_pred), strict=True))

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Any) -> tuple[Tensor, ...]:
        """Return a scalar for each of `part_names`, in that order.

        The replicas' results are averaged, so normalise sums with `replicas.divisor`.

        Args:
            boxes: `(batch, objects, 4)` ground-truth boxes. Padding is all zeros.
            labels: `(batch, objects)` class indices. Padding is -1.
            outputs: The network's raw outputs.
        """
        raise NotImplementedError

    def required_decoder(self) -> Any:
        if self.decoder is None:
            raise TfdetError(
                "This loss needs the model's decoder. Give the loss to `model.compile`, or pass it "
                "`decoder=model.decoder`."
            )
        return self.decoder

    def call(self, y_true: dict[str, Tensor], y_pred: Any) -> Tensor:
        return sum(self.parts(y_true, y_pred).values())

    def __call__(self, y_true: dict[str, Tensor], y_pred: Any, sample_weight: Any = None) -> Tensor:
        # Keras's version would cast the labels to float, and needs `y_true` and `y_pred` to have
        # the same structure.
        if sample_weight is not None:
            raise TfdetError("Detection losses take no sample weights. Remove `sample_weight`.")
        return self.call(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "decoder": keras.saving.serialize_keras_object(self.decoder)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> DetectionLoss:
        return cls(**config | {"decoder": keras.saving.deserialize_keras_object(config["decoder"])})
