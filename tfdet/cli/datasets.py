"""The commands that read only a dataset."""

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
        Path | None, typer.Option(help="A picture to write, of labelled and augmented samples.")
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
    to: Annotated[str, typer.Option(help="coco, voc, yolo or tfrecord.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    images: options.Images = None,
    format: options.Format = None,
) -> None:
    """Write a dataset in another format."""
    print(tfdet.convert(data, to, out, images, format))


@app.command(epilog="Example: tfdet anchors BCCD -k 9 --size 320 --plot anchors.png")
def anchors(
    data: options.Data,
    k: Annotated[int, typer.Option("-k", help="How many anchors.")] = 9,
    size: Annotated[str, typer.Option(help="The input size, N or HxW.")] = "416",
    resize: Annotated[str, typer.Option(help="letterbox, stretch or shortest-edge.")] = "letterbox",
    split: options.Split = None,
    images: options.Images = None,
    plot: Annotated[Path | None, typer.Option(help="A picture to write, such as a .png.")] = None,
    as_json: options.Json = False,
) -> None:
    """Cluster the objects' shapes into anchors, and show what more or fewer would give."""
    study = tfdet.study_anchors(data, k, size, resize=resize, split=split, images=images, plot=plot)
    show(study, as_json, tables.print_anchors)
