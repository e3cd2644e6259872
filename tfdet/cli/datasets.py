"""The commands that need only a dataset: `check`, `convert` and `anchors`."""

from pathlib import Path
from typing import Annotated

import typer

import tfdet
from tfdet.cli import options, tables
from tfdet.cli.tables import show

app = typer.Typer()


@app.command(epilog="Example: tfdet check BCCD --sheet samples.jpg")
def check(
    data: options.Data,
    images: options.Images = None,
    format: options.Format = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Save labelled and augmented samples to this image.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Report a dataset's problems, classes, box sizes and duplicates."""
    report = tfdet.check(data, images, format, sheet)
    show(report, as_json, tables.print_check)
    if not report["ok"]:
        raise typer.Exit(1)


@app.command(epilog="Example: tfdet convert BCCD --to tfrecord --out bccd-records")
def convert(
    data: options.Data,
    to: Annotated[str, typer.Option(help="The output format: coco, voc, yolo or tfrecord.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    images: options.Images = None,
    format: options.Format = None,
) -> None:
    """Write a dataset in another format."""
    print(tfdet.convert(data, to, out, images, format))


@app.command(epilog="Example: tfdet anchors BCCD -k 9 --size 320 --plot anchors.png")
def anchors(
    data: options.Data,
    k: Annotated[int, typer.Option("-k", help="The number of anchors.")] = 9,
    size: Annotated[str, typer.Option(help="The input size, N or HxW.")] = "416",
    resize: Annotated[
        str, typer.Option(help="How to resize images: letterbox, stretch or shortest-edge.")
    ] = "letterbox",
    split: options.Split = None,
    images: options.Images = None,
    plot: Annotated[
        Path | None, typer.Option(help="Save a plot to this .png, .svg, .pdf or .jpg file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fit anchors to a dataset by k-means, and show the mean IoU for each number of them."""
    study = tfdet.study_anchors(data, k, size, resize=resize, split=split, images=images, plot=plot)
    show(study, as_json, tables.print_anchors)
