"""Training and batched inference against torchvision on one card, on any Keras backend.

    KERAS_BACKEND=jax XLA_PYTHON_CLIENT_PREALLOCATE=false PYTHONPATH=tests python benchmarks/gpu.py

For TensorFlow, set TF_FORCE_GPU_ALLOW_GROWTH=true. Either leaves PyTorch room on the card.
"""

import argparse
from functools import partial

import keras
import torch
from photos import PHOTO
from timing import race
from torchvision_models import seeded
from torchvision_peer import Peer
from workloads import RATE, STEPS, batch_for, limits, our_stepper

import tfdet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--models", nargs="+", default=list(STEPS), choices=list(STEPS))
parser.add_argument("--device", default="cuda", help="PyTorch's; cpu only tries the script out")
parser.add_argument("--times", type=int, default=8, help="the batch, in those of the CPU's runs")
options = parser.parse_args()
card = torch.cuda.get_device_name() if options.device == "cuda" else options.device
print(f"{card}; Keras on {keras.backend.backend()}: {keras.distribution.list_devices()}")

for name in options.models:
    source = seeded(name, PHOTO, **limits(name))
    ours = {
        f"tfdet, {precision}": tfdet.from_torchvision(source, precision=precision)
        for precision in ("float32", "bfloat16")
    }
    theirs = {
        "torchvision": Peer(source, device=options.device),
        "torchvision, bfloat16": Peer(source, tuned=True, device=options.device),
    }
    batch, boxes = batch_for(name, options.times)
    runs = {key: peer.predictor(batch) for key, peer in theirs.items()}
    runs |= {key: partial(model.predict_on_batch, batch) for key, model in ours.items()}
    race(f"{name}, inference, an image of {batch.shape}", runs, images=len(batch))

    runs = {key: peer.stepper(batch, boxes, RATE) for key, peer in theirs.items()}
    runs |= {key: our_stepper(model, batch, boxes) for key, model in ours.items()}
    race(f"{name}, training, an image of {batch.shape}", runs, images=len(batch))
