"""The training recipes of each family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from tfdet.common.errors import check_choice, check_positive
from tfdet.data.augment import Augmentation

if TYPE_CHECKING:
    from tfdet.models.detector import Detector


@dataclass(frozen=True)
class Recipe:
    """The optimizer, the schedule and the augmentation of a training run.

    `tfdet.RECIPES` holds the built-in ones. To make your own, change one with
    `dataclasses.replace`.

    Attributes:
        name: "tuned" or "paper". It chooses which of the family's two losses is used.
        augment: The augmentation of the training images.
        optimizer: "adamw", or "sgd" with momentum 0.9.
        lr: The peak learning rate.
        weight_decay: For SGD, the coefficient of the L2 penalty. For AdamW, the fraction by which
            weights shrink in one epoch at the peak rate, so a small dataset gets more in each step.
        decay: "cosine", or the fractions of the run at which the rate is divided by ten.
        batch_size: The number of images in a step, over all the replicas together.
        warm_up: The fraction of the run, up to 1,000 steps, over which the rate rises.
        mosaic_until: The fraction of the run after which there are no more mosaics.
        average: The fraction of the run that the moving average (EMA) of the weights spans, or 0
            for no average.
        pretrained_rates: For AdamW, the smallest and the largest fraction of `lr` that a
            pretrained kernel learns at.
        full_rate_inputs: For AdamW, a layer with no normalisation and more inputs than this has
            its rate lowered in proportion.
        refit_anchors_at: `anchors="auto"` fits new anchors if at least this fraction of the objects
            have no anchor at IoU 0.5. With 0 it always does, and with infinity never.
        accumulate: The number of steps whose gradients are averaged for each update.

    Example:
        ```python
        import dataclasses

        recipe = dataclasses.replace(tfdet.RECIPES["yolov3"]["tuned"], lr=0.001, warm_up=0.1)
        # Pass it on as tfdet.train(..., recipe=recipe).
        ```
    """

    name: str
    augment: Augmentation
    optimizer: str
    lr: float
    weight_decay: float
    decay: str | Sequence[float]
    batch_size: int = 8
    warm_up: float = 0.05
    mosaic_until: float = 0.75
    average: float = 0.0
    pretrained_rates: tuple[float, float] = (0.01, 0.1)
    full_rate_inputs: float = math.inf
    refit_anchors_at: float = math.inf
    accumulate: int = 1


TUNED = Recipe(
    "tuned",
    Augmentation(),
    "adamw",
    lr=3e-3,
    weight_decay=0.1,
    decay="cosine",
    average=0.08,
    refit_anchors_at=0.5,
)
UNNORMALIZED = replace(TUNED, pretrained_rates=(0.05, 0.1), full_rate_inputs=256)
DARKNET_AUGMENTATION = Augmentation(
    scale=(0.25, 2.0),
    aspect=1.86,
    shift=0,
    mosaic=0,
    brightness=1.5,
    contrast=1,
    saturation=1.5,
    hue=0.1,
    min_visible=0,
    multi_scale=True,
    stretch=0,
)
YOLOV1_AUGMENTATION = replace(
    DARKNET_AUGMENTATION, scale=(0.8, 1.2), aspect=1.2, shift=0.2, multi_scale=False
)
SSD_AUGMENTATION = Augmentation(
    zoom_out=4, stretch=0, mosaic=0, brightness=1.25, contrast=1.5, saturation=1.5, hue=0.05
)
FLIPS_ONLY = Augmentation(
    scale=(1, 1), aspect=1, shift=0, mosaic=0, brightness=1, contrast=1, saturation=1, hue=0
)
paper = partial(Recipe, "paper", optimizer="sgd", lr=1e-3, weight_decay=5e-4)
TWO_STAGE = {
    "tuned": replace(UNNORMALIZED, batch_size=2, refit_anchors_at=0.05),
    "paper": paper(FLIPS_ONLY, decay=(0.75,), batch_size=1),
}

RECIPES = {
    "yolov1": {
        "tuned": replace(UNNORMALIZED, lr=1e-3),
        "paper": paper(YOLOV1_AUGMENTATION, decay=(75 / 135, 105 / 135)),
    },
    "yolov2": {"tuned": TUNED, "paper": paper(DARKNET_AUGMENTATION, decay=(60 / 160, 90 / 160))},
    "yolov3": {"tuned": TUNED, "paper": paper(DARKNET_AUGMENTATION, decay=(0.8, 0.9))},
    "ssd": {
        "tuned": replace(UNNORMALIZED, batch_size=4, refit_anchors_at=0),
        "paper": paper(SSD_AUGMENTATION, decay=(2 / 3, 5 / 6)),
    },
    "ssdlite": {
        "tuned": replace(TUNED, refit_anchors_at=0),
        # torchvision's, whose rate is 0.15 for 192 images.
        "paper": paper(SSD_AUGMENTATION, lr=0.15 * 8 / 192, weight_decay=4e-5, decay="cosine"),
    },
    "faster-rcnn": TWO_STAGE,
    "faster-rcnn-lite": TWO_STAGE
    | {"tuned": replace(TWO_STAGE["tuned"], batch_size=4, full_rate_inputs=512)},
}
"""The recipes, keyed by a model's name or else its family, and then by "tuned" or "paper"."""
FLIPS = {"horizontal": (0.5, 0.0), "both": (0.5, 0.5), "none": (0.0, 0.0)}


@dataclass(frozen=True)
class RecipeChoice:
    """The keywords of `train` that say how to train. None leaves a setting to the recipe."""

    recipe: str | Recipe = "tuned"
    anchors: str = "auto"
    flip: str | None = None
    multi_scale: bool | None = None
    lr: float | None = None
    batch_size: int | None = None
    accumulate: int | None = None

    def __post_init__(self) -> None:
        check_positive(lr=self.lr, batch_size=self.batch_size, accumulate=self.accumulate)
        if not isinstance(self.recipe, Recipe):
            check_choice("recipe", self.recipe, ("tuned", "paper"))
        check_choice("--anchors", self.anchors, ("auto", "fit", "keep"))
        check_choice("--flip", self.flip or "none", FLIPS)

    def for_model(self, model: Detector, is_format_1: bool = False) -> Recipe:
        """Return the model's recipe, with the settings that the user gave.

        Args:
            is_format_1: Whether it is to resume a run of that format, which keeps its augmentation.
        """
        if not isinstance(recipe := self.recipe, Recipe):
            recipe = (RECIPES.get(model.name) or RECIPES[model.family])[recipe]
        augment = recipe.augment
        if is_format_1:
            augment = replace(augment, stretch=0)
        elif any(augment is each.augment for pair in RECIPES.values() for each in pair.values()):
            augment = augment.suiting(model.class_names)  # but never one that the user made
        if self.flip is not None:
            horizontal, vertical = FLIPS[self.flip]
            augment = replace(augment, flip_horizontal=horizontal, flip_vertical=vertical)
        if self.multi_scale is not None:
            augment = replace(augment, multi_scale=self.multi_scale)
        steps = {"lr": self.lr, "batch_size": self.batch_size, "accumulate": self.accumulate}
        given: dict[str, Any] = {name: x for name, x in steps.items() if x is not None}
        return replace(recipe, augment=augment, **given)
