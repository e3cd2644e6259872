"""Build a recipe's optimizer, with a learning rate and weight decay for each variable."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfdet.common.fallback import attempt
from tfdet.engine.checkpoint import State
from tfdet.engine.recipes import Recipe
from tfdet.layers.batch_norm import has_learnt
from tfdet.layers.blocks import ConvBlock, conv_blocks, walk
from tfdet.models.detector import Detector
from tfdet.models.predictors import Predictor

MOMENTUM = 0.9
MAX_GRADIENT_NORM = 10.0
SCALE_PER_DEVIATION = 0.5
MAX_DECAY_PER_STEP = 0.003


class FusedAdamW(keras.optimizers.AdamW):
    """AdamW with a learning rate multiplier for each variable, and a fused update op.

    Keras's own update takes about a dozen ops for each variable.
    """

    def __init__(self, rate_scales: list[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate_scales = np.array(rate_scales, "float32")

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        # `update_step` may be given the Keras variable, its value, or one replica's copy of that.
        copies = tf.distribute.get_strategy().experimental_local_results
        self._indices = {
            id(form): index
            for index, variable in enumerate(variables)
            for form in (variable, variable.value, *copies(variable.value))
        }

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._indices[id(variable)]
        learning_rate = learning_rate * self._rate_scales[index]
        moments = attempt(
            lambda: (self._momentums[index].handle, self._velocities[index].handle),
            "the moments of Keras's AdamW",
            "training takes Keras's own update step, which is slower",
        )
        if moments is None:
            super().update_step(gradient, variable, learning_rate)
            return
        step = ops.cast(self.iterations + 1, "float32")
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=moments[0],
            v=moments[1],
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def plan_rates(model: Detector, recipe: Recipe) -> State:
    """Return each trainable weight's learning rate multiplier, and whether it gets weight decay.

    Both depend on the initial weights, so checkpoints store them for a resumed run.
    """
    spared = set(map(id, pretrained_kernels(model))) if recipe.optimizer == "adamw" else set()
    weights = model.trainable_variables
    decays = [len(weight.shape) > 1 and id(weight) not in spared for weight in weights]
    return {"scales": rate_scales(model, recipe), "decays": decays}


def make_optimizer(
    recipe: Recipe, model: Detector, rates: State, steps_per_epoch: int
) -> keras.Optimizer:
    shared = {
        "learning_rate": recipe.lr,
        "gradient_accumulation_steps": recipe.accumulate if recipe.accumulate > 1 else None,
    }
    if recipe.optimizer == "adamw":
        decay = min(recipe.weight_decay * recipe.accumulate / steps_per_epoch, MAX_DECAY_PER_STEP)
        optimizer = FusedAdamW(
            rates["scales"],
            weight_decay=decay / recipe.lr,
            beta_2=0.99,
            global_clipnorm=MAX_GRADIENT_NORM,
            **shared,
        )
    else:
        # The papers add weight decay to the gradient, where momentum amplifies it. Keras applies
        # it separately, so it is scaled up here to match.
        decay = recipe.weight_decay / (1 - MOMENTUM)
        optimizer = keras.optimizers.SGD(momentum=MOMENTUM, weight_decay=decay, **shared)
    pairs = zip(model.trainable_variables, rates["decays"], strict=True)
    optimizer.exclude_from_weight_decay([weight for weight, decays in pairs if not decays])
    return optimizer


def pretrained_kernels(model: Detector) -> list[keras.Variable]:
    """Return the kernels of the backbone and the hidden conv blocks that are already trained."""
    blocks = conv_blocks(model)
    parts = [model.backbone, *(block for block in blocks if not isinstance(block, Predictor))]
    trained = (part for part in parts if any(map(has_learnt, [part, *walk(part)])))
    return [
        weight for part in trained for weight in part.trainable_variables if len(weight.shape) > 1
    ]


def rate_scales(model: Detector, recipe: Recipe) -> list[float]:
    """Return a learning rate multiplier for each trainable variable.

    A pretrained kernel's multiplier is proportional to its standard deviation. Adam's step size
    ignores a weight's magnitude, and published weights differ tenfold in magnitude, so a rate that
    suits timm's weights would destroy Darknet's.

    A wide layer without normalisation gets a multiplier inversely proportional to its fan-in. The
    updates to its thousands of weights add up in each output, which would make training unstable.
    """
    scales = {
        id(kernel): np.clip(SCALE_PER_DEVIATION * kernel.numpy().std(), *recipe.pretrained_rates)
        for kernel in pretrained_kernels(model)
    }
    for block in walk(model):
        if isinstance(block, ConvBlock) and not block.norm:
            key = id(block.kernel)
            scales[key] = min(scales.get(key, 1), recipe.full_rate_inputs / block.fan_in)
    return [float(scales.get(id(weight), 1)) for weight in model.trainable_variables]
