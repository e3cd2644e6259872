"""Print the commands' results as tables."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

MOST_EXAMPLES = 5
BAR_WIDTH = 40

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def show(result: Any, as_json: bool, print_table: Callable[[Any], None]) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        print_table(result)


def print_metrics(metrics: dict[str, Any]) -> None:
    if "per_class" not in metrics:
        console.print(_recall_table(metrics))
        return
    columns = [key for key in ("AP", "AP50", "AP75") if key in metrics]
    table = _table("class", *columns)
    for name, scores in metrics["per_class"].items():
        table.add_row(name, *(_figure(scores[key]) for key in columns))
    table.add_row("all", *(_figure(metrics[key]) for key in columns), style="bold")
    console.print(table)
    for prefix in ("AP_", "AR"):
        if figures := [
            f"{key} {_figure(value)}" for key, value in metrics.items() if key.startswith(prefix)
        ]:
            console.print("  " + "  ".join(figures))


def print_check(report: dict[str, Any]) -> None:
    splits, sizes = report["splits"], report["box_sizes"]
    table = _table(f"{report['format']} format", *splits)
    for key in ("images", "backgrounds", "boxes"):
        table.add_row(key, *(str(split[key]) for split in splits.values()), style="bold")
    for name in report["classes"]:
        table.add_row(f"  {name}", *(str(split["per_class"][name]) for split in splits.values()))
    console.print(table)
    console.print("Boxes: {small} small, {medium} medium, {large} large.".format_map(sizes))
    for side in filter(sizes.__contains__, ("width", "height")):
        console.print(
            f"  {side}: "
            + "{least:g} to {most:g} pixels, median {median:g}".format_map(sizes[side])
        )

    def list_out(title: str, lines: list[str], most: int | None = MOST_EXAMPLES) -> None:
        if lines:
            more = ["and more, which --json lists"] if len(lines[:most]) < len(lines) else []
            console.print("\n  ".join([f"{title} ({len(lines)}):", *lines[:most], *more]))

    twins = [
        f"{' = '.join(each['files'])} ({', '.join(each['splits'])})"
        for each in report["duplicates"]
    ]
    list_out("Images that are in several splits", twins)
    repairs, problems = defaultdict(list), []
    for each in report["problems"]:
        place = each["file"] + (f", line {each['line']}" if each["line"] else "")
        if each["repaired"]:
            repairs[each["problem"]].append(place)
        else:
            problems.append(f"{place}: {each['problem']}")
    for what, places in repairs.items():
        list_out(f"Repaired on loading: {what}", places)
    list_out("Problems to fix", problems, most=None)
    if report["ok"]:
        console.print("Ready to train on.")


def print_info(about: dict[str, Any]) -> None:
    names = textwrap.shorten(", ".join(about["classes"]), 60, placeholder=" ...")
    lines = {
        "Model": about.get("name", "an export; its .keras file has the parameters and FLOPs"),
        "Input": "{}x{}, ".format(*about["input_size"]) + about["resize"],
        "Classes": f"{len(about['classes'])}: {names}",
    } | {key.capitalize(): f"{about[key]:,}" for key in ("parameters", "boxes") if key in about}
    console.print("\n".join(f"{title:<12}{text}" for title, text in lines.items()))
    if "flops" in about:
        table = _table("stage", "GFLOPs", "share")
        for stage, flops in (about["flops_by_stage"] | {"all": about["flops"]}).items():
            figures = f"{flops / 1e9:.2f}", f"{flops / about['flops']:.0%}"
            table.add_row(stage, *figures, style="bold" if stage == "all" else None)
        console.print(table)


def print_anchors(study: dict[str, Any]) -> None:
    table = _table("k", "mean IoU")
    table.add_column()
    for count, iou in study["mean_iou"].items():
        style = "bold" if count == len(study["anchors"]) else None
        bar = ("#" if console.options.ascii_only else "\u2588") * round(BAR_WIDTH * iou)
        table.add_row(str(count), _figure(iou), bar, style=style)
    console.print(table)
    pairs = ", ".join(f"({width:g}, {height:g})" for width, height in study["anchors"])
    console.print(f"Widths and heights, in input pixels:\nanchors=[{pairs}]")


def print_comparison(rows: list[dict[str, Any]]) -> None:
    table = _table("model", "input", "AP", "AP50", "AP small", "ms", "GFLOPs", "MB")
    for row in rows:
        if "error" in row:
            table.add_row(row["model"], "failed")
            continue
        scores = (_figure(row[key]) for key in ("AP", "AP50", "AP_small"))
        costs = (f"{row[key]:.1f}" for key in ("latency_ms", "gflops", "file_mb"))
        table.add_row(row["model"], "{}x{}".format(*row["input_size"]), *scores, *costs)
    console.print(table)


def _table(first: str, *figures: str) -> Table:
    columns = (Column(title, justify="right") for title in figures)
    return Table(
        Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD, collapse_padding=True
    )


def _recall_table(metrics: dict[str, Any]) -> Table:
    columns = ("R50", "R70", "AR")
    table = _table("proposals", *columns)
    for count in dict.fromkeys(key.partition("@")[2] for key in metrics):
        table.add_row(count, *(_figure(metrics[f"{key}@{count}"]) for key in columns))
    return table


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
