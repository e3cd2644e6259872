"""Decide whether to fit a model's anchors to the training data, and fit them by k-means."""

import keras
import numpy as np

from tfdet.common.console import note
from tfdet.common.errors import TfdetError
from tfdet.data.box_shapes import best_ious, box_shapes, cluster, cluster_by_level
from tfdet.data.dataset import Dataset
from tfdet.engine.recipes import Recipe
from tfdet.layers.blocks import walk
from tfdet.models.detector import Detector
from tfdet.models.predictors import AnchorOutput, SlotOutput

MATCH_IOU = 0.5


def choose_anchors(model: Detector, data: Dataset, rule: str, recipe: Recipe, seed: int) -> None:
    """Replace the model's anchors with ones that are fitted to `data`, if `rule` calls for it.

    `rule` is "fit", "keep" or "auto". "auto" replaces them only if the recipe's share of objects
    match no anchor, the class outputs are untrained, and the new anchors have a higher mean IoU.
    """
    if not len(model.anchors):
        if rule == "fit":
            raise TfdetError(f"{model.name} has no anchors to fit. Leave out --anchors fit.")
        return
    shapes = box_shapes(data, model.settings)
    before = best_ious(shapes, model.anchors)
    poor = np.mean(before < MATCH_IOU) >= recipe.refit_anchors_at
    wanted = poor and len(shapes) >= len(model.anchors) and not _knows_its_classes(model)
    if rule == "keep" or (rule == "auto" and not wanted):
        return
    if model.matches_by_overlap:
        anchors = cluster_by_level(shapes, model.anchors_by_level, _strides(model), seed)
    else:
        anchors = cluster(shapes, len(model.anchors), seed)
    after = best_ious(shapes, anchors)
    if rule == "fit" or after.mean() > before.mean():
        model.anchors = anchors
        note(f"Fitted the anchors to the data: mean IoU {before.mean():.2f} -> {after.mean():.2f}.")


def _knows_its_classes(model: Detector) -> bool:
    """Return whether the class outputs are trained. If so, the anchors are kept.

    A new class is recognised by its bias, which is still zero.
    """
    outputs = [layer for layer in walk(model) if isinstance(layer, AnchorOutput)]
    by_class = [layer for layer in outputs if isinstance(layer, SlotOutput)]
    return any(layer.bias.numpy().all() for layer in by_class or outputs)


def _strides(model: Detector) -> list[float]:
    """Return the stride of each feature level, in input pixels."""
    size = model.settings.with_fixed_canvas().input_size
    boxes = model.compute_output_spec(keras.KerasTensor((1, *size, 3)))["anchors"]
    return [
        float(np.sqrt(np.prod(size) * len(anchors) / level.shape[1]))
        for level, anchors in zip(boxes, model.anchors_by_level, strict=True)
    ]
