"""The `export` and `import` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tfdet
from tfdet.cli import options
from tfdet.common.console import note
from tfdet.common.errors import TfdetError, check_choice
from tfdet.common.files import check_suffix

app = typer.Typer()


@app.command(
    epilog="Example: tfdet export runs/cells/model.keras --format tflite --out cells.tflite"
)
def export(
    model: Annotated[Path, typer.Argument(help="A .keras file, or a published model's name.")],
    format: Annotated[str, typer.Option(help="The format to export: saved_model or tflite.")],
    out: Annotated[
        Path, typer.Option(help="A folder for numbered SavedModel versions, or a .tflite file.")
    ],
    quantize: Annotated[str | None, typer.Option(help="For tflite: int8 or float16.")] = None,
    data: Annotated[
        str | None, typer.Option(help="A dataset to score the export on, and to calibrate int8.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="The split to score on; by default val, else test.")
    ] = None,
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
    """Export a model for TF Serving or for phones, and check that its detections match."""
    check_choice("format", format, ("saved_model", "tflite"))
    if (quantize or not nms) if format == "saved_model" else precision:
        raise TfdetError(
            "--quantize and --no-nms can be used only with --format tflite, and --precision only "
            "with --format saved_model."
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
        Path | None, typer.Option(help="The Darknet .cfg file; by default the one beside WEIGHTS.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A model name such as yolov3, instead of --cfg. A torchvision checkpoint needs "
            "neither."
        ),
    ] = None,
    names: Annotated[
        Path | None,
        typer.Option(help="A file of class names, one on each line; by default COCO's."),
    ] = None,
    resize: Annotated[
        str | None,
        typer.Option(
            help="How to resize images: letterbox, stretch or shortest-edge. By default, the "
            "model's own method."
        ),
    ] = None,
) -> None:
    """Convert Darknet or torchvision weights to a .keras model."""
    check_suffix(out, ".keras")
    from tfdet.models.storage import save_keras
    from tfdet.weights.pytorch.checkpoint import SUFFIXES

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
