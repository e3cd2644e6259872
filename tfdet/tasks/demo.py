"""`tfdet demo`: generate a dataset, then train, export, evaluate and draw detections."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tfdet.common.console import note
from tfdet.common.errors import TfdetError
from tfdet.data.load import load_dataset
from tfdet.data.scenes import write_scenes
from tfdet.engine.train import train
from tfdet.tasks.evaluate import evaluate
from tfdet.tasks.export import export_saved_model, export_tflite

SCENES = {"train": 800, "val": 40, "test": 100}
MARKER = "scenes/train/annotations.json"


@dataclass(frozen=True)
class DemoResult:
    models: dict[str, Path]
    scores: dict[str, float]
    """Each model's AP50 on scenes that it has not seen."""
    picture: Path


def run_demo(out: Path) -> DemoResult:
    if any(out.glob("*")) and not (out / MARKER).exists():
        raise TfdetError(f"{out} holds other files; give the demo a new or empty folder.")
    scenes = out / "scenes"
    note(f"Generating {sum(SCENES.values())} scenes in {scenes}")
    for seed, (split, count) in enumerate(SCENES.items()):
        write_scenes(scenes / split, count, seed=seed)

    model = train(
        "yolov3-lite",
        scenes,
        out=out / "run",
        backbone="resnet18",
        weights="none",
        size="96x128",
        epochs=10,
        overwrite=True,
    )
    note("Exporting")
    models = {
        "Keras": out / "run" / "model.keras",
        "SavedModel": export_saved_model(model, out / "served"),
        "TFLite": export_tflite(model, out / "shapes.tflite"),
    }
    test = load_dataset(scenes, "test")
    scores = {name: evaluate(path, test)["AP50"] for name, path in models.items()}

    height, width = test[0].size
    sheet = Image.new("RGB", (4 * width, 2 * height))
    for place, found in enumerate(model.detect([sample.path for sample in test[:8]])):
        sheet.paste(found.draw(), (place % 4 * width, place // 4 * height))
    sheet.save(picture := out / "detections.png")
    return DemoResult(models, scores, picture)
