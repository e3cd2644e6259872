"""torchvision's detectors as its users run them, with its defaults or at our precision."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from timing import THREADS
from torchvision.transforms.functional import pil_to_tensor

torch.set_num_threads(THREADS)


class Peer:
    """With `tuned`, under bfloat16 autocast and channels-last."""

    def __init__(self, model: Any, tuned: bool = False, device: str = "cpu") -> None:
        layout = torch.channels_last if tuned else torch.contiguous_format
        self.model = copy.deepcopy(model).to(device, memory_format=layout) if tuned else model
        self.model.to(device)
        self.device = device
        self.precision = torch.autocast(device, torch.bfloat16, enabled=tuned)

    def detect(self, photo: Path) -> Any:
        with torch.inference_mode(), self.precision:
            image = pil_to_tensor(Image.open(photo).convert("RGB")).to(self.device) / 255
            return self.model([image])[0]["boxes"].cpu()

    def predictor(self, batch: np.ndarray) -> Callable[[], None]:
        def predict() -> None:
            with torch.inference_mode(), self.precision:
                self.model(self._images(batch))[-1]["boxes"].cpu()

        return predict

    def stepper(self, batch: np.ndarray, boxes: np.ndarray, rate: float) -> Callable[[], None]:
        truth = {"boxes": torch.tensor(boxes), "labels": torch.arange(1, 1 + len(boxes))}
        truth = {key: value.to(self.device) for key, value in truth.items()}
        optimizer = torch.optim.SGD(self.model.train().parameters(), rate, momentum=0.9)

        def step() -> None:
            optimizer.zero_grad()
            with self.precision:
                parts = self.model(self._images(batch), [truth] * len(batch))
            loss = torch.stack([part.float() for part in parts.values()]).sum()
            loss.backward()
            optimizer.step()
            loss.item()

        return step

    def _images(self, batch: np.ndarray) -> list[Any]:
        self.model.transform.min_size = batch.shape[1:2]
        return list(torch.tensor(batch, device=self.device).permute(0, 3, 1, 2) / 255)
