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
    """Trains with a `DetectionLoss`, and logs each of its parts.

    It extends `Predicts`, because Keras cannot make a functional model of two `Model` subclasses.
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
        if self.train_function is None:  # only the first step, so that later ones cost no more
            Inspector(self, self._adapt_to).watch(x, y)
        return super().train_on_batch(x, dense(y), *arguments, **options)

    def _adapt_to(self, crowding: Crowding) -> None:
        if (settings := crowding.applied_to(self.settings)) != self.settings:
            self.settings = settings
            self._forget_graphs(training_too=False)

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

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras restores no optimizer for a model that overrides `compile` but not this.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)
