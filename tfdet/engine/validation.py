"""Callbacks that validate a model during training, and keep its best weights."""

import math
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfdet.backends.graphs import live_graph
from tfdet.common.console import note
from tfdet.common.files import PathLike
from tfdet.common.threads import in_threads
from tfdet.data.dataset import Dataset
from tfdet.data.load import as_dataset
from tfdet.data.sample import Sample
from tfdet.data.thumbnails import decodable
from tfdet.detection.detections import Detections
from tfdet.engine.callback import Callback
from tfdet.engine.checkpoint import State
from tfdet.engine.throttle import Throttle
from tfdet.engine.workers import Workers
from tfdet.evaluation.coco import coco_metrics, detection_limit
from tfdet.evaluation.scoring import as_labelled
from tfdet.imaging.settings import LOWEST_SCORE
from tfdet.models.detector import Detector
from tfdet.models.storage import save_keras

SAVING_SHARE = 0.01
TRIAL_IMAGES = 8
MIN_IMAGES = 50
WORTH_SAMPLING = 0.8
"""Validation uses a sample only if that is less than this fraction of the images."""


@keras.saving.register_keras_serializable("tfdet")
class MeanAveragePrecision(Callback):
    """A callback that adds COCO-style `val_AP` and `val_AP50` to each epoch's logs.

    List it before any callback that reads those values, such as `KeepBest`.

    Args:
        data: The validation images, as a `Dataset` or the path of a dataset.
        split: The split to load, if `data` is a path. The default is "val".

    Raises:
        DatasetError: If the dataset cannot be read, or has no such split.

    Example:
        ```python
        # Pass it to `model.fit(..., callbacks=[validation])`.
        validation = tfdet.callbacks.MeanAveragePrecision("BCCD", split="val")
        ```
    """

    def __init__(self, data: Dataset | PathLike, split: str | None = None) -> None:
        super().__init__(data=data, split=split)
        self.data, _ = decodable(as_dataset(data, split, None, ("val",)))
        self._scoring = Throttle()

    def set_model(self, model: Detector) -> None:
        if model is not self.model:
            super().set_model(model)
            self._workers = Workers.of(model)
            self.data = self.data.for_classes(model.class_names)
            # XLA is off because it would take seconds to compile for each image shape.
            graph = live_graph(model, xla=False)
            self._find = graph.finder(LOWEST_SCORE, max_detections=detection_limit(self.data))

    @cached_property
    def pace(self) -> float:
        """The measured time to validate one image, in seconds."""
        self._score(trial := self.data[:TRIAL_IMAGES])  # Warm up: each new image shape is slow.
        began = time.monotonic()
        self._score(trial)
        return float(self._workers.largest(time.monotonic() - began) / len(trial))

    def limit_to(self, share: float, seconds: float, images: int | None = None) -> float:
        """Limit validation to a fraction of a timed run, and return the seconds that one takes.

        Validation then skips some epochs, but never the last. If even one validation would exceed
        the limit, a sample of the images is used.

        Args:
            share: The fraction of the time that validation may take.
            seconds: The length of the run.
            images: For a resumed run, the number of images that it was validating on.
        """
        self._scoring.share = share
        affordable = images or max(MIN_IMAGES, int(share * seconds / self.pace))
        if affordable < len(self.data) * (1 if images else WORTH_SAMPLING):
            note(f"Validating on {affordable} of {len(self.data)} images, to fit the time limit.")
            self.data = self.data.at_most(affordable)
        return self.pace * len(self.data)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        if self._workers.largest(self._scoring.is_due) or is_last:
            with self._scoring.timing():
                metrics = self._score(self.data)
            logs.update(val_AP=metrics["AP"] or 0.0, val_AP50=metrics["AP50"] or 0.0)

    def _score(self, data: Dataset) -> dict[str, Any]:
        return coco_metrics(data, self.detect(data))

    def detect(self, data: Dataset) -> list[Detections]:
        """Return each image's detections. The workers split the images and share the results."""
        own = range(self._workers.index, len(data), self._workers.count)
        each = in_threads(self._find, [data[index].source for index in own])
        tables = (
            np.column_stack([[index] * len(found), found.boxes, found.scores, found.labels])
            for index, found in zip(own, each, strict=True)
        )
        rows = self._workers.gather(np.concatenate([np.zeros((0, 7)), *tables])).reshape(-1, 7)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        by_image = np.split(rows, np.searchsorted(rows[:, 0], range(1, len(data))))
        found = [_detections(*pair, data) for pair in zip(by_image, data, strict=True)]
        return as_labelled(found, data, self.model.settings.parents)


def _detections(rows: np.ndarray, sample: Sample, data: Dataset) -> Detections:
    boxes, scores, labels = rows[:, 1:5].astype("f"), rows[:, 5].astype("f"), rows[:, 6].astype("i")
    names = np.array([data.class_names[label] for label in labels], object)
    return Detections(boxes, scores, labels, names, *sample.size[::-1], sample.source)


@keras.saving.register_keras_serializable("tfdet")
class KeepBest(Callback):
    """A callback that saves the model whenever `val_AP` improves, and restores the best weights.

    The best weights are restored when training ends. List it after `MeanAveragePrecision`. If the
    logs never have `val_AP`, it saves the latest model instead.

    Args:
        path: The `.keras` file to write.
        patience: Stop training after this many validations in a row without a better `val_AP`. None
            turns early stopping off.

    Example:
        ```python
        callbacks = [  # Pass these to `model.fit`.
            tfdet.callbacks.MeanAveragePrecision("BCCD"),
            tfdet.callbacks.KeepBest("best.keras", patience=10),
        ]
        ```
    """

    def __init__(self, path: PathLike, patience: int | None = None) -> None:
        super().__init__(path=path, patience=patience)
        self.path = Path(path)
        self.patience = patience

    def on_train_begin(self, logs: Any = None) -> None:
        self.best: dict[str, float] = {}
        """The logs of the epoch with the best `val_AP`, and its number under "epoch"."""
        self._weights: list[Any] = []
        self._waited = 0
        self._saving = Throttle(SAVING_SHARE)
        self._is_saved = False
        self._is_chief = Workers.of(self.model).is_chief
        self._plain = self.model.twin()  # Every worker must take part in creating this.

    def get_state(self) -> State:
        return {"best": self.best, "weights": self._weights, "waited": self._waited}

    def set_state(self, state: State) -> None:
        self.best, self._weights, self._waited = state["best"], state["weights"], state["waited"]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if "val_AP" not in logs:
            # Saving a large model can take longer than a short epoch.
            if not self.best and self._saving.is_due:
                self._save()
        elif logs["val_AP"] >= self.best.get("val_AP", -math.inf):
            self.best, self._waited = logs | {"epoch": epoch + 1}, 0
            self._weights = self.model.get_weights()
            self._save()
            self._is_saved = True
        else:
            self._waited += 1
            if self.patience is not None and self._waited >= self.patience:
                self.model.stop_training = True

    def on_train_end(self, logs: Any = None) -> None:
        if self.best:
            self.model.set_weights(self._weights)
        if not self._is_saved:  # After resuming, the file may be newer than the checkpoint.
            self._save()

    def _save(self) -> None:
        if self._is_chief:
            self._plain.settings = self.model.settings  # `fit` may have adapted them to the data.
            with self._saving.timing():
                save_keras(self._plain, self.path)
