"""Keras's `predict` on batches, and the compiled graph behind `detect`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfdet.backends.graph_cache import GraphCache
from tfdet.backends.network import Network
from tfdet.backends.replicated import at_least_one
from tfdet.detection.detects import Runner
from tfdet.imaging.resize import padding_colour, round_up
from tfdet.imaging.settings import LOWEST_SCORE, Settings
from tfdet.layers.precision import computing_in
from tfdet.models.keras_cv import as_our_batches
from tfdet.ops import Tensor, replicas
from tfdet.ops.images import pad_images

DEFAULT_BATCH = 32
"""The default batch size of Keras's `predict`."""


class Predicts(Network):
    """Makes `predict` and `detect` return boxes. Calling the model still gives raw outputs."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._inference = GraphCache()

    def runner(self, settings: Settings, score: float, wanted: np.ndarray) -> Runner:
        return self._inference.get(self).runner(settings, score, wanted)

    def _forget_graphs(self, training_too: bool = True) -> None:
        super()._forget_graphs(training_too)
        self._inference = GraphCache()

    def predict(self, x: Any, *arguments: Any, **options: Any) -> Any:
        """Detect objects in batches of equally sized images, and return padded arrays.

        Images are padded to a multiple of the model's stride, but are not resized. For files or
        images of different sizes, use `detect`.

        Args:
            x: `(batch, height, width, 3)` RGB images from 0 to 255, or a dataset of such batches.
            *arguments: Further positional arguments of `keras.Model.predict`.
            **options: Keyword arguments of `keras.Model.predict`, such as `batch_size`.

        Returns:
            A dict of `boxes` `(batch, n, 4)`, `scores` `(batch, n)`, `labels` `(batch, n)` and
            `count` `(batch,)`, where `n` is `settings.max_detections`. Boxes are `x0, y0, x1, y1`
            in pixels of `x`, best first, down to a score of 0.001. Rows after an image's `count`
            are zeros with the label -1.

        Raises:
            TfdetError: If the network cannot take images of this size.

        Example:
            ```python
            model = tfdet.load("runs/cells/model.keras")
            photo = keras.utils.load_img("photo.jpg", target_size=(128, 128))
            found = model.predict(keras.utils.img_to_array(photo)[None])
            print(found["boxes"][found["scores"] > 0.5])
            ```
        """
        is_one_batch = isinstance(x, np.ndarray) and 0 < len(x) <= DEFAULT_BATCH
        if (
            is_one_batch
            and not arguments
            and options.keys() <= {"verbose"}
            and self.has_one_replica
        ):
            return self.predict_on_batch(x)  # faster, as Keras does not build a dataset
        return super().predict(as_our_batches(x, self.settings.stride), *arguments, **options)

    def predict_step(self, *arguments: Any) -> Any:
        *state, data = arguments
        images, _, _ = keras.utils.unpack_x_y_sample_weight(data)
        if not state:
            return self._predict(images)
        # On JAX, Keras passes the variables in and expects the non-trainable ones back.
        ((trained, fixed),) = state
        variables = *self.trainable_variables, *self.non_trainable_variables
        with keras.StatelessScope(list(zip(variables, (*trained, *fixed), strict=True))):
            return self._predict(images), fixed

    def _predict(self, images: Tensor) -> dict[str, Tensor]:
        batch, height, width, _ = ops.shape(images)
        images = images if replicas.count() == 1 else at_least_one(images)
        below, right = (round_up(side, self.settings.stride) - side for side in (height, width))
        colour = padding_colour(self.settings.resize)
        padded = pad_images(ops.cast(images, "float32"), (0, 0), (below, right), colour)
        with computing_in(self, self.inference_precision):
            candidates = self.candidates(padded, (height, width))
        limits = LOWEST_SCORE, self.settings.iou, self.settings.max_detections
        found = ops.map(lambda pair: self.select(pair[0], pair[1], *limits), candidates)
        return {key: values[:batch] for key, values in found.items() if key != "cut"}
