"""Train with the full recipe of a published COCO or VOC result. Copy this file and edit it.

    python training/train_published.py yolov3-coco COCO --weights darknet53.conv.74 --out runs/v3

The VOC recipes use 2007 and 2012 together, as in VOCdevkit, except for faster-rcnn-voc07. Each run
takes days on GPUs; repeat the command to resume it. It uses all of a machine's GPUs, or several
machines under launch_workers.py. If memory is short, --parts splits each batch into smaller steps
and accumulates their gradients.

YOLO9000's paper gives no schedule; train_yolov2.py trains it.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import keras

import tfdet


@dataclass(frozen=True)
class Published:
    build: Callable[..., tfdet.Detector]
    split: str
    batch_size: int
    lr: float
    length: int
    falls: tuple[int, ...] = ()
    """The epochs or steps at which the learning rate is divided by 10. Empty means cosine decay."""
    unit: str = "epochs"
    weight_decay: float = 5e-4
    frozen_stride: int = 0
    augment: tfdet.Augmentation | None = None


def darknet_coco(build: Callable[..., tfdet.Detector], variant: str) -> Published:
    build = partial(build, variant=variant)
    return Published(build, "train", 64, 1e-3, 500_200, (400_000, 450_000), "steps")


def ssd_voc(build: Callable[..., tfdet.Detector]) -> Published:
    build = partial(build, variant="voc")
    return Published(build, "trainval", 32, 1e-3, 120_000, (80_000, 100_000), "steps")


yolov1, yolov2, yolov3 = tfdet.build_yolov1, tfdet.build_yolov2, tfdet.build_yolov3
faster_rcnn = tfdet.build_faster_rcnn
LARGE_JITTER = replace(tfdet.RECIPES["faster-rcnn"]["paper"].augment, scale=(0.1, 2.0))
RECIPES = {
    "yolov1-voc": Published(yolov1, "trainval", 64, 1e-2, 135, (75, 105)),
    "yolov1-tiny-voc": Published(
        partial(yolov1, variant="tiny"), "trainval", 64, 1e-2, 40_000, (20_000, 30_000), "steps"
    ),
    "yolov2-voc": Published(partial(yolov2, variant="voc"), "trainval", 64, 1e-3, 160, (60, 90)),
    "yolov2-tiny-voc": Published(
        partial(yolov2, variant="tiny-voc"), "trainval", 64, 1e-3, 40_200, (20_000, 30_000), "steps"
    ),
    "yolov2-coco": darknet_coco(yolov2, "full"),
    "yolov2-tiny-coco": darknet_coco(yolov2, "tiny"),
    "yolov3-coco": darknet_coco(yolov3, "full"),
    "yolov3-tiny-coco": darknet_coco(yolov3, "tiny"),
    "yolov3-spp-coco": darknet_coco(yolov3, "spp"),
    "ssd300-voc": ssd_voc(tfdet.build_ssd300),
    "ssd512-voc": ssd_voc(tfdet.build_ssd512),
    "ssd300-coco": Published(tfdet.build_ssd300, "train", 32, 2e-3, 120, (80, 110)),
    "ssd512-coco": Published(
        tfdet.build_ssd512, "train", 32, 1e-3, 360_000, (280_000, 320_000), "steps"
    ),
    "ssdlite-coco": Published(tfdet.build_ssdlite, "train", 192, 0.15, 660, weight_decay=4e-5),
    "faster-rcnn-voc07": Published(
        partial(faster_rcnn, backbone="vgg16"),
        "trainval",
        1,
        1e-3,
        80_000,
        (60_000,),
        "steps",
        frozen_stride=2,
    ),
    "faster-rcnn-coco": Published(
        faster_rcnn, "train", 16, 0.02, 26, (16, 22), weight_decay=1e-4, frozen_stride=4
    ),
    "faster-rcnn-v2-coco": Published(
        partial(faster_rcnn, variant="v2", input_size=1024),
        "train",
        64,
        0.1,
        400,
        (352, 384),
        weight_decay=4e-5,
        augment=LARGE_JITTER,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("result", choices=RECIPES, metavar="result", help="\n".join(RECIPES))
    parser.add_argument("data", help="the dataset's folder")
    parser.add_argument("--out", required=True, help="the run's folder")
    parser.add_argument(
        "--weights", default="imagenet", help="imagenet, none, or a file of backbone weights"
    )
    parser.add_argument("--parts", type=int, default=1, help="steps to accumulate for each batch")
    args = parser.parse_args()
    published = RECIPES[args.result]
    if args.parts < 1 or published.batch_size % args.parts:
        parser.error(f"--parts must divide the batch size, {published.batch_size}")

    strategy = tfdet.choose_strategy()  # This must come before any model is built.
    keras.utils.set_random_seed(0)
    data = tfdet.load_dataset(args.data, published.split)
    model = published.build(class_names=data.class_names, weights=args.weights)
    if published.frozen_stride:
        model.freeze(published.frozen_stride)
    paper = tfdet.RECIPES[model.family]["paper"]
    recipe = replace(
        paper,
        augment=published.augment or paper.augment,
        lr=published.lr,
        weight_decay=published.weight_decay,
        decay=[fall / published.length for fall in published.falls] or "cosine",
        batch_size=published.batch_size // args.parts,
        accumulate=args.parts,
    )
    unit = 1 if published.unit == "epochs" else published.batch_size / len(data)
    tfdet.train(
        model,
        data,
        args.out,
        recipe=recipe,
        epochs=math.ceil(published.length * unit),
        freeze=None if published.frozen_stride else "none",
        val_split="none",
        strategy=strategy,
        resume=True,
    )


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
