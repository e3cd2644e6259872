"""The commands that train: `demo`, `train` and `compare`."""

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
    """Train on generated images, then export the model, score it and draw its detections."""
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
            help="Replace the model's backbone with resnet18, resnet50, mobilenetv2, mobilenetv3, "
            "vgg16, darknet19 or darknet53."
        ),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(
            help="The initial weights: coco, voc, imagenet, none, or a Darknet, torchvision or "
            ".keras file. By default, the first of these that is published for the model."
        ),
    ] = None,
    size: options.Size = None,
    epochs: Annotated[
        int | None,
        typer.Option(help="The most passes over the data; 50 unless --minutes is given."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="A wall-clock time limit for the whole command.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(help="The number of images in a step, over all devices.")
    ] = None,
    accumulate: Annotated[
        int | None,
        typer.Option(help="Average the gradients of this many steps for each weight update."),
    ] = None,
    lr: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    freeze: Annotated[
        str | None,
        typer.Option(
            help="The layers to freeze: backbone or none. By default, a pretrained backbone's "
            "first layers are frozen."
        ),
    ] = None,
    recipe: Annotated[
        str, typer.Option(help="The training settings: tuned (for small datasets) or paper.")
    ] = "tuned",
    flip: Annotated[
        str | None,
        typer.Option(
            help="Random flips: horizontal, both or none. By default horizontal, unless a class "
            "name has the word left or right."
        ),
    ] = None,
    multi_scale: Annotated[
        bool | None,
        typer.Option(
            help="Pick a new input size every 10 batches. By default, only the paper recipes of "
            "YOLOv2 and YOLOv3 do."
        ),
    ] = None,
    anchors: Annotated[
        str,
        typer.Option(help="fit (to the data, by k-means), keep, or auto (the recipe decides)."),
    ] = "auto",
    split: options.Split = None,
    val_split: Annotated[
        str | None,
        typer.Option(
            help="The split to validate on, or none. By default val, or else a tenth of the "
            "training images is held out."
        ),
    ] = None,
    val_data: options.ValData = None,
    images: options.Images = None,
    classification: Annotated[
        Path | None,
        typer.Option(help="For yolo9000: more images, without boxes, in a folder for each class."),
    ] = None,
    tree: Annotated[
        Path | None,
        typer.Option(help="For yolo9000: the class hierarchy, as a Darknet tree or JSON file."),
    ] = None,
    patience: Annotated[
        int, typer.Option(help="Stop after this many validations without a better AP.")
    ] = 30,
    resize: Annotated[
        str | None,
        typer.Option(
            help="How to resize images: letterbox, stretch or shortest-edge. By default, the "
            "model's own method."
        ),
    ] = None,
    precision: options.Precision = None,
    strategy: Annotated[
        str,
        typer.Option(
            help="The distribution strategy: single, mirrored, multi-worker, or auto to choose "
            "from TF_CONFIG and the number of GPUs."
        ),
    ] = "auto",
    expose_workers: options.ExposeWorkers = False,
    seed: options.Seed = 0,
    checkpoint_minutes: Annotated[
        float, typer.Option(help="The longest time between checkpoints, in minutes.")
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
    models: Annotated[
        str, typer.Option(help="Comma-separated models, each as NAME or NAME:BACKBONE.")
    ],
    out: Annotated[Path, typer.Option(help="A folder for the runs, the table and the plot.")],
    minutes: Annotated[
        float | None, typer.Option(help="A wall-clock time limit for each model.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(help="The most passes over the data for each model.")
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(
            help="The initial weights: coco, imagenet or none. By default, the best that are "
            "published for each model."
        ),
    ] = None,
    size: options.Size = None,
    split: options.Split = None,
    val_split: Annotated[
        str | None,
        typer.Option(
            help="The split to score on. By default val, or else a tenth of the training images is "
            "held out."
        ),
    ] = None,
    val_data: options.ValData = None,
    images: options.Images = None,
    expose_workers: options.ExposeWorkers = False,
    seed: options.Seed = 0,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train several models with the same budget, and plot their accuracy against their cost."""
    arguments: dict[str, Any] = dict(locals()) | {"models": options.parse_list(models)}
    del arguments["as_json"]
    rows = tfdet.compare(**arguments)
    show(rows, as_json, tables.print_comparison)
    if any("error" not in row for row in rows):
        note(f"Wrote the plot to {out / 'compare.png'}.")
    if any("error" in row for row in rows):
        raise typer.Exit(1)
