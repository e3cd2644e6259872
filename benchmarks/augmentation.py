"""Augmented batches from DATA, against torchvision's transforms and Ultralytics' mosaic loader.

Every side has as many workers, and the same transforms. The peers are timed as they come, decoding
each image whenever it is shown, and again with the images in memory, as ours are.
"""

import collections
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import torch
from timing import THREADS, race
from torchvision import tv_tensors
from torchvision.io import decode_image
from torchvision.transforms import v2
from ultralytics.cfg import get_cfg
from ultralytics.data import build_dataloader, build_yolo_dataset
from ultralytics.data.utils import check_det_dataset

import tfdet
from tfdet.engine.recipes import SSD_AUGMENTATION

BATCH, BATCHES = 8, 20


class TorchvisionImages(torch.utils.data.Dataset):
    """With the transforms that its SSDs trained on."""

    def __init__(self, data: tfdet.Dataset, cache: bool) -> None:
        self.data = data
        self.images = [decode_image(sample.path, "RGB") for sample in data] if cache else None
        self.transform = v2.Compose(
            [
                v2.RandomZoomOut(128),
                v2.RandomIoUCrop(),
                v2.Resize((300, 300)),
                v2.RandomPhotometricDistort(),  # quickest here, on the fewest pixels
                v2.RandomHorizontalFlip(),
                v2.SanitizeBoundingBoxes(),
            ]
        )

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Any:
        sample = self.data[index]
        image = self.images[index] if self.images else decode_image(sample.path, "RGB")
        boxes = tv_tensors.BoundingBoxes(sample.boxes, format="XYXY", canvas_size=sample.size)
        return self.transform(image, {"boxes": boxes, "labels": torch.tensor(sample.labels)})


def torchvision_loader(data: tfdet.Dataset, cache: bool) -> Any:
    def collate(examples: list[Any]) -> Any:
        images, truths = zip(*examples, strict=True)
        return torch.stack(images), [(t["boxes"].numpy(), t["labels"].numpy()) for t in truths]

    options = {"num_workers": THREADS, "collate_fn": collate, "persistent_workers": True}
    return torch.utils.data.DataLoader(TorchvisionImages(data, cache), BATCH, True, **options)


def ultralytics_loader(folder: Path, size: int, cache: bool) -> Any:
    about = check_det_dataset(str(folder / "data.yaml"), autodownload=False)
    settings = get_cfg(overrides={"imgsz": size, "cache": cache})
    images = build_yolo_dataset(settings, about["train"], BATCH, about)
    return build_dataloader(images, BATCH, THREADS)


def taking(loader: Iterable[Any]) -> Callable[[], Any]:
    """Take far more than any loader makes ahead."""
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    return lambda: collections.deque(itertools.islice(batches, BATCHES), maxlen=0)


def waiting_share(data: tfdet.Dataset) -> float:
    """Return how much of the quickest model's training goes to waiting for the next batch."""
    model = tfdet.build_yolov3(variant="lite", class_names=data.class_names)
    model.freeze(8)
    model.compile(keras.optimizers.AdamW())
    pipeline = data.pipeline(model, BATCH, training=True)
    model.train_on_batch(*next(iter(pipeline)))
    began = asked = time.perf_counter()
    waited = 0.0
    for batch in itertools.chain(pipeline, pipeline):
        waited += time.perf_counter() - asked
        model.train_on_batch(*batch)
        asked = time.perf_counter()
    return waited / (asked - began)


def main(source: str, folder: Path) -> None:
    data = tfdet.load_dataset(source, "train")
    ssd = tfdet.build_ssdlite(class_names=data.class_names, input_size=300)
    loaders = {
        "torchvision": torchvision_loader(data, cache=False),
        "torchvision, cached": torchvision_loader(data, cache=True),
        "tfdet": data.pipeline(ssd, BATCH, True, SSD_AUGMENTATION),
    }
    race("SSD's, an image", {k: taking(v) for k, v in loaders.items()}, images=BATCH * BATCHES)

    tfdet.convert(source, "yolo", folder)
    mosaic = replace(tfdet.Augmentation(), mosaic=1, scale=(0.5, 1.5), aspect=1, contrast=1)
    for size in (320, 640):
        yolo = tfdet.build_yolov3(
            variant="tiny", class_names=data.class_names, input_size=size, resize="stretch"
        )
        loaders = {
            "Ultralytics": ultralytics_loader(folder, size, cache=False),
            "Ultralytics, cached": ultralytics_loader(folder, size, cache=True),
            "tfdet": data.pipeline(yolo, BATCH, True, mosaic),
        }
        runs = {name: taking(loader) for name, loader in loaders.items()}
        race(f"Mosaics of {size}x{size}, an image", runs, images=BATCH * BATCHES)
    print(f"yolov3-lite waits for input {waiting_share(data):.1%} of the time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch, "yolo"))
