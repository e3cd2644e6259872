"""Check the batches given to `fit`. The checks run in the input pipeline, not the training step."""

from collections.abc import Callable, Generator, Mapping
from typing import Any, Self

import keras
import numpy as np

from tfdet.common.errors import TfdetError
from tfdet.detection.crowding import Crowding
from tfdet.detection.detects import Detects

TARGETS = '{"boxes": (batch, n, 4), "labels": (batch, n)}'
MOST_NORMALIZED = 4.0
"""Images with no pixel above this magnitude are assumed to be scaled to 0-1 or standardised."""
MOST_FRACTION = 1.5
"""Boxes with no coordinate above this are assumed to be fractions of the image, not pixels."""


class Inspector:
    """Raises a clear error for batches that the model could not learn from.

    Use it as a context manager. `tf.data` wraps errors in its own type, and leaving the context
    raises the original `TfdetError` instead.

    Args:
        model: The model that the batches are for.
        on_objects: Called after each batch with the statistics of the objects seen so far.
    """

    def __init__(
        self, model: Detects, on_objects: Callable[[Crowding], None] | None = None
    ) -> None:
        self._model = model
        self._on_objects = on_objects
        self._crowding = Crowding()
        self._has_seen_pixels = self._has_seen_boxes = False
        self._error: TfdetError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._error and isinstance(error, Exception):
            raise self._error from None

    def watch(self, x: Any, y: Any = None) -> tuple[Any, Any]:
        """Return `x` and `y` for `fit`. Arrays are checked now, and a dataset as it is read."""
        if hasattr(x, "shape"):
            self._check_batch(x, y := dense(y))
        elif isinstance(x, keras.utils.PyDataset):
            x = _WatchedDataset(x, self._checked)
        elif isinstance(x, Generator):
            x = (self._checked(batch) for batch in x)
        elif hasattr(x, "prefetch"):
            x = self._watch_tf_dataset(x)
        return x, y

    def _checked(self, batch: Any) -> Any:
        images, truth, *rest = batch if isinstance(batch, tuple | list) else (batch, None)
        self._check_batch(images, truth := dense(truth))
        return images, truth, *rest

    def _watch_tf_dataset(self, dataset: Any) -> Any:
        import tensorflow as tf

        def watched(images: Any, truth: Any = None, *rest: Any) -> Any:
            self._check_structure(images, truth := dense(truth))
            # One row of each image is enough to check the pixel range, and is cheap to copy.
            middle = images[:, tf.shape(images)[1] // 2]
            arguments = tf.shape(images), middle, truth["boxes"], truth["labels"]
            with tf.control_dependencies([tf.numpy_function(self._check_values, arguments, [])]):
                return images, {**truth, "labels": tf.identity(truth["labels"])}, *rest

        return dataset.map(tf.autograph.experimental.do_not_convert(watched)).prefetch(1)

    def _check_batch(self, images: Any, truth: Any) -> None:
        self._check_structure(images, truth)
        arrays = images[:, images.shape[1] // 2], truth["boxes"], truth["labels"]
        self._check_values(images.shape, *map(np.asarray, arrays))

    def _check_structure(self, images: Any, truth: Any) -> None:
        if not (isinstance(truth, Mapping) and {"boxes", "labels"} <= truth.keys()):
            self._refuse(f"A batch must be (images, {TARGETS}).")
        if _is_ragged(images):
            self._refuse("The images of a batch must have one size. Resize or pad them.")
        shapes = images.shape, *(getattr(truth[key], "shape", ()) for key in ("boxes", "labels"))
        # tf.data does not know the rank of what a Python function returns.
        ranks = [shape.rank if hasattr(shape, "rank") else len(shape) for shape in shapes]
        if any(rank not in (None, wanted) for rank, wanted in zip(ranks, (4, 3, 2), strict=True)):
            self._refuse(
                f"A batch must be (batch, height, width, 3) images and {TARGETS}, as arrays, but "
                f"its shapes are {', '.join(map(str, shapes))}."
            )

    def _check_values(
        self, shape: Any, pixels: np.ndarray, boxes: np.ndarray, labels: np.ndarray
    ) -> None:
        try:
            self._model.settings.check_canvas([int(side) for side in shape[1:3]])
        except TfdetError as error:
            self._refuse(f"{error} Resize or pad the images.")
        if boxes.shape != (*labels.shape, 4):
            self._refuse(f"The targets must be {TARGETS}, not {boxes.shape} and {labels.shape}.")
        self._check_pixels(pixels)
        is_real = (labels >= 0) & (boxes[..., 2:] > boxes[..., :2]).all(axis=-1)
        self._check_objects(boxes[labels >= 0], labels[is_real])
        if self._on_objects:
            for image, rows in enumerate(is_real & np.isfinite(boxes).all(axis=-1)):
                self._crowding.add(boxes[image, rows], labels[image, rows])
            self._on_objects(self._crowding)

    def _check_pixels(self, pixels: np.ndarray) -> None:
        """Check the range of the first non-black batch only, as a later one may just be dark."""
        if self._has_seen_pixels or not pixels.any():
            return
        self._has_seen_pixels = True
        if pixels.dtype.kind != "u" and np.abs(pixels).max() <= MOST_NORMALIZED:
            self._refuse(
                f"The images run from {pixels.min():.2g} to {pixels.max():.2g}, but must be RGB "
                "from 0 to 255. The model normalises them itself."
            )

    def _check_objects(self, boxes: np.ndarray, labels: np.ndarray) -> None:
        classes = len(self._model.class_names)
        if len(wrong := labels[(labels >= classes) | (labels % 1 != 0)]):
            self._refuse(
                f"A batch has the label {wrong[0]:g}, but the model has {classes} classes, which "
                f"are numbered from 0 to {classes - 1}. There is no label for the background."
            )
        if len(wrong := boxes[~(boxes[:, 2:] >= boxes[:, :2]).all(axis=1)]):
            self._refuse(f"The box {wrong[0].tolist()} is not x0, y0, x1, y1 in pixels.")
        if np.isinf(boxes).any() and not self._model.learns_without_boxes:
            self._refuse("Only YOLO9000 and YOLOv2 learn from images without boxes.")
        if len(labels) and not self._has_seen_boxes:
            self._has_seen_boxes = True
            if boxes.max() <= MOST_FRACTION:
                self._refuse("The boxes are fractions of the image, but must be in pixels.")

    def _refuse(self, message: str) -> None:
        self._error = TfdetError(message)
        raise self._error


class _WatchedDataset(keras.utils.PyDataset):
    def __init__(self, source: keras.utils.PyDataset, check: Callable[[Any], Any]) -> None:
        super().__init__(source.workers, source.use_multiprocessing, source.max_queue_size)
        self._source = source
        self._check = check

    @property
    def num_batches(self) -> int | None:
        return self._source.num_batches

    def __getitem__(self, index: int) -> Any:
        return self._check(self._source[index])

    def on_epoch_begin(self) -> None:
        self._source.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self._source.on_epoch_end()


def dense(truth: Any) -> Any:
    """Return the targets with ragged tensors zero-padded. All-zero boxes count as padding."""
    if not isinstance(truth, Mapping):
        return truth

    def padded(values: Any) -> Any:
        return values.to_tensor(shape=(None, None, 4) if values.shape.rank == 3 else None)

    return {key: padded(x) if _is_ragged(x) else x for key, x in truth.items()}


def _is_ragged(values: Any) -> bool:
    return hasattr(values, "row_splits")
