"""The model, settings and data that an export is made from and checked against."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from tfdet.backends.graphs import require_tensorflow
from tfdet.backends.network import Network
from tfdet.common.console import note
from tfdet.common.errors import DatasetError, TfdetError
from tfdet.common.files import PathLike
from tfdet.data.dataset import Dataset
from tfdet.data.load import TRAIN_SPLITS, DatasetFiles, as_dataset
from tfdet.data.scenes import SHAPES, draw_scene
from tfdet.detection.crowding import room_for
from tfdet.imaging.read import Size
from tfdet.imaging.resize import Placement
from tfdet.imaging.settings import LOWEST_SCORE, Settings, check_fraction

SCORING_SPLITS = ("val", "test")


@dataclass(frozen=True)
class Source:
    model: Network
    """A float32 copy of the user's model, with the requested input size and NMS settings."""
    settings: Settings
    """The settings that the export will have."""
    score: float
    scoring: Dataset | None
    calibration: Dataset | None

    @property
    def frame(self) -> Placement:
        """The placement on the canvas of a fixed-size input, shaped like the training images.

        MediaPipe stretches a photo over the whole input, so the graph must add any padding itself.
        """
        settings = self.settings
        return settings.place(settings.canvas or settings.input_size)

    @property
    def framed(self) -> Settings:
        return replace(self.settings, input_size=self.frame.fitted, min_side=1)

    @classmethod
    def of(
        cls,
        model: Network,
        size: int | str | Size | None = None,
        score: float = LOWEST_SCORE,
        iou: float | None = None,
        max_detections: int | None = None,
        data: Dataset | PathLike | None = None,
        split: str | None = None,
        images: PathLike | None = None,
        calibrate: bool = False,
    ) -> Source:
        require_tensorflow("Exporting")
        check_fraction("score", score)
        if data is None and (split or images):
            raise TfdetError("--split and --images can only be used with --data.")
        files = data if data is None or isinstance(data, Dataset) else DatasetFiles(data, images)
        twin = model.twin()
        twin.precision = "float32"
        scoring = calibration = None
        if files is not None:
            scoring = as_dataset(files, split, None, (*SCORING_SPLITS, *TRAIN_SPLITS))
            has_training = isinstance(files, DatasetFiles) and {*TRAIN_SPLITS} & {*files.splits}
            if calibrate:
                calibration = (
                    as_dataset(files, None, None, TRAIN_SPLITS) if has_training else scoring
                )
            try:
                scoring.for_classes(twin.class_names)
            except DatasetError:
                note("The export is not scored, as the model does not know the data's classes.")
                scoring = None
        most = max((len(sample.labels) for sample in scoring or ()), default=0)
        if max_detections is None and most > twin.settings.max_detections:
            max_detections = room_for(most)
        twin.settings = twin.settings.updated(
            input_size=size, iou=iou, max_detections=max_detections
        )
        return cls(twin, twin.settings, score, scoring, calibration)


def generated_scenes(size: Size, count: int) -> list[Image.Image]:
    rng = np.random.default_rng(0)
    return [draw_scene(size, rng, SHAPES)[0] for _ in range(count)]
