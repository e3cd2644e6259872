"""Train both stages of Faster R-CNN together, as published. Copy this file and edit it.

    python training/train_faster_rcnn.py VOC --backbone vgg16 --out runs/faster-rcnn

The recipe is SGD with momentum, a batch size of 1 and flips as the only augmentation. It starts
from an ImageNet backbone whose first layers are frozen. The paper's VOC 2007 run took 80,000 steps,
about 16 epochs. The FPN papers use a batch size of 16 and a learning rate of 0.02. On a small
dataset, `tfdet train` with its defaults is much more accurate in the same time.
"""

import argparse

import tfdet


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a dataset's folder or annotation file")
    parser.add_argument("--out", required=True, help="the run's folder")
    parser.add_argument("--backbone", help="resnet50 (the default), vgg16, resnet18, ...")
    parser.add_argument("--variant", choices=["fpn", "v2", "lite", "original"])
    parser.add_argument("--weights", default="imagenet", help="imagenet, none, or a file")
    parser.add_argument("--size")
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--lr", type=float)
    args = parser.parse_args()

    model = tfdet.build_faster_rcnn(
        class_names=tfdet.load_dataset(args.data).class_names,
        backbone=args.backbone,
        variant=args.variant,
        input_size=args.size,
        weights=args.weights,
    )
    if args.weights != "none":
        model.freeze(up_to_stride=2 if model.name == "faster-rcnn-original" else 4)
    tfdet.train(
        model,
        args.data,
        args.out,
        recipe="paper",
        epochs=args.epochs,
        minutes=args.minutes,
        batch_size=args.batch_size,
        lr=args.lr,
        patience=None,
    )


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
