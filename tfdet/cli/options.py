"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfdet.common.errors import TfdetError

# This is a str because a Path would turn gs://bucket into gs:/bucket.
Data = Annotated[
    str, Argument(help="A dataset's folder or annotation file, or a TFRecord pattern.")
]
Format = Annotated[
    str | None,
    Option(help="Which to read if there are several: voc, coco, cvat, yolo, csv or tfrecord."),
]
Model = Annotated[
    Path, Argument(help="A .keras file, a SavedModel, a .tflite file, or a name such as yolov3.")
]
Images = Annotated[
    Path | None, Option(help="The folder of images, if it is not with the annotations.")
]
Size = Annotated[str | None, Option(help="The input size, N or HxW; for YOLO, in multiples of 32.")]
Iou = Annotated[float | None, Option(help="The IoU above which NMS drops the lower-scoring box.")]
MaxDetections = Annotated[int | None, Option(help="The most boxes to keep in an image.")]
ExposeWorkers = Annotated[
    bool,
    Option(
        "--expose-workers",
        help="Let workers that are all on this machine listen on every network interface.",
    ),
]
Precision = Annotated[str | None, Option(help="auto (the default), float32, bfloat16 or float16.")]
Split = Annotated[str | None, Option(help="The split to train on; by default train.")]
ValData = Annotated[str | None, Option(help="Another dataset to validate on.")]
Seed = Annotated[int, Option(help="The seed for initial weights, shuffling and augmentation.")]
Resume = Annotated[bool, Option("--resume", help="Continue the run in OUT, if there is one.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier run in OUT.")]
Tile = Annotated[bool, Option("--tile", help="Find small objects in large images, tile by tile.")]
TileSize = Annotated[
    str | None,
    Option(help="The tile size in image pixels, N or HxW; by default the training images' size."),
]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]


def parse_list(text: str | None) -> list[str]:
    """Parse a comma-separated list, such as "A,B"."""
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def parse_pairs(text: str | None) -> dict[str, str]:
    """Parse comma-separated pairs, such as "A=B,C=D"."""
    pairs = [[side.strip() for side in pair.split("=")] for pair in parse_list(text)]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise TfdetError(f"--class-map takes DATASET_NAME=MODEL_NAME,..., not {text!r}.")
    return dict(pairs)
