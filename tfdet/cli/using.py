"""The commands that run or describe a model: `detect`, `eval` and `info`."""

from pathlib import Path
from typing import Annotated

import typer

import tfdet
from tfdet.cli import options, tables
from tfdet.cli.tables import show
from tfdet.common.console import note
from tfdet.common.errors import TfdetError

app = typer.Typer()


@app.command(epilog="Example: tfdet detect runs/cells/model.keras photos clip.mp4 --out drawn")
def detect(
    model: options.Model,
    sources: Annotated[list[Path], typer.Argument(help="Images, videos, folders or patterns.")],
    score: Annotated[float, typer.Option(help="The lowest score to keep.")] = 0.25,
    classes: Annotated[
        str | None, typer.Option(help="Detect only these comma-separated classes.")
    ] = None,
    tile: options.Tile = False,
    tile_size: options.TileSize = None,
    iou: options.Iou = None,
    max_detections: options.MaxDetections = None,
    size: options.Size = None,
    precision: options.Precision = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the output.")] = None,
    format: Annotated[
        str, typer.Option(help="The output format: pictures, jsonl, coco (results), voc or yolo.")
    ] = "pictures",
    coco_ids: Annotated[
        Path | None,
        typer.Option(help="For --format coco: an annotation file to take the ids from."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find objects in images and videos."""
    from tfdet.cli.results import print_results, written
    from tfdet.detect_files.outputs import choose_writer
    from tfdet.detect_files.results import results_in
    from tfdet.detect_files.sources import list_sources

    errors = []

    def on_error(error: TfdetError) -> None:
        errors.append(error)
        note(f"Error: {error}")

    if files := list_sources(sources, out, on_error):
        detector = tfdet.load(model, precision)
        write = choose_writer(files, detector.class_names, out, format, coco_ids)
        chosen = {"classes": classes and options.parse_list(classes), "tile": tile_size or tile}
        limits = {"iou": iou, "max_detections": max_detections, "size": size}
        results = results_in(files, detector, score, on_error, **chosen, **limits)
        print_results(written(results, write), files, detector.lowest_score, as_json)
    if errors:
        raise typer.Exit(1)


@app.command("eval", epilog="Example: tfdet eval runs/cells/model.keras BCCD --split test")
def evaluate(
    model: options.Model,
    data: options.Data,
    split: Annotated[
        str | None, typer.Option(help="The split to score on; by default val, else test.")
    ] = None,
    images: options.Images = None,
    metric: Annotated[
        str, typer.Option(help="coco, voc07, voc12, or proposals (class-agnostic recall).")
    ] = "coco",
    class_map: Annotated[
        str | None, typer.Option(help="Map class names that differ, as DATASET_NAME=MODEL_NAME,...")
    ] = None,
    size: options.Size = None,
    iou: options.Iou = None,
    precision: options.Precision = None,
    tile: options.Tile = False,
    tile_size: options.TileSize = None,
    report: Annotated[
        Path | None, typer.Option(help="Write a report on the scores and errors to this HTML file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled images."""
    metrics = tfdet.evaluate(
        model,
        data,
        split=split,
        images=images,
        metric=metric,
        class_map=options.parse_pairs(class_map),
        size=size,
        iou=iou,
        precision=precision,
        tile=tile_size or tile,
        report=report,
    )
    show(metrics, as_json, tables.print_metrics)


@app.command(epilog="Example: tfdet info yolov3 --size 608")
def info(model: options.Model, size: options.Size = None, as_json: options.Json = False) -> None:
    """Show a model's parameters, FLOPs by stage, box count and input size."""
    show(tfdet.info(model, size), as_json, tables.print_info)
