"""What the losses of all families share."""

from typing import Any

import keras
from keras import ops

from tfdet.errors import TfdetError
from tfdet.ops import Tensor


def targets(y_true: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Return float32 boxes and int32 labels. Padding has label -1 and an all-zero box."""
    boxes = ops.cast(ops.convert_to_tensor(y_true["boxes"]), "float32")
    labels = ops.cast(ops.convert_to_tensor(y_true["labels"]), "int32")
    # One more row of padding, so that a batch with no objects at all is no special case.
    labels = ops.pad(labels, [(0, 0), (0, 1)], constant_values=-1)
    return ops.where(labels[..., None] >= 0, ops.pad(boxes, [(0, 0), (0, 1), (0, 0)]), 0.0), labels


def binary_cross_entropy(target: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - target * logits


def softmax_cross_entropy(slots: Tensor, logits: Tensor) -> Tensor:
    return ops.sparse_categorical_crossentropy(slots, logits, from_logits=True)


class DetectionLoss(keras.losses.Loss):
    """A loss that assigns its own targets and is the sum of named parts.

    `y_true` is `{"boxes": (batch, n, 4), "labels": (batch, n)}`, in pixels of the input and padded
    with label -1. `y_pred` is the network's raw output.

    Args:
        decoder: The model's `decoder`, for a loss that needs it. `Detector.compile` fills it in.
    """

    part_names: tuple[str, ...]

    def __init__(self, decoder: Any = None, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32")
        self.decoder = decoder
        self.seeds: keras.random.SeedGenerator | None = None
        """For a loss that samples. `compile` lends it the model's, as only layers have state."""

    def parts(self, y_true: dict[str, Tensor], y_pred: Any) -> dict[str, Tensor]:
        """Return a scalar for each of `part_names`."""
        return dict(zip(self.part_names, self.compute(*targets(y_true), y_pred), strict=True))

    def compute(self, boxes: Tensor, labels: Tensor, outputs: Any) -> tuple[Tensor, ...]:
        """Return the parts. Replicas' results are averaged, so divide by `replicas.divisor`."""
        raise NotImplementedError

    def required_decoder(self) -> Any:
        if self.decoder is None:
            raise TfdetError(
                "Give this loss to `model.compile`, or pass it `decoder=model.decoder`."
            )
        return self.decoder

    def call(self, y_true: dict[str, Tensor], y_pred: Any) -> Tensor:
        return sum(self.parts(y_true, y_pred).values())

    def __call__(self, y_true: dict[str, Tensor], y_pred: Any, sample_weight: Any = None) -> Tensor:
        # The base class would cast the labels to float and expect like structures.
        if sample_weight is not None:
            raise TfdetError("Detection losses take no sample weights.")
        return self.call(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "decoder": keras.saving.serialize_keras_object(self.decoder)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> DetectionLoss:
        return cls(**config | {"decoder": keras.saving.deserialize_keras_object(config["decoder"])})
