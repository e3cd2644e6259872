"""The Keras model that every family builds on."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import keras
from keras import ops

from tfdet.backbones.freeze import allowing_unfreezing, freeze_for_fine_tuning
from tfdet.common.class_names import COCO_CLASSES, match_names
from tfdet.common.console import note
from tfdet.common.errors import TfdetError, check_format
from tfdet.common.files import PathLike
from tfdet.common.word_tree import pruned
from tfdet.imaging.settings import Settings
from tfdet.layers.blocks import walk
from tfdet.models.anchors import HasAnchors
from tfdet.models.fitting import Fits
from tfdet.models.predictors import copy_for_classes, copy_of
from tfdet.ops import Tensor
from tfdet.ops.boxes import clip
from tfdet.ops.nms import select_detections

FORMAT_VERSION = 2
"""Of `.keras` files. Raise it when an older tfdet would misread them."""


class Detector(HasAnchors, Fits):
    """A functional network with what turns its raw outputs into named boxes.

    A family subclasses this with its loss and, unless `decoder` does it all, its `decode`.

    Args:
        network: From RGB 0-255 images to raw head tensors, with a layer named "backbone".
        decoder: What `decode` and the loss need to know beyond those tensors, if anything.
        settings: The class names, input size, resize rule and thresholds.
    """

    family: str
    """Its key in `RECIPES`."""
    published_classes: Sequence[str] = COCO_CLASSES

    def __init__(
        self,
        network: keras.Model,
        decoder: Any,
        settings: Settings,
        **kwargs: Any,
    ) -> None:
        super().__init__(network.input, network.output, dtype="float32", **kwargs)
        self.decoder = decoder
        self.settings = settings

    @property
    def backbone(self) -> keras.Model:
        return allowing_unfreezing(self.get_layer("backbone"))

    @property
    def network(self) -> keras.Model:
        """The same layers as a plain Keras model."""
        return keras.Model(self.input, self.output, name="network")

    def twin(self) -> Self:
        """Return an uncompiled model with these very layers."""
        return self._rebuilt(self.settings)

    def copy(self) -> Self:
        """Return an uncompiled model with weights of its own, under the caller's strategy."""
        return self._rebuilt(self.settings, copy_of)

    def with_classes(self, class_names: Sequence[str]) -> Self:
        """Return a copy for other classes. Only the outputs for new names start afresh."""
        sources = match_names(class_names, self.class_names)
        parents = self.settings.parents and pruned(self.settings.parents, sources)
        settings = replace(self.settings, class_names=tuple(class_names), parents=parents)
        if new := [name for name, old in zip(class_names, sources, strict=True) if old is None]:
            note(f"Reset the class outputs for {', '.join(new)}; every other weight is kept.")
        if dropped := len(self.class_names) - len({*sources} - {None}):
            note(f"Dropped {dropped} of the model's {len(self.class_names)} classes.")
        return self._rebuilt(settings, lambda network: copy_for_classes(network, sources))

    def _networks(self) -> dict[str, keras.Model]:
        """Return the networks that hold its weights, by the names of `__init__`'s arguments."""
        return {"network": self.network}

    def _rebuilt(
        self, settings: Settings, change: Callable[[keras.Model], keras.Model] = lambda same: same
    ) -> Self:
        networks = {name: change(network) for name, network in self._networks().items()}
        model = type(self)(decoder=self.decoder, settings=settings, name=self.name, **networks)
        model.precision = self._precision
        return model

    def freeze(self, up_to_stride: int) -> None:
        """Fix the backbone's layers up to that stride, its normalisation and depthwise kernels."""
        if any(isinstance(layer, keras.Model) for layer in self.backbone.layers):
            raise TfdetError("In a backbone of your own, set each layer's `trainable` yourself.")
        freeze_for_fine_tuning(self.backbone, up_to_stride)

    def unfreeze(self) -> None:
        """Let every layer learn, as `model.trainable = True` does."""
        self.trainable = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "trainable":  # Keras skips an equal value, though some layers may differ
            for layer in (self, *walk(self)):
                keras.Layer.trainable.fset(layer, value)
        else:
            super().__setattr__(name, value)

    def candidates(self, images: Tensor, extent: Tensor = None) -> tuple[Tensor, Tensor]:
        """Return every box, clipped, and its class scores.

        Args:
            extent: The height and width of `images` without their padding.
        """
        extent = ops.shape(images)[1:3] if extent is None else extent
        return self._within(extent, *self.decode(self(images), extent))

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(batch, n, 4)` or `(batch, n, classes, 4)` boxes, and their class scores."""
        return self.decoder(outputs)

    def _within(self, extent: Tensor, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Clip the boxes, and drop the scores of spare slots."""
        return clip(boxes, extent[0], extent[1]), scores[..., : len(self.settings.class_names)]

    def select(
        self,
        boxes: Tensor,
        scores: Tensor,
        score: Tensor,
        iou: Tensor,
        limit: Tensor,
        wanted: Tensor = None,
    ) -> dict[str, Tensor]:
        """Run this model's kind of NMS on one image's candidates, for the `wanted` classes."""
        # In a hierarchy, one object's boxes may stop at different depths.
        within_class = self.settings.parents is None
        single_label = within_class and not self.settings.multi_label and scores.shape[1] > 1
        return select_detections(
            boxes, scores, score, iou, limit, self.settings.vote, within_class, single_label, wanted
        )

    def export(self, filepath: PathLike, format: str | None = None, **options: Any) -> Path:
        """Write a TFLite file if `filepath` ends in `.tflite`, and else a servable SavedModel.

        Args:
            format: "tf_saved_model" or "litert", which must agree with `filepath`.
        """
        from tfdet.deploy.formats import write_export  # here, because it imports TensorFlow

        options.pop("verbose", None)
        return write_export(self, Path(filepath), format, **options)

    def get_config(self) -> dict[str, Any]:
        parts = self._networks() | {"decoder": self.decoder}
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "settings": asdict(self.settings),
            **{key: keras.saving.serialize_keras_object(part) for key, part in parts.items()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        check_format("This model", config.get("format_version", 1), FORMAT_VERSION)
        arguments = {
            key: keras.saving.deserialize_keras_object(value, custom_objects)
            for key, value in config.items()
            if value is not None and key != "format_version"
        }
        arguments["settings"] = Settings(**arguments["settings"])
        return cls(decoder=arguments.pop("decoder", None), **arguments)
