"""The YOLOs that predict from anchors, and how one is put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import keras
import numpy as np

from tfdet.backbones.build import build_backbone, image_input
from tfdet.backbones.layers import FeatureMaps
from tfdet.errors import TfdetError
from tfdet.files import PathLike
from tfdet.imaging.settings import Settings, check_fraction, parse_size
from tfdet.models.anchors import Anchors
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
    """Each class has its own sigmoid."""

    family = "yolov3"

    def default_loss(self, recipe: str = "tuned") -> YoloV3Loss:
        return YoloV3Loss(recipe, decoder=self.decoder)


@keras.saving.register_keras_serializable("tfdet")
class YoloV2(AnchoredYolo):
    """Classes share a softmax; in YOLO9000, one for each group of siblings in a tree."""

    family = "yolov2"
    decoder_type = SoftmaxDecoder
    learns_without_boxes = True

    def __init__(
        self, network: keras.Model, decoder: Any, settings: Settings, *rest: Any, **kwargs: Any
    ) -> None:
        decoder = replace(decoder, parents=settings.parents)
        super().__init__(network, decoder, settings, *rest, **kwargs)

    def default_loss(self, recipe: str = "tuned") -> YoloV2Loss:
        return YoloV2Loss(recipe, decoder=self.decoder)

    def with_parents(self, parents: Sequence[int]) -> Self:
        """Return a model with these very layers, whose classes form that tree."""
        return self._around(self.network, self.settings.updated(parents=parents), None)

    @property
    def tree_threshold(self) -> float:
        """How likely a class must be for a box to take its name rather than its parent's."""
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
    """Of the backbone's maps that the neck takes."""
    neck: Callable[[FeatureMaps], FeatureMaps]
    anchors: Anchors
    input_size: int = 416
    reach: float = 1.0
    vote: bool = False


def build_variant(
    spec: Variant,
    class_names: Sequence[str] | None,
    backbone: str | keras.Model | None,
    weights: PathLike | None,
    anchors: Anchors | None,
    *options: Any,
) -> Any:
    """`options` are a builder's `input_size`, `resize` and `precision`."""
    from tfdet.weights.initial import build_detector

    backbone = spec.backbone if backbone is None else backbone
    assemble = partial(_assemble, spec, backbone, anchors)
    return build_detector(
        spec.kind, spec.name, assemble, weights, backbone, class_names, anchors, *options
    )


def _assemble(
    spec: Variant, backbone: str | keras.Model, anchors: Anchors | None, class_names: Sequence[str]
) -> AnchoredYolo:
    settings = Settings(tuple(class_names), parse_size(spec.input_size), vote=spec.vote)
    images = image_input()
    maps = keras.tree.flatten(build_backbone(backbone, spec.strides)(images))
    heads = spec.neck(dict(zip(spec.strides, maps, strict=True)))
    strides = sorted(heads, reverse=True)
    grouped = _by_scale(spec.anchors if anchors is None else anchors, len(strides))
    outputs = [
        YoloOutput(len(grouped[0]), len(class_names), name=f"scale{stride}_output")(heads[stride])
        for stride in strides
    ]
    decoder = spec.kind.decoder_type(strides, grouped, spec.reach)
    return spec.kind(keras.Model(images, outputs), decoder, settings, name=spec.name)


def _by_scale(anchors: Anchors, scales: int) -> list[Any]:
    """Share the anchors out in their order, the last of them to the first, coarsest, scale."""
    sizes = np.asarray(anchors, float)
    if sizes.shape[1:] != (2,) or not sizes.size or len(sizes) % scales or not (sizes > 0).all():
        multiple = f", a multiple of {scales}" if scales > 1 else ""
        raise TfdetError(f"Anchors must be positive (width, height) pairs{multiple}.")
    return list(sizes.reshape(scales, -1, 2)[::-1].tolist())
