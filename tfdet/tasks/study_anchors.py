"""How well clustered anchors cover a dataset's objects."""

from pathlib import Path
from typing import Any

from tfdet.common.files import PathLike, check_suffix
from tfdet.data.box_shapes import best_ious, cluster, shapes_in
from tfdet.data.dataset import Dataset
from tfdet.imaging.read import Size

USUAL_COUNTS = range(1, 13)


def study_anchors(
    data: Dataset | PathLike,
    k: int = 9,
    size: int | str | Size = 416,
    *,
    resize: str = "letterbox",
    split: str | None = None,
    images: PathLike | None = None,
    seed: int = 0,
    plot: PathLike | None = None,
) -> dict[str, Any]:
    """Return `fit_anchors`'s `anchors`, and the `mean_iou` that each number of them would reach.

    Args:
        plot: A picture to write, of both.
    """
    if plot is not None:
        check_suffix(plot, ".png", ".svg", ".pdf", ".jpg")
    shapes = shapes_in(data, size, resize, split, images)
    counts = {k, *USUAL_COUNTS[: len(shapes)]}
    fitted = {count: cluster(shapes, count, seed) for count in sorted(counts)}
    ious = {count: float(best_ious(shapes, anchors).mean()) for count, anchors in fitted.items()}
    if plot is not None:
        from tfdet.evaluation import plots

        plots.save(plots.anchor_chart(shapes, fitted[k], ious), Path(plot))
    return {"anchors": fitted[k].astype(float).round(1).tolist(), "mean_iou": ious}
