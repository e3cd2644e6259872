"""`compare`: train several models on one dataset and budget, and see what each gives and costs."""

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
    """Return a row for each model, as in `out/compare.json`. One that failed has only an `error`.

    Args:
        models: Names, each with a backbone if need be, as in "faster-rcnn:resnet18".
        minutes: For each model. This or `epochs` is required.
        options: More of `train`'s keywords, for every model.
    """
    if minutes is None and epochs is None:
        raise TfdetError("Give each model a budget, with --minutes or --epochs.")
    runs = {model: Path(out, re.sub(r"[^\w-]", "-", model)) for model in models}
    if not runs:
        raise TfdetError("Name the models to compare, as in --models yolov3-lite,ssdlite.")
    for model in runs:  # before any has taken its time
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
            gc.collect()  # the last model, and the gigabytes of images that it kept decoded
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
