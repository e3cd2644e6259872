"""Write the HTML report at the end of a run."""

from collections.abc import Sequence

from tfdet.common.console import note
from tfdet.data.dataset import Dataset
from tfdet.data.sample import Sample
from tfdet.engine.log import spare_log
from tfdet.engine.run_folder import RunFolder
from tfdet.engine.validation import MeanAveragePrecision
from tfdet.engine.workers import Workers
from tfdet.evaluation.report import write_report
from tfdet.models.detector import Detector

TRAINING_IMAGES = 32
WRITING_SECONDS = 1.0


class RunReport:
    """Reports on the validation images or, if there are none, on a sample of the training set."""

    def __init__(
        self, model: Detector, training: Sequence[Sample], scoring: list[MeanAveragePrecision]
    ) -> None:
        self._model = model
        if scoring:
            self._scorer, self._subject = scoring[0], "validation images"
        else:
            data = Dataset([sample for sample in training if sample.located], model.class_names)
            self._scorer = MeanAveragePrecision(data.at_most(TRAINING_IMAGES))
            self._subject = "training images, so the scores are optimistic"

    def seconds(self) -> float:
        """Estimate how many seconds `write` will take."""
        self._scorer.set_model(self._model)
        return self._scorer.pace * len(self._scorer.data) + WRITING_SECONDS

    def write(self, folder: RunFolder) -> None:
        self._scorer.set_model(self._model)
        found = self._scorer.detect(data := self._scorer.data)
        if Workers.of(self._model).is_chief:
            title = f"{self._model.name} in {folder.path.resolve().name}"
            log = spare if (spare := spare_log(folder.log)).exists() else folder.log
            write_report(folder.report, data, found, title, self._subject, log)
            note(f"Wrote the report to {folder.report}.")
