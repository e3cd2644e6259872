"""The Keras model that every family builds on."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from tfdet.backbones.freeze import allowing_unfreezing, freeze_for_fine_tuning
from tfdet.backbones.layers import walk
from tfdet.class_names import COCO_CLASSES, match_names
from tfdet.console import note
from tfdet.errors import TfdetError, check_choice, check_format
from tfdet.files import PathLike
from tfdet.imaging.crowding import Crowding
from tfdet.imaging.detect import Detects, Runner
from tfdet.imaging.resize import padding_colour
from tfdet.imaging.settings import LOWEST_SCORE, Settings
from tfdet.models.anchors import AnchorGrid, Anchors, share_out
from tfdet.models.graph_cache import GraphCache
from tfdet.models.inspector import Inspector, dense
from tfdet.models.keras_cv import from_keras_cv, is_keras_cv
from tfdet.models.loss import DetectionLoss, part_weights
from tfdet.models.precision import PRECISIONS, best_precision, computing_in, is_delicate
from tfdet.models.predictors import copy_for_classes, copy_of
from tfdet.models.replicated import Replicated, at_least_one
from tfdet.ops import Tensor, replicas
from tfdet.ops.boxes import clip
from tfdet.ops.nms import select_detections
from tfdet.word_tree import pruned

FORMAT_VERSION = 2
"""Of `.keras` files. Raise it when an older tfdet would misread them."""
DEFAULT_BATCH = 32
"""That of Keras's `predict`."""


class Detector(Detects, Replicated):
    """A functional network with what turns its raw outputs into named boxes.

    A family subclasses this with its loss and, unless `decoder` does it all, its `decode`.

    Args:
        network: From RGB 0-255 images to raw head tensors, with a layer named "backbone".
        decoder: What `decode` and the loss need to know beyond those tensors, if anything.
        settings: The class names, input size, resize rule and thresholds.
        head: In a two-stage family, the second network, which runs on regions.
    """

    family: str
    """Its key in `RECIPES`."""
    published_classes: Sequence[str] = COCO_CLASSES
    matches_by_overlap = True
    """Whether an anchor must overlap an object to answer for it, or only have a like shape."""
    proposes = False
    """Whether its candidates come through an NMS of their own, as a region proposer's do."""

    def __init__(
        self,
        network: keras.Model,
        decoder: Any,
        settings: Settings,
        head: keras.Model | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(network.input, network.output, dtype="float32", **kwargs)
        self.head = head
        self.decoder = decoder
        self.settings = settings
        self._precision = "auto"
        self._seeds = keras.random.SeedGenerator()
        self._inference = GraphCache()
        self._part_trackers: list[keras.Metric] = []

    def default_loss(self, recipe: str = "tuned") -> DetectionLoss:
        raise NotImplementedError

    @property
    def layers(self) -> list[keras.Layer]:
        head = getattr(self, "head", None)  # Keras asks before it is set
        return [*super().layers, *([head] if head else [])]

    def summary(self, **options: Any) -> None:
        super().summary(**options)
        if self.head:  # counted above, but no part of the first network's graph
            self.head.summary(**options)

    @property
    def backbone(self) -> keras.Model:
        return allowing_unfreezing(self.get_layer("backbone"))

    @property
    def network(self) -> keras.Model:
        """The same layers as a plain Keras model."""
        return keras.Model(self.input, self.output, name="network")

    @property
    def anchors_by_level(self) -> list[np.ndarray]:
        return [grid.sizes for grid in self._grids()]

    @property
    def anchors(self) -> np.ndarray:
        """The `(width, height)` priors in input pixels, from the finest level to the coarsest."""
        return np.concatenate([np.zeros((0, 2)), *self.anchors_by_level], dtype="float32")

    @anchors.setter
    def anchors(self, anchors: Anchors) -> None:
        self._set_anchors(share_out(anchors, [len(level) for level in self.anchors_by_level]))
        self._forget_graphs()

    def _set_anchors(self, levels: list[np.ndarray]) -> None:
        for grid, sizes in zip(self._grids(), levels, strict=True):
            grid.sizes = sizes

    def _grids(self) -> list[AnchorGrid]:
        grids = (layer for layer in self.layers if isinstance(layer, AnchorGrid))
        return sorted(grids, key=lambda grid: grid.name)

    @property
    def precision(self) -> str:
        """What `fit`, `predict` and `detect` compute in. Set to "auto", it reads as the choice."""
        return best_precision() if self._precision == "auto" else self._precision

    @precision.setter
    def precision(self, precision: str) -> None:
        check_choice("precision", precision, PRECISIONS)
        self._precision = precision
        self._forget_graphs()

    @property
    def inference_precision(self) -> str:
        """As `precision`, but "auto" never trades accuracy for speed in `predict` and `detect`."""
        if self._precision == "auto" and self.precision == "bfloat16" and is_delicate(self):
            return "float32"
        return self.precision

    def _forget_graphs(self) -> None:
        self.train_function = self.test_function = self.predict_function = None
        self._inference = GraphCache()

    def twin(self) -> Self:
        """Return an uncompiled model with these very layers."""
        return self._around(self.network, self.settings, self.head)

    def copy(self) -> Self:
        """Return an uncompiled model with weights of its own, under the caller's strategy."""
        return self._around(copy_of(self.network), self.settings, self.head and copy_of(self.head))

    def with_classes(self, class_names: Sequence[str]) -> Self:
        """Return a copy for other classes. Only the outputs for new names start afresh."""
        sources = match_names(class_names, self.class_names)
        parents = self.settings.parents and pruned(self.settings.parents, sources)
        settings = replace(self.settings, class_names=tuple(class_names), parents=parents)
        if new := [name for name, old in zip(class_names, sources, strict=True) if old is None]:
            note(f"Reset the class outputs for {', '.join(new)}; every other weight is kept.")
        if dropped := len(self.class_names) - len({*sources} - {None}):
            note(f"Dropped {dropped} of the model's {len(self.class_names)} classes.")
        head = self.head and copy_for_classes(self.head, sources)
        return self._around(copy_for_classes(self.network, sources), settings, head)

    def _around(self, network: keras.Model, settings: Settings, head: keras.Model | None) -> Self:
        model = type(self)(network, self.decoder, settings, head, name=self.name)
        model.precision = self._precision
        return model

    # Training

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

    def call(self, inputs: Tensor, training: bool | None = None, mask: Any = None) -> Any:
        self.settings.check_canvas(inputs.shape[1:3])
        with computing_in(self, self.precision, training=True) if training else nullcontext():
            return super().call(inputs, training=training, mask=mask)

    def compile(self, optimizer: Any = "adamw", loss: Any = None, **kwargs: Any) -> None:
        """As in Keras, but with the family's own loss unless one is given."""
        loss = self.default_loss() if loss is None else loss
        if isinstance(loss, DetectionLoss):
            loss = copy.copy(loss)
            loss.decoder, loss.seeds = self.decoder, self._seeds
        elif not callable(loss):
            raise TfdetError(
                f"A detector's loss is one of tfdet.losses or a function, not {loss!r}."
            )
        names = getattr(loss, "part_names", ["loss"])
        self._part_weights = np.array(part_weights(names, kwargs.get("loss_weights")), "float32")
        optimizer = keras.optimizers.get(optimizer)
        scaled = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
        if self.precision == "float16" and not scaled:
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        super().compile(optimizer=optimizer, loss=loss, **kwargs)
        self._part_trackers = [keras.metrics.Mean(name) for name in getattr(loss, "part_names", ())]

    def fit(self, x: Any = None, y: Any = None, *arguments: Any, **options: Any) -> Any:
        """As in Keras, but it checks the batches, and also takes ragged ones and keras-cv's.

        It fits `settings.max_detections` and `settings.multi_label` to the objects that it sees.
        """
        with Inspector(self, self._adapt_to) as training, Inspector(self) as validation:
            if isinstance(held_out := options.get("validation_data"), tuple | list):
                options["validation_data"] = (*validation.watch(*held_out[:2]), *held_out[2:])
            elif held_out is not None:
                options["validation_data"], _ = validation.watch(self._as_ours(held_out))
            return super().fit(*training.watch(self._as_ours(x), y), *arguments, **options)

    def evaluate(self, x: Any = None, y: Any = None, *arguments: Any, **options: Any) -> Any:
        if options.get("_use_cached_eval_dataset"):  # `fit` calls this, and has checked the data
            return super().evaluate(x, y, *arguments, **options)
        with Inspector(self) as inspector:
            return super().evaluate(*inspector.watch(self._as_ours(x), y), *arguments, **options)

    def train_on_batch(self, x: Any, y: Any = None, *arguments: Any, **options: Any) -> Any:
        if self.train_function is None:  # only the first step, so that later ones cost no more
            Inspector(self, self._adapt_to).watch(x, y)
        return super().train_on_batch(x, dense(y), *arguments, **options)

    def _adapt_to(self, crowding: Crowding) -> None:
        if (settings := crowding.applied_to(self.settings)) != self.settings:
            self.settings, self.predict_function, self._inference = settings, None, GraphCache()

    def predict(self, x: Any, *arguments: Any, **options: Any) -> Any:
        is_one_batch = isinstance(x, np.ndarray) and 0 < len(x) <= DEFAULT_BATCH
        if is_one_batch and not arguments and options.keys() <= {"verbose"} and self.is_alone:
            return self.predict_on_batch(x)  # Keras would take longer to make a dataset of it
        return super().predict(self._as_ours(x), *arguments, **options)

    def _as_ours(self, data: Any) -> Any:
        return from_keras_cv(data, stride=self.settings.stride) if is_keras_cv(data) else data

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        if sample_weight is not None:
            raise TfdetError("Detection losses take no sample weights.")
        if isinstance(self.loss, DetectionLoss):
            parts = self.loss.parts(y, y_pred)
        else:
            parts = {"loss": ops.mean(self.loss(y, y_pred))}
        images = ops.cast(ops.shape(keras.tree.flatten(y)[0])[0], "float32")
        shares = ops.stack(list(parts.values())) * self._part_weights / replicas.count()
        totals = replicas.total(ops.stop_gradient(ops.append(shares, images[None])))
        for index, tracker in enumerate(self._part_trackers):
            tracker.update_state(totals[index], sample_weight=totals[-1])
        # Replicas add their gradients together. Each has its own, but all report the same loss.
        own = replicas.weighted(ops.sum(shares))
        reported = (ops.sum(totals[:-1]) + sum(self.losses)) / replicas.count()
        return reported + (own - ops.stop_gradient(own))

    # Inference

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

    def predict_step(self, *arguments: Any) -> Any:
        *state, data = arguments
        images, _, _ = keras.utils.unpack_x_y_sample_weight(data)
        if not state:
            return self._predict(images)
        ((trained, fixed),) = state  # JAX passes the variables in, and takes the second lot back
        variables = *self.trainable_variables, *self.non_trainable_variables
        with keras.StatelessScope(list(zip(variables, (*trained, *fixed), strict=True))):
            return self._predict(images), fixed

    def _predict(self, images: Tensor) -> dict[str, Tensor]:
        batch, height, width, _ = ops.shape(images)
        images = images if replicas.count() == 1 else at_least_one(images)
        stride = self.settings.stride or 1
        padding = [(0, 0), (0, -height % stride), (0, -width % stride), (0, 0)]
        colour = np.array(padding_colour(self.settings.resize), "float32")
        padded = ops.pad(ops.cast(images, "float32") - colour, padding) + colour
        with computing_in(self, self.inference_precision):
            candidates = self.candidates(padded, (height, width))
        limits = LOWEST_SCORE, self.settings.iou, self.settings.max_detections
        found = ops.map(lambda pair: self.select(pair[0], pair[1], *limits), candidates)
        return {key: values[:batch] for key, values in found.items() if key != "cut"}

    def runner(self, settings: Settings, score: float, wanted: np.ndarray) -> Runner:
        return self._inference.get(self).runner(settings, score, wanted)

    # Storing

    def export(self, filepath: PathLike, format: str | None = None, **options: Any) -> Path:
        """Write a TFLite file if `filepath` ends in `.tflite`, and else a servable SavedModel.

        Args:
            format: "tf_saved_model" or "litert", which must agree with `filepath`.
        """
        from tfdet.deploy import saved_model, tflite

        writers: dict[str, Callable[..., Path]] = {
            "tf_saved_model": saved_model.write_saved_model,
            "litert": tflite.export_tflite,
        }
        suffix = Path(filepath).suffix.lower()
        format = format or ("litert" if suffix == ".tflite" else "tf_saved_model")
        check_choice("format", format, writers)
        options.pop("verbose", None)
        return writers[format](self, filepath, **options)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "network": keras.saving.serialize_keras_object(self.network),
            "decoder": keras.saving.serialize_keras_object(self.decoder),
            "settings": asdict(self.settings),
            "head": keras.saving.serialize_keras_object(self.head),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        check_format("This model", config.get("format_version", 1), FORMAT_VERSION)
        network, decoder, settings, head = (
            keras.saving.deserialize_keras_object(config.get(key), custom_objects)
            for key in ("network", "decoder", "settings", "head")
        )
        return cls(network, decoder, Settings(**settings), head, name=config["name"])

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras restores no optimizer for a model that overrides `compile` but not this.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)
