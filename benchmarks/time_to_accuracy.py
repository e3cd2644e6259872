"""AP50 on DATA's test split after training on trainval: our command, and torchvision's best try.

torchvision's is Faster R-CNN on an ImageNet ResNet-18 with FPN, at 320 pixels, with flips.
"""

import argparse
import itertools
import math
import tempfile
import time
from typing import Any

import numpy as np
import timm
import torch
from timing import THREADS, tfdet_command
from torchvision.io import decode_image
from torchvision.models import detection

import tfdet
from tfdet.evaluation.coco import coco_metrics

BATCH, RATE, WARM_UP = 4, 3e-4, 30


def train_torchvision(data: tfdet.Dataset, minutes: float) -> Any:
    began, rng = time.monotonic(), np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    pretrained = timm.create_model("resnet18.a1_in1k", pretrained=True)
    backbone.body.load_state_dict(pretrained.state_dict(), strict=False)
    model = detection.FasterRCNN(
        backbone,
        len(data.class_names) + 1,
        min_size=240,
        max_size=320,
        box_batch_size_per_image=128,
        box_score_thresh=0.001,
    )
    optimizer = torch.optim.AdamW(model.parameters(), RATE)
    for step in itertools.count(1):
        if (progress := (time.monotonic() - began) / (60 * minutes)) >= 1:
            break
        rate = RATE * min(1, step / WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
        optimizer.param_groups[0]["lr"] = rate
        images, truths = [], []
        for sample in (data[index] for index in rng.choice(len(data), BATCH, replace=False)):
            image, boxes = decode_image(sample.path, "RGB") / 255, torch.tensor(sample.boxes)
            if rng.random() < 0.5:
                image, boxes[:, [0, 2]] = image.flip(2), sample.size[1] - boxes[:, [2, 0]]
            images.append(image)
            truths.append({"boxes": boxes, "labels": torch.tensor(sample.labels + 1).long()})
        optimizer.zero_grad()
        torch.stack([*model(images, truths).values()]).sum().backward()
        optimizer.step()
    return model.eval()


def detect(model: Any, path: Any) -> tfdet.Detections:
    with torch.inference_mode():
        (found,) = model([decode_image(path, "RGB") / 255])
    boxes, scores, labels = (found[key].numpy() for key in ("boxes", "scores", "labels"))
    return tfdet.Detections(boxes, scores, labels - 1, labels, 0, 0, path)


def show(title: str, metrics: dict[str, Any]) -> None:
    print(f"  {title:<40}AP50 {metrics['AP50']:.3f}, AP {metrics['AP']:.3f}", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--ours", type=float, default=2.5, help="minutes")
parser.add_argument("--theirs", type=float, default=10, help="minutes")
parser.add_argument("--seeds", type=int, default=3, help="runs of ours")
options = parser.parse_args()
test = tfdet.load_dataset(options.data, "test")
for seed in range(options.seeds):
    with tempfile.TemporaryDirectory() as run:
        flags = f"--split trainval --val-split none --minutes {options.ours} --seed {seed}"
        tfdet_command("train", options.data, *flags.split(), "--out", run)
        show(f"tfdet, {options.ours:g} minutes, seed {seed}", tfdet.evaluate(run, test))
if options.theirs:
    peer = train_torchvision(tfdet.load_dataset(options.data, "trainval"), options.theirs)
    found = [detect(peer, sample.path) for sample in test]
    show(f"torchvision, {options.theirs:g} minutes", coco_metrics(test, found))
