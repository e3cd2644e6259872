"""The training loop. It replaces Keras's `fit`, which cannot resume in the middle of an epoch."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import keras

from tfdet.common.console import note
from tfdet.common.errors import TfdetError
from tfdet.common.interrupts import Interrupts, leave
from tfdet.data.feeds import steps_from
from tfdet.engine.averaging import AverageWeights
from tfdet.engine.checkpoint import State
from tfdet.engine.log import EpochLog
from tfdet.engine.optimizers import make_optimizer, plan_rates
from tfdet.engine.plan import Limits, Plan
from tfdet.engine.progress import ProgressBar, StopIfNotFinite
from tfdet.engine.run_folder import RunFolder
from tfdet.engine.run_report import RunReport
from tfdet.engine.schedule import Schedule
from tfdet.engine.throttle import Throttle
from tfdet.engine.validation import KeepBest, MeanAveragePrecision
from tfdet.engine.workers import Workers
from tfdet.models.detector import Detector

UNLIMITED_EPOCHS = 10**6
VALIDATION_SHARE = 0.05
CHECKPOINT_SHARE = 0.02
LEAST_TRAINING_SHARE = 0.5
FEW_STEPS = 20
EXIT_SECONDS = 4.0
SAVED_PARAMETERS_A_SECOND = 30e6


class Run:
    """One training run. When resuming, it starts from the folder's checkpoint, if there is one."""

    def __init__(
        self,
        model: Detector,
        plan: Plan,
        folder: RunFolder,
        extra_callbacks: Sequence[keras.callbacks.Callback],
        report: bool,
    ) -> None:
        batches, validation, recipe, limits = (
            plan.batches,
            plan.validation,
            plan.recipe,
            plan.limits,
        )
        self.model, self.batches, self.recipe, self.folder = model, batches, recipe, folder
        self._checkpoint_seconds = 60 * limits.checkpoint_minutes
        self.workers = Workers.of(model)
        self._saved = folder.last_checkpoint()
        progress = self._saved.get("schedule", {"step": 0, "progress": 0.0})
        self._first = progress["step"]
        if not self.workers.agree_on(self._first):
            raise TfdetError(
                f"The workers see different checkpoints in {folder.path}. To resume, every worker "
                "must have access to the chief worker's folder."
            )

        rates = self._saved.get("rates") or plan_rates(model, recipe)
        with model.distribute_strategy.scope():
            optimizer = make_optimizer(recipe, model, rates, batches.steps_per_epoch)
            model.compile(optimizer, model.default_loss(recipe.name))
            model.optimizer.build(model.trainable_variables)

        scoring = [] if validation is None else [MeanAveragePrecision(validation)]
        scored = self._saved.get("scored")
        self._report = RunReport(model, batches.samples, scoring) if report else None
        share_left = 1 - progress["progress"]
        seconds = _seconds_to_train(model, scoring, self._report, limits, share_left, scored)
        self._fixed_at_start = {"rates": rates, "scored": len(scoring[0].data) if scoring else None}
        self.schedule = Schedule(recipe.lr, recipe.decay, recipe.warm_up, seconds)
        self.keep_best = KeepBest(folder.model, limits.patience)
        self._finite, self._bar = StopIfNotFinite(), ProgressBar(self.schedule)
        self._stateful: dict[str, Any] = {"schedule": self.schedule}
        if recipe.average:
            self._stateful["average"] = AverageWeights(self.schedule, recipe.average)
        callbacks = [self._finite, *self._stateful.values(), *scoring, self.keep_best, self._bar]
        self._stateful["best"] = self.keep_best
        if self.workers.is_chief:
            self._stateful["log"] = log = EpochLog(folder.log)
            callbacks += log, keras.callbacks.TensorBoard(folder.tensorboard, write_graph=False)

        epochs, steps = limits.epochs or UNLIMITED_EPOCHS, batches.steps_per_epoch
        self.callbacks = keras.callbacks.CallbackList(
            [*callbacks, *extra_callbacks],
            add_history=True,
            model=model,
            epochs=epochs,
            steps=steps,
        )
        self._planned_steps = epochs * steps
        # Mosaics stop at a fixed step if possible, so that prefetching cannot change a seeded run.
        batches.mosaic_steps = recipe.mosaic_until * self._planned_steps

    def fit(self) -> None:
        self.model.stop_training = False
        self.callbacks.on_train_begin()
        if self._saved:
            self._restore(self._saved)
            self._saved = {}
            note(f"Resuming at step {self._first}, {self.schedule.progress:.0%} of the way.")
        with Interrupts() as interrupts, self._bar.display:
            signal = self._take_steps(interrupts)
            self.callbacks.on_train_end()
        if signal:
            note(f"Stopped, and saved {self.folder.model}. To continue, run again with --resume.")
            leave(signal)
        if self.workers.is_chief:
            self.folder.finish()
        if self.schedule.seconds is not None and self.schedule.step < min(
            FEW_STEPS, self._planned_steps
        ):
            note(
                f"The time ran out after step {self.schedule.step}, so the model is barely "
                "trained. Increase --minutes."
            )
        if best := self.keep_best.best:
            early = "Stopped early. " if self.schedule.progress < 1 else ""
            scores = f"val AP {best['val_AP']:.3f}, AP50 {best['val_AP50']:.3f}"
            note(f"{early}Kept epoch {best['epoch']}: {scores}.")
        if self._report:
            self._report.write(self.folder)

    def _take_steps(self, interrupts: Interrupts) -> int:
        """Run the training steps, and return the signal that interrupted them, or 0 if none did."""
        model: keras.Model = self.model
        callbacks, batches = self.callbacks, self.batches
        feed = steps_from(self._first, batches, model.distribute_strategy)
        model.make_train_function()
        saving = Throttle(CHECKPOINT_SHARE)
        for step in itertools.count(self._first):
            epoch, batch = divmod(step, batches.steps_per_epoch)
            if batch == 0 or step == self._first:
                model.reset_metrics()
                callbacks.on_epoch_begin(epoch)
            signal = int(self.workers.largest(interrupts.received))
            is_late = saving.waited >= self._checkpoint_seconds
            is_due = signal or is_late or (batch == 0 and saving.is_due)
            if self.workers.is_chief and step > self._first and is_due:
                with saving.timing():
                    self._checkpoint()
            if signal:
                return signal
            if (
                self.schedule.seconds is not None
                and self.schedule.progress >= self.recipe.mosaic_until
            ):
                batches.mosaic_steps = 0

            callbacks.on_train_batch_begin(batch)
            logs = model.train_function(feed)
            callbacks.on_train_batch_end(batch, logs)
            if self._is_stopping() or batch + 1 == batches.steps_per_epoch:
                callbacks.on_epoch_end(epoch, logs)
                if self._is_stopping():
                    break
        return 0

    def _is_stopping(self) -> bool:
        """Return whether any worker wants to stop, as a user's callback may stop only one."""
        self.model.stop_training = bool(self.workers.largest(self.model.stop_training))
        return self.model.stop_training

    def _checkpoint(self) -> None:
        """Save a checkpoint. The data pipeline has no state: it follows from the seed and step."""
        self._finite.check_weights()
        state = {name: callback.get_state() for name, callback in self._stateful.items()}
        for name, variables in self._variables().items():
            state[name] = [variable.numpy() for variable in variables]
        self.folder.save_checkpoint(state | self._fixed_at_start)

    def _restore(self, state: State) -> None:
        for name, variables in self._variables().items():
            # Loss scaling depends on the hardware, which may have changed since the checkpoint.
            for variable, value in zip(variables, state[name], strict=name != "loss_scale"):
                variable.assign(value)
        for name, callback in self._stateful.items():
            callback.set_state(state[name])

    def _variables(self) -> dict[str, list[keras.Variable]]:
        """Return the variables to checkpoint. The model's include its random generators' states."""
        optimizer: Any = self.model.optimizer
        inner = (getattr(optimizer, "inner_optimizer", None) or optimizer).variables
        scaling = optimizer.variables[: -len(inner)]
        return {"model": self.model.variables, "optimizer": inner, "loss_scale": scaling}


def _seconds_to_train(
    model: Detector,
    scoring: list[MeanAveragePrecision],
    report: RunReport | None,
    limits: Limits,
    share_left: float,
    scored: int | None,
) -> float | None:
    """Return the seconds available for training steps, or None if there is no time limit.

    Time is reserved to validate, save, write the report and exit before the deadline. If that would
    take most of the time left, the run finishes late rather than leave the model untrained.

    Args:
        share_left: The fraction of the run that remains, which is below 1 when resuming.
        scored: The number of validation images that a resumed run was using.
    """
    if limits.minutes is None:
        return None
    deadline = limits.started + 60 * limits.minutes * share_left
    closing = EXIT_SECONDS + model.count_params() / SAVED_PARAMETERS_A_SECOND
    for callback in scoring:
        callback.set_model(model)
        # Allow for two validations: time may run out during one, and the final model needs another.
        closing += 2 * callback.limit_to(VALIDATION_SHARE, 60 * limits.minutes, scored)
    closing += report.seconds() if report else 0
    left = deadline - time.monotonic()
    return max(left - closing, LEAST_TRAINING_SHARE * left)
