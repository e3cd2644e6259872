"""A network's output layers, and how to adapt them to a different list of classes."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
from keras import ops

from tfdet.layers.blocks import ConvBlock, walk
from tfdet.ops import Tensor


class Predictor(ConvBlock):
    """A float32 convolution that gives `values` numbers for each of a cell's anchors."""

    needs_float32 = True

    def __init__(self, anchors: int, values: int, kernel_size: int = 1, **kwargs: Any) -> None:
        kwargs["dtype"] = "float32"
        super().__init__(
            anchors * values, kernel_size, activation="linear", normalize=False, **kwargs
        )
        self.anchors = anchors

    def for_classes(self, sources: Sequence[int | None]) -> Self:
        """Return a built layer for a new list of classes.

        New class `i` copies the weights of old class `sources[i]`, or is initialised afresh if that
        is None. A layer with no class outputs returns itself.
        """
        return self

    def _remade(self, kept: Mapping[int, int], **changes: Any) -> Self:
        """Return a copy with a changed config. `kept` maps each anchor's new outputs to old."""
        layer = self.from_config(self.get_config() | changes)
        layer.build((None, None, None, self.kernel.shape[2]))
        for old, new in zip(self.weights, layer.weights, strict=True):
            before, after = (
                w.numpy().reshape(*w.shape[:-1], self.anchors, -1).copy() for w in (old, new)
            )
            after[..., list(kept)] = before[..., list(kept.values())]
            new.assign(after.reshape(new.shape))
        return layer

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, "anchors": self.anchors}


@keras.saving.register_keras_serializable("tfdet")
class AnchorOutput(Predictor):
    """A predictor whose output is reshaped to `(batch, rows * columns * anchors, values)`."""

    def build(self, input_shape: Sequence[int]) -> None:
        super().build(input_shape)
        # Small weights keep the first predictions close to the anchors, even for large features.
        self.kernel.assign(self.kernel * 0.1)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        return ops.reshape(super().call(x), (ops.shape(x)[0], -1, self.filters // self.anchors))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        batch, rows, columns, _ = input_shape
        return (
            batch,
            rows and columns and rows * columns * self.anchors,
            self.filters // self.anchors,
        )

    def get_config(self) -> dict[str, Any]:
        values = self.filters // self.anchors
        return super().get_config() | {"values": values, "kernel_size": self.kernel_size}


@keras.saving.register_keras_serializable("tfdet")
class SlotOutput(AnchorOutput):
    """A predictor with `per_slot` values for each slot of a softmax.

    The slots are the background, then the classes, then any spare slots. A spare slot has no class
    but takes part in the softmax. torchvision's COCO models have 10, for unused category IDs.
    """

    def __init__(self, anchors: int, slots: int, per_slot: int = 1, **kwargs: Any) -> None:
        super().__init__(anchors, **kwargs | {"values": slots * per_slot})
        self.per_slot = per_slot

    def for_classes(self, sources: Sequence[int | None]) -> Self:
        slots = {0: 0} | {1 + new: 1 + old for new, old in enumerate(sources) if old is not None}
        kept = {
            new * self.per_slot + i: old * self.per_slot + i
            for new, old in slots.items()
            for i in range(self.per_slot)
        }
        return self._remade(kept, slots=1 + len(sources))

    def get_config(self) -> dict[str, Any]:
        slots = self.filters // self.anchors // self.per_slot
        return super().get_config() | {"slots": slots, "per_slot": self.per_slot}


def knows_a_class(model: keras.Model) -> bool:
    """Return whether any class output is trained, judging by whether its bias has changed."""
    own = range(len(model.class_names))
    return any(
        (
            layer.for_classes(own).bias.numpy() != layer.for_classes([None] * len(own)).bias.numpy()
        ).any()
        for layer in walk(model)
        if isinstance(layer, Predictor)
    )


def copy_of(network: keras.Model) -> keras.Model:
    copy = keras.models.clone_model(network)
    copy.set_weights(network.get_weights())
    return copy


def copy_for_classes(network: keras.Model, sources: Sequence[int | None]) -> keras.Model:
    """Return a copy of `network` that shares no weights with it, with new output layers."""
    return keras.models.clone_model(
        copy_of(network),
        clone_function=lambda layer: (
            layer.for_classes(sources) if isinstance(layer, Predictor) else layer
        ),
    )
