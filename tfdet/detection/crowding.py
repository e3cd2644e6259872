"""Choose the `max_detections` and `multi_label` settings from the training data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tfdet.imaging.boxes import ious
from tfdet.imaging.settings import SAME_OBJECT_IOU, USUAL_DETECTIONS, Settings

HEADROOM = 1.25
MULTI_LABEL_SHARE = 0.01
"""If a smaller fraction of objects has a second label, those are treated as labelling mistakes."""
MOST_COMPARED, MOST_COMPARED_IN_AN_IMAGE = 20_000, 500


@dataclass
class Crowding:
    """Counts the objects in the most crowded image, and the objects that have several labels."""

    most_objects: int = 0
    compared: int = 0
    multi_labelled: int = 0

    def add(self, boxes: np.ndarray, labels: np.ndarray) -> None:
        """Count the objects of one image."""
        self.most_objects = max(self.most_objects, len(labels))
        if self.compared < MOST_COMPARED and len(labels) and boxes.any():
            boxes, labels = boxes[:MOST_COMPARED_IN_AN_IMAGE], labels[:MOST_COMPARED_IN_AN_IMAGE]
            twins = (ious(boxes[:, None], boxes) > SAME_OBJECT_IOU) & (labels[:, None] != labels)
            self.compared += len(labels)
            self.multi_labelled += int(twins.any(axis=1).sum())

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings for a model that learns from these images."""
        if not self.compared:
            return settings
        return replace(
            settings,
            max_detections=max(settings.max_detections, room_for(self.most_objects)),
            multi_label=self.multi_labelled >= MULTI_LABEL_SHARE * self.compared,
        )


def room_for(objects: int) -> int:
    """Return a round `max_detections` that covers this many objects, with some to spare."""
    return USUAL_DETECTIONS * max(1, math.ceil(HEADROOM * objects / USUAL_DETECTIONS))
