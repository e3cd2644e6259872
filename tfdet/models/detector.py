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
"""The version stored in `.keras` files. Increase it when an older tfdet would misread them."""


class Detector(HasAnchors, Fits):
    """A Keras model that detects objects. It is the base class of every model family.

    Get one from `tfdet.load` or a builder such as `tfdet.build_yolov3`. Calling it returns the
    network's raw outputs, whereas `detect` and `predict` return boxes after NMS.

    To add a family, subclass it and implement `default_loss`. Also override `decode`, unless
    calling `decoder` on the raw outputs already gives boxes and scores.

    Args:
        network: A functional model from RGB 0-255 images to raw outputs. It must have a layer named
            "backbone".
        decoder: The constants, such as anchors and strides, that `decode` and the loss need besides
            the raw outputs. None if they need none.
        settings: The class names, input size, resize rule and NMS settings.
        **kwargs: Passed to `keras.Model`, for example `name`.

    Example:
        ```python
        model = tfdet.load("runs/cells/model.keras")
        print(model.class_names, model.input_size)
        found = model.detect("photo.jpg")
        ```
    """

    family: str
    """The name of the model family, which is its key in `RECIPES`."""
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
        """Return an uncompiled model that shares this model's layers and weights."""
        return self._rebuilt(self.settings)

    def copy(self) -> Self:
        """Return an uncompiled copy with its own weights, made under the current strategy."""
        return self._rebuilt(self.settings, copy_of)

    def with_classes(self, class_names: Sequence[str]) -> Self:
        """Return a copy of the model for a different list of classes.

        A class that the model already has keeps its trained outputs. The outputs of new classes are
        initialised afresh, and all other weights are copied.

        Args:
            class_names: The classes of the copy, in label order.

        Returns:
            An uncompiled model that shares no weights with this one.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            model = model.with_classes(["RBC", "WBC", "Parasite"])
            ```
        """
        sources = match_names(class_names, self.class_names)
        parents = self.settings.parents and pruned(self.settings.parents, sources)
        settings = replace(self.settings, class_names=tuple(class_names), parents=parents)
        if new := [name for name, old in zip(class_names, sources, strict=True) if old is None]:
            note(f"Reset the class outputs for {', '.join(new)}; every other weight is kept.")
        if dropped := len(self.class_names) - len({*sources} - {None}):
            note(f"Dropped {dropped} of the model's {len(self.class_names)} classes.")
        return self._rebuilt(settings, lambda network: copy_for_classes(network, sources))

    def _networks(self) -> dict[str, keras.Model]:
        """Return the networks that hold the weights, keyed by their argument in `__init__`."""
        return {"network": self.network}

    def _rebuilt(
        self, settings: Settings, change: Callable[[keras.Model], keras.Model] = lambda same: same
    ) -> Self:
        networks = {name: change(network) for name, network in self._networks().items()}
        model = type(self)(decoder=self.decoder, settings=settings, name=self.name, **networks)
        model.precision = self._precision
        return model

    def freeze(self, up_to_stride: int) -> None:
        """Freeze the parts of the backbone that gain little from fine-tuning.

        These are the early layers, all batch normalisation and all depthwise convolutions. The
        backbone's other convolutions become trainable. Call `compile` afterwards.

        Args:
            up_to_stride: Convolutions whose output stride is at most this are frozen. For example,
                8 freezes the early stages, and 32 freezes the whole of most backbones.

        Raises:
            TfdetError: If the backbone is a Keras model that you supplied.

        Example:
            ```python
            model = tfdet.build_yolov3(variant="lite", num_classes=3)
            model.freeze(up_to_stride=8)
            ```
        """
        if any(isinstance(layer, keras.Model) for layer in self.backbone.layers):
            raise TfdetError(
                "A backbone of your own cannot be frozen by stride. Set each layer's `trainable` "
                "yourself."
            )
        freeze_for_fine_tuning(self.backbone, up_to_stride)

    def unfreeze(self) -> None:
        """Make every layer trainable, as `model.trainable = True` does. Call `compile` afterwards.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            model.unfreeze()
            ```
        """
        self.trainable = True

    def __setattr__(self, name: str, value: Any) -> None:
        # Keras ignores an unchanged value, even if some sublayers have a different one.
        if name == "trainable":
            for layer in (self, *walk(self)):
                keras.Layer.trainable.fset(layer, value)
        else:
            super().__setattr__(name, value)
        if name == "settings":  # the compiled graphs hold some of them as constants
            self._forget_graphs(training_too=False)

    def candidates(self, images: Tensor, extent: Tensor = None) -> tuple[Tensor, Tensor]:
        """Return all boxes before NMS, clipped to the image, and their class scores.

        Args:
            images: `(batch, height, width, 3)` RGB images from 0 to 255.
            extent: The height and width of `images` without their padding.
        """
        extent = ops.shape(images)[1:3] if extent is None else extent
        return self._within(extent, *self.decode(self(images), extent))

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(batch, n, 4)` or `(batch, n, classes, 4)` boxes, and their class scores."""
        return self.decoder(outputs)

    def _within(self, extent: Tensor, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Clip the boxes to `extent`, and drop the scores of output slots that have no class."""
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
        """Run NMS with the model's settings on one image's candidates. See `select_detections`."""
        # With a class hierarchy, one object's boxes may have different labels ("dog", "poodle").
        within_class = self.settings.parents is None
        single_label = self.settings.single_label
        return select_detections(
            boxes, scores, score, iou, limit, self.settings.vote, within_class, single_label, wanted
        )

    def export(self, filepath: PathLike, format: str | None = None, **options: Any) -> Path:
        """Export the model as a TFLite file or as a SavedModel for TensorFlow Serving.

        Args:
            filepath: Where to write. A path that ends in `.tflite` gives a TFLite file, and any
                other gives a SavedModel in exactly that folder, with no version subfolder.
            format: "litert" or "tf_saved_model". It must agree with `filepath`, and is inferred
                from it by default.
            **options: The keyword arguments of `tfdet.export_tflite` or `tfdet.export_saved_model`,
                such as `size` and `score`. Keras's `verbose` is ignored.

        Returns:
            The path that was written.

        Raises:
            TfdetError: If the format, the path or an option is invalid, or if Keras's backend is
                not TensorFlow.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            model.export("model.tflite")
            ```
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
