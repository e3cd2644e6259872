"""Train YOLOv3 as the paper does. Copy this file and edit it.

    python training/train_yolov3.py COCO --weights darknet53.conv.74 --out runs/yolov3

The paper's recipe is SGD with momentum, multi-scale inputs and step decay of the learning rate,
from a Darknet-53 pretrained on ImageNet. Its COCO run took 500,200 steps of 64 images, about 273
epochs. On a small dataset, `tfdet train` with its defaults is much more accurate in the same time.
"""

import argparse

import tfdet


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a dataset's folder or annotation file")
    parser.add_argument("--out", required=True, help="the run's folder")
    parser.add_argument("--weights", help="a Darknet or .keras file; random weights without one")
    parser.add_argument("--variant", choices=["full", "tiny", "spp", "lite"], default="full")
    parser.add_argument("--recipe", choices=["paper", "tuned"], default="paper")
    parser.add_argument("--size", default="416")
    parser.add_argument("--epochs", type=int, default=273)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--batch-size", type=int, help="the paper's is 64")
    args = parser.parse_args()

    class_names = tfdet.load_dataset(args.data).class_names
    model = tfdet.build_yolov3(
        class_names=class_names, variant=args.variant, input_size=args.size, weights=args.weights
    )
    tfdet.train(
        model,
        args.data,
        args.out,
        recipe=args.recipe,
        epochs=args.epochs,
        minutes=args.minutes,
        batch_size=args.batch_size,
        anchors="fit",
        patience=None,
    )


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
