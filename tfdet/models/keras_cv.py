"""Convert keras-cv's batches to the format that tfdet's models take."""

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
    """Convert a dataset in keras-cv's format. Return any other data unchanged."""
    return from_keras_cv(data, stride=stride) if _is_keras_cv(data) else data


def _is_keras_cv(data: Any) -> bool:
    spec = getattr(data, "element_spec", None)
    if isinstance(spec, Mapping):
        return "images" in spec
    return isinstance(spec, tuple) and isinstance(spec[-1], Mapping) and "classes" in spec[-1]


def from_keras_cv(
    dataset: tf.data.Dataset, bounding_box_format: str = "xyxy", stride: int | None = 32
) -> tf.data.Dataset:
    """Convert a dataset of keras-cv batches to tfdet's format.

    `fit` does this automatically for "xyxy" boxes, so you only need it for other box formats. If
    the converted boxes are not corners in pixels, reading the result fails with TensorFlow's
    `InvalidArgumentError`.

    Args:
        dataset: Batches of `{"images": images, "bounding_boxes": {"boxes", "classes"}}`, or of
            `(images, {"boxes", "classes"})` pairs, ragged or dense. Images are RGB from 0 to 255.
        bounding_box_format: Keras's name for the format of the boxes, such as "xywh" or "rel_xyxy".
        stride: Ragged images are padded at the bottom and right to a multiple of this. None pads
            them only to the size of the batch's largest image.

    Returns:
        A dataset of `(images, {"boxes", "labels"})` batches, with boxes as `x0, y0, x1, y1` in
        pixels and padding labelled -1. A batch without boxes becomes just its images.

    Example:
        ```python
        import tensorflow as tf

        truth = {"boxes": [[[8.0, 8.0, 32.0, 24.0]]], "classes": [[0]]}
        batch = {"images": tf.zeros((1, 64, 64, 3)), "bounding_boxes": truth}
        batches = tfdet.from_keras_cv(tf.data.Dataset.from_tensors(batch), "xywh")
        ```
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
