"""keras-cv's batches as ours."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import keras

from tfdet.imaging.resize import round_up

if TYPE_CHECKING:
    import tensorflow as tf

NOT_CORNERS = (
    "These boxes are not x0, y0, x1, y1 in pixels. Name their format with "
    'tfdet.from_keras_cv(dataset, "xywh").'
)


def as_our_batches(data: Any, stride: int | None) -> Any:
    """Convert the data if it is keras-cv's, and return any other as it is."""
    return from_keras_cv(data, stride=stride) if _is_keras_cv(data) else data


def _is_keras_cv(data: Any) -> bool:
    spec = getattr(data, "element_spec", None)
    if isinstance(spec, Mapping):
        return "images" in spec
    return isinstance(spec, tuple) and isinstance(spec[-1], Mapping) and "classes" in spec[-1]


def from_keras_cv(
    dataset: tf.data.Dataset, bounding_box_format: str = "xyxy", stride: int | None = 32
) -> tf.data.Dataset:
    """Return `(images, {"boxes", "labels"})` batches. `fit` does this itself for "xyxy".

    Args:
        dataset: Batches of `{"images", "bounding_boxes": {"boxes", "classes"}}`, or of the two as
            a pair, ragged or dense. Images are RGB 0-255.
        stride: Ragged images are padded, below and to the right, to a multiple of this.
    """
    import tensorflow as tf

    def dense(values: Any, padding: int) -> tf.Tensor:
        return values.to_tensor(padding) if isinstance(values, tf.RaggedTensor) else values

    def convert(*batch: Any) -> Any:
        images, truth = (
            batch if len(batch) > 1 else (batch[0]["images"], batch[0].get("bounding_boxes"))
        )
        if isinstance(images, tf.RaggedTensor):
            images = images.to_tensor(shape=(None, None, None, 3))
            size = round_up(tf.shape(images)[1:3], stride)
            images = tf.image.pad_to_bounding_box(images, 0, 0, size[0], size[1])
        if truth is None:
            return images
        labels = dense(tf.cast(truth["classes" if "classes" in truth else "labels"], "int32"), -1)
        boxes = tf.reshape(
            dense(tf.cast(truth["boxes"], "float32"), 0), (*tf.unstack(tf.shape(labels)), 4)
        )
        height, width = tf.unstack(tf.cast(tf.shape(images)[1:3], "float32"))
        boxes = keras.utils.bounding_boxes.convert_format(
            boxes, bounding_box_format, "xyxy", height, width
        )
        real = tf.boolean_mask(boxes, labels >= 0)
        in_pixels = (tf.size(real) == 0) | (tf.reduce_max(real) > 1)
        ordered = tf.Assert(in_pixels & tf.reduce_all(real[:, 2:] >= real[:, :2]), [NOT_CORNERS])
        with tf.control_dependencies([ordered]):
            return images, {"boxes": tf.identity(boxes), "labels": labels}

    return dataset.map(tf.autograph.experimental.do_not_convert(convert))
