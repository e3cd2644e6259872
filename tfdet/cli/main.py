"""The commands. Each imports its work when called, so that `--help` is instant."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

import tfdet
from tfdet.cli import options
from tfdet.console import note
from tfdet.errors import TfdetError, check_choice

STARTED = time.monotonic()

app = typer.Typer(
    help="Train, run and export object detectors. To see it work, run: tfdet demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        app(prog_name="tfdet")
    except (TfdetError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)


@app.command(epilog="Example: tfdet demo --out demo")
def demo(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("tfdet-demo"),
) -> None:
    """Generate scenes, train on them, score the model, export it and draw what it finds."""
    from tfdet.demo import run_demo

    result = run_demo(out)
    for name, path in result.models.items():
        print(f"{name:<13} AP50 {result.scores[name]:.3f}  {path}")
    print(f"Detections drawn in {result.picture}")


@app.command(epilog="Example: tfdet check BCCD --sheet samples.jpg")
def check(
    data: options.Data,
    images: options.Images = None,
    format: options.Format = None,
    sheet: Annotated[
        Path | None, typer.Option(help="A picture to write, of labelled and augmented samples.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Report a dataset's problems, classes, box sizes and duplicates."""
    from tfdet.cli.tables import print_check

    report = tfdet.check(data, images, format, sheet)
    if as_json:
        print(json.dumps(report))
    else:
        print_check(report)
    if not report["ok"]:
        raise typer.Exit(1)


@app.command(epilog="Example: tfdet convert BCCD --to tfrecord --out bccd-records")
def convert(
    data: options.Data,
    to: Annotated[str, typer.Option(help="coco, voc, yolo or tfrecord.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    images: options.Images = None,
    format: options.Format = None,
) -> None:
    """Write a dataset in another format."""
    print(tfdet.convert(data, to, out, images, format))


@app.command(epilog="Example: tfdet train BCCD --minutes 5 --out runs/cells")
def train(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The run's folder; the model is OUT/model.keras.")],
    model: Annotated[
        str | None,
        typer.Option(
            help="yolov3-lite (the default), yolov3, yolov3-tiny, yolov3-spp, yolov2, yolov2-tiny, "
            "yolo9000, yolov1, yolov1-tiny, ssd300, ssd512, ssdlite, faster-rcnn, faster-rcnn-v2, "
            "or a .keras file."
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
        str | None, typer.Option(help="horizontal (the default), both or none.")
    ] = None,
    multi_scale: Annotated[
        bool | None,
        typer.Option(help="A new input size every 10 batches; on in YOLO's paper recipe."),
    ] = None,
    anchors: Annotated[
        str,
        typer.Option(help="fit (k-means), keep, or auto to leave it to the recipe."),
    ] = "auto",
    split: Annotated[
        str | None, typer.Option(help="The split to train on (train by default).")
    ] = None,
    val_split: Annotated[
        str | None,
        typer.Option(
            help="The split to validate on, or none; by default val, else a held-out tenth."
        ),
    ] = None,
    val_data: Annotated[str | None, typer.Option(help="Another dataset to validate on.")] = None,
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
    seed: Annotated[int, typer.Option(help="For weights, order and augmentation.")] = 0,
    checkpoint_minutes: Annotated[
        float, typer.Option(help="The most time between checkpoints.")
    ] = 5,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in OUT, if there is one.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier run in OUT.")
    ] = False,
) -> None:
    """Train a detector on labelled images."""
    arguments = dict(locals())
    tfdet.train(**arguments, started=STARTED)
    print(out / "model.keras")


@app.command("eval", epilog="Example: tfdet eval runs/cells/model.keras BCCD --split test")
def evaluate(
    model: options.Model,
    data: options.Data,
    split: Annotated[str | None, typer.Option(help="By default val, else test.")] = None,
    images: options.Images = None,
    metric: Annotated[
        str, typer.Option(help="coco, voc07, voc12, or proposals for their recall.")
    ] = "coco",
    class_map: Annotated[
        str | None, typer.Option(help="DATASET_NAME=MODEL_NAME,... where they differ.")
    ] = None,
    size: options.Size = None,
    iou: options.Iou = None,
    precision: options.Precision = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled images."""
    from tfdet.cli.tables import print_metrics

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
    )
    if as_json:
        print(json.dumps(metrics))
    else:
        print_metrics(metrics)


@app.command(epilog="Example: tfdet detect runs/cells/model.keras photos --out drawn")
def detect(
    model: options.Model,
    sources: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    score: Annotated[float, typer.Option(help="The lowest score to keep.")] = 0.25,
    iou: options.Iou = None,
    max_detections: options.MaxDetections = None,
    size: options.Size = None,
    precision: options.Precision = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for pictures of the detections.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find objects in images."""
    from tfdet.cli.detect import detect_files, list_images

    files = list_images(sources, out)
    detector = tfdet.load(model, precision)
    if not detect_files(
        detector, files, as_json, score=score, iou=iou, max_detections=max_detections, size=size
    ):
        raise typer.Exit(1)


@app.command(
    epilog="Example: tfdet export runs/cells/model.keras --format tflite --out cells.tflite"
)
def export(
    model: Annotated[Path, typer.Argument(help="A .keras file, or a published model's name.")],
    format: Annotated[str, typer.Option(help="saved_model or tflite.")],
    out: Annotated[Path, typer.Option(help="A folder of versions, or a .tflite file.")],
    quantize: Annotated[str | None, typer.Option(help="For tflite: int8 or float16.")] = None,
    data: Annotated[
        str | None, typer.Option(help="A dataset to score the export on, and to calibrate int8.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="To score; by default val, else test.")] = None,
    images: options.Images = None,
    precision: Annotated[
        str | None,
        typer.Option(help="For saved_model: float32 (the default), bfloat16 or float16."),
    ] = None,
    size: options.Size = None,
    score: Annotated[float, typer.Option(help="The lowest score to keep.")] = 0.001,
    iou: options.Iou = None,
    max_detections: options.MaxDetections = None,
    nms: Annotated[
        bool, typer.Option(help="For tflite: --no-nms leaves a graph that a phone's GPU can run.")
    ] = True,
) -> None:
    """Export a model for TF Serving or for phones, and check the result against it."""
    check_choice("format", format, ("saved_model", "tflite"))
    if (quantize or not nms) if format == "saved_model" else precision:
        raise TfdetError(
            "--quantize and --no-nms go with --format tflite, and --precision with saved_model."
        )
    shared: dict[str, Any] = {"data": data, "split": split, "images": images, "size": size}
    shared |= {"score": score, "iou": iou, "max_detections": max_detections}
    if format == "tflite":
        print(tfdet.export_tflite(model, out, quantize=quantize, nms=nms, **shared))
    else:
        print(tfdet.export_saved_model(model, out, precision=precision or "float32", **shared))


@app.command(
    "import", epilog="Example: tfdet import yolov4.weights --cfg yolov4.cfg --out v4.keras"
)
def import_weights(
    weights: Annotated[Path, typer.Argument(help="Darknet weights or a torchvision checkpoint.")],
    out: Annotated[Path, typer.Option(help="The .keras file to write.")],
    cfg: Annotated[
        Path | None, typer.Option(help="The Darknet network; by default the one beside WEIGHTS.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="A name such as yolov3, in place of --cfg. A checkpoint needs none."),
    ] = None,
    names: Annotated[
        Path | None, typer.Option(help="A file of class names, one a line; by default COCO's.")
    ] = None,
    resize: Annotated[str | None, typer.Option(help="Another rule than the model's own.")] = None,
) -> None:
    """Turn another framework's weights into a model."""
    if out.suffix != ".keras" or out.is_dir():
        raise TfdetError(f"{out} must be the name of a file that ends in .keras.")
    from tfdet.models.storage import save_keras
    from tfdet.weights.checkpoint import SUFFIXES

    if cfg is None and weights.suffix.lower() in SUFFIXES:
        detector = tfdet.from_torchvision(weights, model, names, resize)
    else:
        detector = tfdet.from_darknet(weights, cfg, model, names, resize)
    save_keras(detector, out)
    height, width = detector.input_size
    note(
        f"{detector.name}: {len(detector.class_names)} classes, {height}x{width}, "
        f"resized by {detector.settings.resize}."
    )
    print(out)
