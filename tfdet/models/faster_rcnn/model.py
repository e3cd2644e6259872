"""The Faster R-CNN detector, and its region proposal network as a detector of its own."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, overload

import keras
import numpy as np
from keras import ops

from tfdet.common.class_names import ANY_OBJECT
from tfdet.common.errors import TfdetError
from tfdet.common.threads import in_threads
from tfdet.detection.detections import Detections
from tfdet.detection.detects import Tile, is_one_image
from tfdet.imaging.read import ImageSource, Size
from tfdet.imaging.settings import DEFAULT_SCORE, Settings
from tfdet.layers.precision import computing_in
from tfdet.models.detector import Detector
from tfdet.models.faster_rcnn.loss import FasterRCNNLoss, FastRCNNLoss, RPNLoss
from tfdet.models.faster_rcnn.regions import RegionDecoder, has_area
from tfdet.models.loss import targets
from tfdet.ops import Tensor
from tfdet.ops.boxes import clip
from tfdet.ops.deltas import MAGNIFIED, decode


@keras.saving.register_keras_serializable("tfdet")
class RegionProposer(Detector):
    """Faster R-CNN's first stage alone. It has one class, which stands for any object."""

    family = "faster-rcnn"
    proposes = True

    def default_loss(self, recipe: str = "tuned") -> RPNLoss:
        return RPNLoss()

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        boxes, objectness = self.decoder.propose(outputs, extent)
        return boxes, objectness[..., None]


@keras.saving.register_keras_serializable("tfdet")
class FasterRCNN(Detector):
    """A two-stage detector. Calling it runs the first stage only, and `head` is the second.

    The raw outputs are `features`, `objectness`, `deltas` and `anchors`. Each is a list with one
    tensor for each feature level.
    """

    family = "faster-rcnn"
    proposes = True

    def __init__(
        self,
        network: keras.Model,
        decoder: RegionDecoder,
        settings: Settings,
        head: keras.Model,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, decoder, settings, **kwargs)
        self.head = head

    def _networks(self) -> dict[str, keras.Model]:
        return super()._networks() | {"head": self.head}

    @property
    def layers(self) -> list[keras.Layer]:
        head = getattr(self, "head", None)  # Keras asks for the layers before the head is set
        return [*super().layers, *([head] if head else [])]

    def summary(self, **options: Any) -> None:
        super().summary(**options)
        self.head.summary(**options)  # the summary above counts the head but omits its layers

    def default_loss(self, recipe: str = "tuned") -> FasterRCNNLoss:
        if recipe != "paper":
            return FasterRCNNLoss(regions=96, proposals=300, by_object=True)
        return FasterRCNNLoss(regions=512 if self.decoder.align else 128)

    @property
    def rpn(self) -> keras.Model:
        return self.get_layer("rpn")

    def proposer(self, count: int | None = None) -> RegionProposer:
        """Return the region proposal network (RPN) as a detector of its own.

        Args:
            count: The most boxes to propose for an image. By default, it is the number that the
                second stage receives.

        Returns:
            A detector with one class, whose scores are objectness. It shares this model's layers,
            so training either one changes both.

        Example:
            ```python
            model = tfdet.build_faster_rcnn(num_classes=3, variant="lite", input_size=128)
            proposals = model.proposer(count=50).detect("photo.jpg", score=0)
            ```
        """
        decoder = self.decoder if count is None else self.decoder.with_count(count)
        settings = self.settings.updated(
            class_names=[ANY_OBJECT], iou=1.0, max_detections=decoder.count, vote=False
        )
        proposer = RegionProposer(self.network, decoder, settings, name="proposer")
        proposer.precision = self._precision
        return proposer

    def second_stage(
        self, outputs: Any, regions: Tensor, training: bool = False
    ) -> dict[str, Tensor]:
        """Return `(batch, n, slots)` logits and `(batch, n, slots, 4)` deltas for the regions."""
        pooled = self.decoder.pool(outputs["features"], regions)
        logits, deltas = self.head(pooled, training=training)
        shape = (*ops.shape(regions)[:2], logits.shape[-1])
        return {
            "regions": regions,
            "region_logits": ops.reshape(logits, shape),
            "region_deltas": ops.reshape(deltas, (*shape, 4)),
        }

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """Run the second stage and return the loss. Its regions depend on the ground truth."""
        if isinstance(self.loss, FastRCNNLoss):
            if (proposals := y.get("proposals")) is None:
                decoder = self.decoder.with_count(self.loss.proposals)
                proposals, _ = decoder.propose(y_pred, ops.shape(x)[1:3])
            proposals = ops.cast(ops.convert_to_tensor(proposals), "float32")
            regions = self.loss.sample(targets(y)[0], proposals)
            with computing_in(self, self.precision, training=True) if training else nullcontext():
                y_pred = y_pred | self.second_stage(y_pred, regions, training)
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def decode(self, outputs: Any, extent: Tensor) -> tuple[Tensor, Tensor]:
        decoder = self.decoder.with_room_for(self.settings.max_detections)
        regions, objectness = decoder.propose(outputs, extent)
        boxes, scores = self._classify(outputs, regions)
        return boxes, scores * objectness[..., None] if self.decoder.weigh_scores else scores

    def candidates_in(
        self, images: Tensor, extent: Tensor, regions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return boxes and scores before NMS, using `(batch, n, 4)` regions as the proposals."""
        regions = clip(regions, extent[0], extent[1])
        return self._within(extent, *self._classify(self(images), regions))

    def _classify(self, outputs: Any, regions: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.second_stage(outputs, regions)
        boxes = decode(raw["region_deltas"][:, :, 1:], regions[:, :, None], MAGNIFIED)
        real = ops.cast(has_area(regions), "float32")[..., None]
        return boxes, ops.softmax(raw["region_logits"])[..., 1:] * real

    @overload
    def detect(  # type: ignore[overload-overlap]
        self,
        images: ImageSource,
        score: float = ...,
        iou: float | None = ...,
        max_detections: int | None = ...,
        size: int | str | Size | None = ...,
        proposals: Any = ...,
        *,
        classes: Sequence[str] | None = ...,
        tile: Tile = ...,
    ) -> Detections: ...

    @overload
    def detect(
        self,
        images: Iterable[ImageSource],
        score: float = ...,
        iou: float | None = ...,
        max_detections: int | None = ...,
        size: int | str | Size | None = ...,
        proposals: Any = ...,
        *,
        classes: Sequence[str] | None = ...,
        tile: Tile = ...,
    ) -> list[Detections]: ...

    def detect(
        self,
        images: Any,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        max_detections: int | None = None,
        size: int | str | Size | None = None,
        proposals: Any = None,
        *,
        classes: Sequence[str] | None = None,
        tile: Tile = False,
    ) -> Detections | list[Detections]:
        """Find objects in one or more images, optionally starting from your own proposals.

        Args:
            images: One image or several, of any sizes. An image is a path, encoded bytes, a PIL
                image or an RGB array from 0 to 255.
            score: The lowest score to keep.
            iou: The NMS threshold. Of two boxes of one class with a higher IoU, the one with the
                lower score is dropped. By default, it is the model's own.
            max_detections: The most boxes to return for an image. By default, all that reach
                `score` are returned, up to 5,000.
            size: The input size to run at. By default, it is the model's own.
            proposals: Regions to classify in place of the RPN's, as in Fast R-CNN. For one image,
                they are a `Detections` or `(n, 4)` boxes as `x0, y0, x1, y1` in the image's pixels.
                For several images, give a list with one entry for each.
            classes: The names of the classes to find. By default, all classes are found.
            tile: The size of the overlapping tiles to split a large image into. True uses the size
                of the training images, and False turns tiling off.

        Returns:
            A `Detections` for one image, or a list of them for several.

        Raises:
            ImageError: If an image cannot be read.
            TfdetError: If an option is invalid, if the proposals are malformed or do not match the
                number of images, or if both `proposals` and `tile` are given.

        Example:
            ```python
            model = tfdet.build_faster_rcnn(num_classes=3, variant="lite", input_size=128)
            found = model.detect("photo.jpg", proposals=[[10, 10, 60, 80], [40, 20, 100, 90]])
            ```
        """
        if proposals is None:
            return super().detect(
                images, score, iou, max_detections, size, classes=classes, tile=tile
            )
        if tile is not False:
            raise TfdetError("Give `proposals` or `tile`, not both.")
        if is_one_image(images):
            options = score, iou, max_detections, size
            return self.detect([images], *options, [proposals], classes=classes)[0]
        sources, regions = list(images), [_as_regions(boxes) for boxes in proposals]
        if len(sources) != len(regions):
            raise TfdetError(
                f"There are {len(sources)} images, but proposals for {len(regions)}. Give one set "
                "of proposals for each image."
            )
        graph = self._inference.get(self, on_regions=True)

        def find(index: int) -> Detections:
            runner = partial(graph.runner, regions=regions[index])
            search = self._search(score, score, iou, max_detections, size, classes, runner)
            return search(sources[index])

        return list(in_threads(find, range(len(sources))))


def _as_regions(proposals: Any) -> np.ndarray:
    boxes = np.asarray(getattr(proposals, "boxes", proposals), "float32")
    boxes = boxes if boxes.size else np.zeros((1, 4), "float32")
    if boxes.shape[1:] != (4,) or not (
        np.isfinite(boxes).all() and (boxes[:, 2:] >= boxes[:, :2]).all()
    ):
        raise TfdetError("An image's proposals must be (n, 4) boxes, as x0, y0, x1, y1.")
    return boxes
