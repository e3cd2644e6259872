"""Keras's `compile`, `fit` and `evaluate`, for a model whose targets are boxes."""

import copy
from typing import Any

import keras
import numpy as np
from keras import ops

from tfdet.common.errors import TfdetError
from tfdet.detection.crowding import Crowding
from tfdet.models.batch_checks import Inspector, dense
from tfdet.models.keras_cv import as_our_batches
from tfdet.models.loss import DetectionLoss, part_weights
from tfdet.models.predicting import Predicts
from tfdet.ops import Tensor, replicas


class Fits(Predicts):
    """Adds training with a `DetectionLoss`, and logs each part of that loss.

    It extends `Predicts` because a functional Keras model cannot inherit from two separate `Model`
    subclasses.
    """

    decoder: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._seeds = keras.random.SeedGenerator()
        self._part_trackers: list[keras.Metric] = []

    def default_loss(self, recipe: str = "tuned") -> DetectionLoss:
        """Return the family's loss for the "tuned" or the "paper" recipe."""
        raise NotImplementedError

    def compile(self, optimizer: Any = "adamw", loss: Any = None, **kwargs: Any) -> None:
        """Configure the model for training, by default with its family's own loss.

        Args:
            optimizer: A Keras optimizer or its name. If the model's precision is float16, it is
                wrapped in a `LossScaleOptimizer`.
            loss: A loss from `tfdet.losses`, or a function of the targets and the raw outputs. None
                means the family's loss with the "tuned" recipe.
            **kwargs: Passed to `keras.Model.compile`. `loss_weights` scales the parts of the loss,
                and is a list in the order of `loss.part_names` or a dict such as `{"box": 2.0}`.

        Raises:
            TfdetError: If `loss` is not callable, or `loss_weights` does not match its parts.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            model.compile(keras.optimizers.AdamW(1e-3), loss_weights={"box": 2.0})
            ```
        """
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
        """Train the model with Keras's `fit`, checking each batch for common mistakes.

        It also adapts two settings to the training data: `settings.max_detections` grows to suit
        the most crowded image, and `settings.multi_label` records whether objects have several
        labels.

        Args:
            x: Batches of `(images, {"boxes", "labels"})`, such as `Dataset.pipeline` returns, or an
                array of images. Images are RGB from 0 to 255. Ragged targets are accepted, and so
                are keras-cv's batches with "xyxy" boxes.
            y: The targets if `x` is an array: `{"boxes": (batch, n, 4), "labels": (batch, n)}`.
                Boxes are `x0, y0, x1, y1` in pixels, and padding rows have the label -1.
            *arguments: Further positional arguments of `keras.Model.fit`.
            **options: Keyword arguments of `keras.Model.fit`, such as `epochs`, `callbacks` and
                `validation_data`. Sample weights are not supported.

        Returns:
            Keras's `History`, with the total loss and each of its parts for every epoch.

        Raises:
            TfdetError: If a batch has the wrong structure, image size, pixel range, box format or
                labels.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            batches = tfdet.load_dataset("BCCD", "train").pipeline(model, 4, training=True)
            model.compile()
            model.fit(batches, epochs=30, shuffle=False)
            ```
        """
        if crowding := getattr(x, "crowding", None):  # tfdet's pipelines know their images
            self._adapt_to(crowding)
        on_objects = None if crowding else self._adapt_to
        with Inspector(self, on_objects) as training, Inspector(self) as validation:
            if isinstance(held_out := options.get("validation_data"), tuple | list):
                options["validation_data"] = (*validation.watch(*held_out[:2]), *held_out[2:])
            elif held_out is not None:
                options["validation_data"], _ = validation.watch(
                    as_our_batches(held_out, self.settings.stride)
                )
            return super().fit(
                *training.watch(as_our_batches(x, self.settings.stride), y), *arguments, **options
            )

    def evaluate(self, x: Any = None, y: Any = None, *arguments: Any, **options: Any) -> Any:
        if options.get("_use_cached_eval_dataset"):  # `fit` calls this, and has checked the data
            return super().evaluate(x, y, *arguments, **options)
        with Inspector(self) as inspector:
            return super().evaluate(
                *inspector.watch(as_our_batches(x, self.settings.stride), y), *arguments, **options
            )

    def train_on_batch(self, x: Any, y: Any = None, *arguments: Any, **options: Any) -> Any:
        if self.train_function is None:  # check only the first step, to keep later ones fast
            Inspector(self, self._adapt_to).watch(x, y)
        return super().train_on_batch(x, dense(y), *arguments, **options)

    def _adapt_to(self, crowding: Crowding) -> None:
        if (settings := crowding.applied_to(self.settings)) != self.settings:
            self.settings = settings

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        if sample_weight is not None:
            raise TfdetError("Detection losses take no sample weights. Remove `sample_weight`.")
        if isinstance(self.loss, DetectionLoss):
            parts = self.loss.parts(y, y_pred)
        else:
            parts = {"loss": ops.mean(self.loss(y, y_pred))}
        images = ops.cast(ops.shape(keras.tree.flatten(y)[0])[0], "float32")
        shares = ops.stack(list(parts.values())) * self._part_weights / replicas.count()
        totals = replicas.total(ops.stop_gradient(ops.append(shares, images[None])))
        for index, tracker in enumerate(self._part_trackers):
            tracker.update_state(totals[index], sample_weight=totals[-1])
        # Every replica reports the whole batch's loss, but takes the gradient of its own share
        # only, because the replicas' gradients are summed.
        own = replicas.weighted(ops.sum(shares))
        reported = (ops.sum(totals[:-1]) + sum(self.losses)) / replicas.count()
        return reported + (own - ops.stop_gradient(own))

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras restores no optimizer for a model that overrides `compile` but not this.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)
