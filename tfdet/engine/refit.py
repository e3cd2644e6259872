"""Whether, and how, a run fits a model's anchors to its data."""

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
    """`rule` is "fit", "keep", or "auto" to fit them where the recipe would and they gain by it."""
    if not len(model.anchors):
        if rule == "fit":
            raise TfdetError(f"{model.name} has no anchors to fit.")
        return
    shapes = box_shapes(data, model.settings)
    before = best_ious(shapes, model.anchors)
    poor = np.mean(before < MATCH_IOU) >= recipe.refit_anchors_at
    wanted = poor and len(shapes) >= len(model.anchors) and not _knows_its_classes(model)
    if rule == "keep" or (rule == "auto" and not wanted):
        return
    if model.matches_by_overlap:
        anchors = cluster_by_level(shapes, model.anchors_by_level, _steps(model), seed)
    else:
        anchors = cluster(shapes, len(model.anchors), seed)
    after = best_ious(shapes, anchors)
    if rule == "fit" or after.mean() > before.mean():
        model.anchors = anchors
        note(f"Fitted the anchors to the data: mean IoU {before.mean():.2f} -> {after.mean():.2f}.")


def _knows_its_classes(model: Detector) -> bool:
    """Then it has learnt them with these anchors. The bias of a new class is still zero."""
    outputs = [layer for layer in walk(model) if isinstance(layer, AnchorOutput)]
    by_class = [layer for layer in outputs if isinstance(layer, SlotOutput)]
    return any(layer.bias.numpy().all() for layer in by_class or outputs)


def _steps(model: Detector) -> list[float]:
    size = model.settings.with_fixed_canvas().input_size
    boxes = model.compute_output_spec(keras.KerasTensor((1, *size, 3)))["anchors"]
    return [
        float(np.sqrt(np.prod(size) * len(anchors) / level.shape[1]))
        for level, anchors in zip(boxes, model.anchors_by_level, strict=True)
    ]
