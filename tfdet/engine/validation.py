"""Callbacks that score a model while it trains, and keep its best state."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import keras

from tfdet.console import note
from tfdet.data.dataset import Dataset
from tfdet.data.load import as_dataset
from tfdet.engine.callback import Callback
from tfdet.evaluation.coco import coco_metrics
from tfdet.evaluation.evaluate import as_labelled
from tfdet.files import PathLike
from tfdet.imaging.detect import detect_one
from tfdet.imaging.settings import LOWEST_SCORE
from tfdet.models.detector import Detector
from tfdet.models.inference import InferenceGraph
from tfdet.models.storage import save_keras
from tfdet.threads import in_threads

SAVING_SHARE = 0.01
TRIAL_IMAGES = 8
MIN_IMAGES = 50


@keras.saving.register_keras_serializable("tfdet")
class MeanAveragePrecision(Callback):
    """Add `val_AP` and `val_AP50` to each epoch's logs. List it before callbacks that read them.

    Args:
        data: A dataset, or a path for its `split` (by default "val").
    """

    def __init__(self, data: Dataset | PathLike, split: str | None = None) -> None:
        super().__init__(data=data, split=split)
        self.data = as_dataset(data, split, None, ("val",))
        self._time_share = math.inf
        self._due = 0.0

    def set_model(self, model: Detector) -> None:
        if model is not self.model:
            super().set_model(model)
            self.data = self.data.for_classes(model.class_names)
            run = InferenceGraph(model, freeze=False).runner(model.settings, LOWEST_SCORE)
            self._find = partial(detect_one, run=run, settings=model.settings, score=LOWEST_SCORE)

    def limit_to(self, share: float, seconds: float) -> float:
        """Take only `share` of a run of `seconds`, and return how long one validation will take.

        Epochs are skipped, but never the last. A set too large to score even once is sampled.
        """
        self._time_share = share
        self._score(self.data[:1])  # the first call is slow
        began = time.monotonic()
        self._score(trial := self.data[:TRIAL_IMAGES])
        pace = (time.monotonic() - began) / len(trial)
        affordable = max(MIN_IMAGES, int(share * seconds / pace))
        if affordable < len(self.data):
            note(f"Validating on {affordable} of {len(self.data)} images, to fit the time.")
            _, self.data = self.data.hold_out(affordable / len(self.data))
        return pace * len(self.data)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        began = time.monotonic()
        if began >= self._due or self.model.stop_training or epoch + 1 == self.params["epochs"]:
            metrics = self._score(self.data)
            logs.update(val_AP=metrics["AP"] or 0.0, val_AP50=metrics["AP50"] or 0.0)
            self._due = began + (time.monotonic() - began) / self._time_share

    def _score(self, data: Dataset) -> dict[str, Any]:
        found = list(in_threads(self._find, [sample.source for sample in data]))
        return coco_metrics(data, as_labelled(found, data, self.model.settings.parents))


@keras.saving.register_keras_serializable("tfdet")
class KeepBest(Callback):
    """Save the model whenever `val_AP` improves, and leave the best weights in it at the end.

    With no `val_AP` in the logs, the latest model is the best.

    Args:
        patience: Stop after this many scored epochs with no improvement.
    """

    def __init__(self, path: PathLike, patience: int | None = None) -> None:
        super().__init__(path=path, patience=patience)
        self.path = Path(path)
        self.patience = patience

    def on_train_begin(self, logs: Any = None) -> None:
        self.best: dict[str, float] = {}
        """The logs of the best scored epoch, with its number."""
        self._weights: list[Any] = []
        self._waited = 0
        self._due = 0.0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if "val_AP" not in logs:
            # Saving a large model can take longer than a short epoch.
            if not self.best and time.monotonic() > self._due:
                self._save()
        elif logs["val_AP"] >= self.best.get("val_AP", -math.inf):
            self.best, self._waited = logs | {"epoch": epoch + 1}, 0
            self._weights = self.model.get_weights()
            self._save()
        else:
            self._waited += 1
            if self.patience is not None and self._waited >= self.patience:
                self.model.stop_training = True

    def on_train_end(self, logs: Any = None) -> None:
        if self.best:
            self.model.set_weights(self._weights)
        else:
            self._save()

    def _save(self) -> None:
        began = time.monotonic()
        save_keras(self.model, self.path)
        self._due = began + (time.monotonic() - began) / SAVING_SHARE
