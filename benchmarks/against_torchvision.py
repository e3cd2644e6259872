"""SSD300, SSDLite and Faster R-CNN against torchvision, on equal seeded weights and images."""

import math
import sys
import tempfile
from functools import partial
from pathlib import Path

from arithmetic import print_share
from photos import PHOTO, small_to_large
from timing import race
from torchvision_models import seeded
from torchvision_peer import Peer
from workloads import RATE, SCORE, STEPS, batch_for, limits, our_stepper

import tfdet
from tfdet.imaging.read import read_header


def compare(name: str, photos: dict[str, Path]) -> None:
    source = seeded(name, PHOTO, **limits(name))
    theirs = {"torchvision": Peer(source), "torchvision, bfloat16": Peer(source, tuned=True)}
    model = tfdet.from_torchvision(source)
    for size, photo in photos.items():
        contenders = {key: partial(peer.detect, photo) for key, peer in theirs.items()}
        contenders["tfdet"] = partial(model.detect, photo, SCORE)
        seconds = race(f"{name}, JPEG to boxes, {size}", contenders, rounds=3)
        print_share(model, model.settings.place(read_header(photo)[0]).canvas, seconds["tfdet"])

    batch, boxes = batch_for(name)
    steps = {key: peer.stepper(batch, boxes, RATE) for key, peer in theirs.items()}
    steps["tfdet"] = our_stepper(model, batch, boxes)
    learning = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    assert learning == sum(each.numel() for each in source.parameters() if each.requires_grad)
    seconds = race(f"{name}, training, an image of {batch.shape}", steps, 3, images=len(batch))
    if not model.proposes:  # a second stage learns from fewer regions than it detects in
        print_share(model, batch.shape[1:3], seconds["tfdet"], steps=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sizes = small_to_large(Path(folder))
        for each in sys.argv[1:] or STEPS:
            compare(each, sizes)
