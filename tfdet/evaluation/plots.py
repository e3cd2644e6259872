"""Charts. They avoid pyplot, so that the user's Matplotlib state is left untouched."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from tfdet.common.files import written_whole
from tfdet.evaluation.mistakes import Curve

PANEL = (4.2, 3.2)
MOST_POINTS = 3000
MARKERS = "osD^vP*Xph"
COSTS = {"latency_ms": "Milliseconds per image", "gflops": "GFLOPs", "file_mb": "Megabytes"}


def save(figure: Figure, path: Path) -> None:
    with written_whole(path) as draft:
        figure.savefig(draft, dpi=110)


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((columns * PANEL[0], rows * PANEL[1]), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for each in axes.flat:
        each.grid(alpha=0.3)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def training_curves(log: Mapping[str, np.ndarray]) -> Figure:
    groups = {
        "Loss": [key for key in log if key.endswith("loss")],
        "Validation": [key for key in log if key.startswith("val_AP")],
    }
    groups = {title: keys for title, keys in groups.items() if keys}
    figure, (row,) = panels(1, len(groups))
    figure.set_figwidth(1.3 * figure.get_figwidth())  # Make room for the legends.
    for axes, (title, keys) in zip(row, groups.items(), strict=True):
        for key in keys:
            known = np.isfinite(log[key])  # A timed run skips some validations.
            name = key.removeprefix("val_").removesuffix("_loss").replace("loss", "total")
            axes.plot(log["epoch"][known] + 1, log[key][known], ".-", label=name, markersize=4)
        axes.set(title=title, xlabel="Epoch", ylim=(0, None if title == "Loss" else 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def threshold_curves(curve: Curve) -> Figure:
    figure, ((by_score, by_recall),) = panels(1, 2)
    shown = slice(None, None, 1 + len(curve.scores) // MOST_POINTS)
    for name, values in {
        "precision": curve.precision,
        "recall": curve.recall,
        "F1": curve.f1,
    }.items():
        by_score.plot(curve.scores[shown], values[shown], label=name)
    by_score.axvline(curve.best_threshold, color="grey", linestyle=":")
    by_score.set(xlabel="Score threshold", xlim=(0, 1), ylim=(0, 1.02))
    by_score.legend(frameon=False)
    by_recall.plot(curve.recall[shown], curve.precision[shown])
    by_recall.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    return figure


def anchor_chart(shapes: np.ndarray, anchors: np.ndarray, ious: Mapping[int, float]) -> Figure:
    figure, ((sizes, by_count),) = panels(1, 2)
    shown = np.random.default_rng(0).permutation(shapes)[:MOST_POINTS]
    sizes.scatter(*shown.T, s=6, alpha=0.3, linewidths=0, label="objects")
    sizes.scatter(*anchors.T, marker="X", color="C3", edgecolors="white", s=70, label="anchors")
    sizes.set(xlabel="Width, in input pixels", ylabel="Height", xlim=(0, None), ylim=(0, None))
    sizes.legend(frameon=False)
    by_count.plot(list(ious), list(ious.values()), ".-")
    by_count.scatter(len(anchors), ious[len(anchors)], marker="X", color="C3", s=70, zorder=3)
    by_count.set(xlabel="Anchors", ylabel="Mean IoU")
    by_count.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def comparison_chart(rows: Sequence[Mapping[str, Any]]) -> Figure:
    scores = {"AP": "AP", "AP_small": "AP on small objects"}
    scores = {key: title for key, title in scores.items() if rows[0][key] is not None}
    figure, grid = panels(len(scores), len(COSTS), sharex="col", sharey="row")
    for line, (score, score_title) in zip(grid, scores.items(), strict=True):
        for axes, (cost, cost_title) in zip(line, COSTS.items(), strict=True):
            for at, row in enumerate(rows):
                marker = MARKERS[at % len(MARKERS)]
                axes.scatter(row[cost], row[score], s=70, marker=marker, clip_on=False, zorder=3)
            axes.set(xscale="log", xlabel=cost_title, ylabel=score_title)
            axes.set_ylim(0, 0.05 + 1.1 * max(row[score] for row in rows))
            axes.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter()
            )
            axes.xaxis.set_major_formatter("{x:g}")
            axes.label_outer()
    names = [row["model"].replace("$", r"\$") for row in rows]  # "$" would start TeX maths.
    figure.legend(grid[0, 0].collections, names, loc="outside upper center", ncols=5, frameon=False)
    return figure
