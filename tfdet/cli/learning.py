"""The commands that train."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import tfdet
from tfdet.cli import options, tables
from tfdet.cli.tables import show
from tfdet.common.console import note
from tfdet.zoo.names import DEFAULT_MODEL, MODEL_NAMES

STARTED = time.monotonic()

app = typer.Typer()


@app.command(epilog="Example: tfdet demo --out demo")
def demo(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("tfdet-demo"),
) -> None:
    """Generate scenes, train on them, score the model, export it and draw what it finds."""
    from tfdet.tasks.demo import run_demo

    result = run_demo(out)
    for name, path in result.models.items():
        print(f"{name:<13} AP50 {result.scores[name]:.3f}  {path}")
    print(f"Detections drawn in {result.picture}")


@app.command(epilog="Example: tfdet train BCCD --minutes 5 --out runs/cells")
def train(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The run's folder; the model is OUT/model.keras.")],
    model: Annotated[
        str | None,
        typer.Option(
            help=f"A .keras file, or one of {', '.join(MODEL_NAMES)}. By default {DEFAULT_MODEL}."
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(
            help="resnet18, resnet50, mobilenetv2, mobilenetv3, vgg16, darknet19 or darknet53."
        ),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(
            help="coco, voc, imagenet, none, or a Darknet, torchvision or .keras file; by default "
            "the first of those that is published for the model."
        ),
    ] = None,
    size: options.Size = None,
    epochs: Annotated[
        int | None, typer.Option(help="Passes over the data (50 if no limit is given).")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Wall-clock time for the whole command.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Images a step, over all devices.")] = None,
    accumulate: Annotated[
        int | None, typer.Option(help="Steps to average for each update, as a larger batch would.")
    ] = None,
    lr: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    freeze: Annotated[
        str | None,
        typer.Option(help="backbone or none; by default, a pretrained backbone's first layers."),
    ] = None,
    recipe: Annotated[str, typer.Option(help="tuned or paper.")] = "tuned",
    flip: Annotated[
        str | None,
        typer.Option(help="horizontal (unless classes have sides), both or none."),
    ] = None,
    multi_scale: Annotated[
        bool | None,
        typer.Option(help="A new input size every 10 batches; on in YOLO's paper recipe."),
    ] = None,
    anchors: Annotated[
        str,
        typer.Option(help="fit (k-means), keep, or auto to leave it to the recipe."),
    ] = "auto",
    split: options.Split = None,
    val_split: Annotated[
        str | None,
        typer.Option(
            help="The split to validate on, or none; by default val, else a held-out tenth."
        ),
    ] = None,
    val_data: options.ValData = None,
    images: options.Images = None,
    classification: Annotated[
        Path | None,
        typer.Option(help="For yolo9000: more images, without boxes, in a folder for each class."),
    ] = None,
    tree: Annotated[
        Path | None, typer.Option(help="For yolo9000: the hierarchy, as Darknet's tree or JSON.")
    ] = None,
    patience: Annotated[
        int, typer.Option(help="Stop after this many validations without a better AP.")
    ] = 30,
    resize: Annotated[
        str | None,
        typer.Option(help="letterbox, stretch or shortest-edge; by default the model's own."),
    ] = None,
    precision: options.Precision = None,
    strategy: Annotated[
        str, typer.Option(help="single, mirrored, multi-worker, or auto by TF_CONFIG and the GPUs.")
    ] = "auto",
    expose_workers: options.ExposeWorkers = False,
    seed: options.Seed = 0,
    checkpoint_minutes: Annotated[
        float, typer.Option(help="The most time between checkpoints.")
    ] = 5,
    report: Annotated[bool, typer.Option(help="Write OUT/report.html at the end.")] = True,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a detector on labelled images."""
    arguments = dict(locals())
    tfdet.train(**arguments, started=STARTED)
    print(out / "model.keras")


@app.command(
    epilog="Example: tfdet compare BCCD --models yolov3-lite,ssdlite,faster-rcnn:resnet18 "
    "--minutes 5 --out runs/compared"
)
def compare(
    data: options.Data,
    models: Annotated[str, typer.Option(help="NAME,NAME:BACKBONE,... as for train.")],
    out: Annotated[Path, typer.Option(help="A folder for the runs, the table and the plot.")],
    minutes: Annotated[float | None, typer.Option(help="Wall-clock time for each model.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Or passes over the data for each.")] = None,
    weights: Annotated[
        str | None, typer.Option(help="coco, imagenet or none; by default each model's best.")
    ] = None,
    size: options.Size = None,
    split: options.Split = None,
    val_split: Annotated[
        str | None, typer.Option(help="To score on; by default val, else a held-out tenth.")
    ] = None,
    val_data: options.ValData = None,
    images: options.Images = None,
    expose_workers: options.ExposeWorkers = False,
    seed: options.Seed = 0,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train several models under one budget each, and plot their accuracy against their cost."""
    arguments: dict[str, Any] = dict(locals()) | {"models": options.parse_list(models)}
    del arguments["as_json"]
    rows = tfdet.compare(**arguments)
    show(rows, as_json, tables.print_comparison)
    if any("error" not in row for row in rows):
        note(f"The plot is {out / 'compare.png'}.")
    if any("error" in row for row in rows):
        raise typer.Exit(1)
