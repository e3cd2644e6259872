"""The anchor-based YOLO models (v2, 9000 and v3), and how they are put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np

from tfdet.backbones.build import build_backbone, image_input
from tfdet.common.errors import TfdetError
from tfdet.imaging.settings import Settings, check_fraction, parse_size
from tfdet.layers.blocks import FeatureMaps
from tfdet.models.anchors import Anchors, anchor_pairs
from tfdet.models.detector import Detector
from tfdet.models.yolo.decoder import SoftmaxDecoder, YoloDecoder
from tfdet.models.yolo.loss import YoloV2Loss, YoloV3Loss
from tfdet.models.yolo.output import YoloOutput


class AnchoredYolo(Detector):
    matches_by_overlap = False
    decoder_type = YoloDecoder

    @property
    def anchors_by_level(self) -> list[np.ndarray]:
        return [np.array(level) for level in reversed(self.decoder.anchors)]

    def _set_anchors(self, levels: list[np.ndarray]) -> None:
        self._change_decoder(anchors=[level.tolist() for level in reversed(levels)])

    def _change_decoder(self, **changes: Any) -> None:
        self.decoder = replace(self.decoder, **changes)
        if self.compiled and hasattr(self.loss, "decoder"):
            self.loss.decoder = self.decoder
        self._forget_graphs()


@keras.saving.register_keras_serializable("tfdet")
class YoloV3(AnchoredYolo):
    """A YOLOv3 detector. Each class has its own sigmoid, so a box can have several classes."""

    family = "yolov3"

    def default_loss(self, recipe: str = "tuned") -> YoloV3Loss:
        return YoloV3Loss(recipe, decoder=self.decoder)


@keras.saving.register_keras_serializable("tfdet")
class YoloV2(AnchoredYolo):
    """A YOLOv2 detector, with a softmax over the classes.

    In YOLO9000 the classes form a tree, and each group of siblings has its own softmax.
    """

    family = "yolov2"
    decoder_type = SoftmaxDecoder
    learns_without_boxes = True

    def __init__(
        self, network: keras.Model, decoder: Any, settings: Settings, **kwargs: Any
    ) -> None:
        decoder = replace(decoder, parents=settings.parents)
        super().__init__(network, decoder, settings, **kwargs)

    def default_loss(self, recipe: str = "tuned") -> YoloV2Loss:
        return YoloV2Loss(recipe, decoder=self.decoder)

    def with_parents(self, parents: Sequence[int]) -> Self:
        """Return a model that shares these layers, with the class tree that `parents` defines."""
        return self._rebuilt(self.settings.updated(parents=parents))

    @property
    def tree_threshold(self) -> float:
        """The probability that a class must exceed to label a box in place of its parent."""
        return self.decoder.threshold

    @tree_threshold.setter
    def tree_threshold(self, threshold: float) -> None:
        check_fraction("tree_threshold", threshold)
        self._change_decoder(threshold=threshold)


@dataclass(frozen=True)
class Variant:
    kind: type[AnchoredYolo]
    name: str
    backbone: str
    strides: tuple[int, ...]
    """The strides of the backbone's feature maps that the neck takes."""
    neck: Callable[[FeatureMaps], FeatureMaps]
    anchors: Anchors
    input_size: int = 416
    reach: float = 1.0
    vote: bool = False

    def assemble(
        self,
        class_names: Sequence[str],
        backbone: str | keras.Model | None = None,
        anchors: Anchors | None = None,
    ) -> AnchoredYolo:
        """Return the model with random weights."""
        settings = Settings(tuple(class_names), parse_size(self.input_size), vote=self.vote)
        images = image_input()
        trunk = build_backbone(self.backbone if backbone is None else backbone, self.strides)
        heads = self.neck(dict(zip(self.strides, keras.tree.flatten(trunk(images)), strict=True)))
        strides = sorted(heads, reverse=True)
        grouped = _by_scale(self.anchors if anchors is None else anchors, len(strides))
        outputs = [
            YoloOutput(len(grouped[0]), len(class_names), name=f"scale{step}_output")(heads[step])
            for step in strides
        ]
        decoder = self.kind.decoder_type(strides, grouped, self.reach)
        return self.kind(keras.Model(images, outputs), decoder, settings, name=self.name)


def _by_scale(anchors: Anchors, scales: int) -> list[Any]:
    """Split the anchors evenly among the scales, coarsest first. It gets the last anchors."""
    sizes = anchor_pairs(anchors)
    if len(sizes) % scales:
        raise TfdetError(f"The number of anchors must be a multiple of {scales}, not {len(sizes)}.")
    return list(sizes.reshape(scales, -1, 2)[::-1].tolist())
