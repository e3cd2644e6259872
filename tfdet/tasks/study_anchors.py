"""`study_anchors`: measure how well k-means anchors cover a dataset's objects."""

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
    """Fit `k` anchors to a dataset by k-means, and show how the fit varies with their number.

    Args:
        data: A `Dataset`, or the path of a dataset's folder or annotation file.
        k: The number of anchors to return.
        size: The model's input size, as `N`, `(height, width)` or "HxW".
        resize: How images are fitted to the input: "letterbox", "stretch" or "shortest-edge".
        split: The split to use. The default is "train", else "trainval", or every image if the
            dataset has no splits.
        images: The folder of images, if it is not with the annotations.
        seed: The seed for k-means.
        plot: A `.png`, `.svg`, `.pdf` or `.jpg` file in which to plot the anchors among the
            objects' sizes, and the mean IoU against the number of anchors.

    Returns:
        A dict with two keys. "anchors" is a list of `[width, height]` in input pixels, smallest
        first. "mean_iou" maps each number of anchors (1 to 12, and `k`) to the mean IoU between an
        object and its closest anchor.

    Raises:
        DatasetError: If the dataset cannot be read, or `k` is not from 1 to its number of boxes.
        TfdetError: If `size`, `resize` or the extension of `plot` is invalid.

    Example:
        ```python
        study = tfdet.study_anchors("BCCD", k=3, size=320)
        print(study["anchors"], study["mean_iou"][3])
        ```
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
