"""`compare`: train several models on the same data and budget, and measure accuracy and cost."""

import gc
import json
import re
import statistics
import timeit
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tfdet.backbones.build import BACKBONES
from tfdet.common.console import note
from tfdet.common.errors import DatasetError, TfdetError, check_choice
from tfdet.common.files import PathLike, written_whole
from tfdet.data.dataset import Dataset
from tfdet.engine.data_choice import DataChoice
from tfdet.engine.run_folder import RunFolder, claimed
from tfdet.engine.strategy import choose_strategy
from tfdet.engine.train import train
from tfdet.engine.workers import Workers
from tfdet.evaluation import plots
from tfdet.tasks.evaluate import evaluate
from tfdet.tasks.info import info
from tfdet.zoo.builders import BUILDERS
from tfdet.zoo.loading import load

TIMED_IMAGES = 15
SCORES = ("AP", "AP50", "AP_small")


def compare(
    data: Dataset | PathLike,
    models: Sequence[str],
    out: PathLike,
    *,
    minutes: float | None = None,
    epochs: int | None = None,
    split: str | None = None,
    val_split: str | None = None,
    val_data: Dataset | PathLike | None = None,
    images: PathLike | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """Train several models on the same data and budget, and measure their accuracy and cost.

    The models are trained one after another, each in a subfolder of `out`, and are scored on the
    same validation images. The results are saved as `compare.json` and plotted in `compare.png`.

    Args:
        data: A `Dataset`, or the path of a dataset's folder or annotation file.
        models: Model names, such as "ssdlite". Add a backbone after a colon to replace the default
            one, as in "faster-rcnn:resnet18".
        out: The folder for the runs and the results.
        minutes: The wall-clock budget for each model. This or `epochs` is required.
        epochs: The most passes over the data for each model.
        split: The split to train on. The default is "train", else "trainval", or every image if the
            dataset has no splits.
        val_split: The split to score on. The default is "val". Without that split, a tenth of the
            training images is held out, provided that there are at least 100.
        val_data: A separate `Dataset`, or its path, to score on. `val_split` then refers to it.
        images: The folder of images, if it is not with the annotations.
        seed: The seed for the initial weights, the held-out images, shuffling and augmentation.
        resume: Continue the runs in `out`. Finished ones are measured without being trained again.
        overwrite: Replace earlier runs in `out`.
        **options: Other keywords of `train`, such as `weights` or `size`, for every model.

    Returns:
        A dict for each model, with the keys "model", "AP", "AP50", "AP_small", "latency_ms",
        "gflops", "file_mb" and "input_size". If a model's run raises a `TfdetError`, its dict has
        only "model" and "error", and the other models still run.

    Raises:
        DatasetError: If the dataset cannot be read, or there are no validation images.
        TfdetError: If there is no budget or no model, a name is unknown, or `out` holds earlier
            runs or is in use.

    Example:
        ```python
        rows = tfdet.compare(
            "BCCD", ["yolov3-tiny"], "runs/compared", epochs=1, weights="none", size=64
        )
        print(rows[0]["AP50"], rows[0]["latency_ms"])
        ```
    """
    if minutes is None and epochs is None:
        raise TfdetError("Give each model a budget, with --minutes or --epochs.")
    runs = {model: Path(out, re.sub(r"[^\w-]", "-", model)) for model in models}
    if not runs:
        raise TfdetError("Name the models to compare, as in --models yolov3-lite,ssdlite.")
    for model in runs:  # Check every name before spending time on training.
        name, _, backbone = model.partition(":")
        check_choice("model", name, BUILDERS)
        if backbone:
            check_choice("backbone", backbone, BACKBONES)
    folders = [RunFolder(folder, resume, overwrite) for folder in runs.values()]
    is_format_1 = any(folder.is_format_1 for folder in folders)
    options["strategy"] = choose_strategy(
        options.get("strategy", "auto"), options.get("expose_workers", False)
    )
    training, validation = DataChoice(data, split, val_split, val_data, images).load(
        seed, is_format_1
    )
    if validation is None:
        raise DatasetError("Comparing needs validation images: add --val-split or --val-data.")

    options |= {"minutes": minutes, "epochs": epochs, "seed": seed, "val_data": validation}
    options |= {"resume": resume, "overwrite": overwrite}
    rows: list[dict[str, Any]] = []
    with claimed(Path(out), Workers(options["strategy"])):
        for model, folder in runs.items():
            name, _, backbone = model.partition(":")
            gc.collect()  # Free the previous model and its cache of decoded images.
            try:
                train(name, training, folder, backbone=backbone or None, **options)
                rows.append({"model": model} | _measure(folder / "model.keras", validation))
            except TfdetError as error:
                note(f"Error: {model}: {error}")
                rows.append({"model": model, "error": str(error)})
            with written_whole(Path(out, "compare.json")) as draft:
                draft.write_text(json.dumps(rows, indent=2))
        if measured := [row for row in rows if "error" not in row]:
            plots.save(plots.comparison_chart(measured), Path(out, "compare.png"))
    return rows


def _measure(file: Path, data: Dataset) -> dict[str, Any]:
    model = load(file)
    metrics, about = evaluate(model, data), info(model)
    calls = (partial(model.detect, sample.source) for sample in data[:TIMED_IMAGES])
    seconds = [min(timeit.repeat(call, repeat=2, number=1)) for call in calls]
    return {key: metrics[key] for key in SCORES} | {
        "latency_ms": 1000 * statistics.median(seconds),
        "gflops": about["flops"] / 1e9,
        "file_mb": file.stat().st_size / 1e6,
        "input_size": about["input_size"],
    }
