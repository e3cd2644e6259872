"""Train YOLOv2 or YOLO9000 as their paper does. Copy this file and edit it.

    python training/train_yolov2.py VOC --weights darknet19_448.conv.23 --out runs/yolov2
    python training/train_yolov2.py COCO --tree tree.json --classification photos --out runs/9000

The paper's recipe is SGD with momentum for 160 epochs at a batch size of 64, with k-means anchors
and a new input size, from 320 to 608, every 10 batches. With --tree it trains YOLO9000.
"""

import argparse
from functools import partial

import tfdet


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a dataset's folder or annotation file")
    parser.add_argument("--out", required=True, help="the run's folder")
    parser.add_argument("--weights", help="a Darknet or .keras file; random weights without one")
    parser.add_argument("--variant", choices=["full", "tiny"], default="full")
    parser.add_argument("--tree", help="the classes, as a Darknet tree file or nested JSON")
    parser.add_argument("--classification", help="more images, in a folder for each class")
    parser.add_argument("--size", default="416")
    parser.add_argument("--epochs", type=int, default=160)
    parser.add_argument("--batch-size", type=int, help="the paper's is 64")
    args = parser.parse_args()

    build = partial(tfdet.build_yolo9000, tree=args.tree) if args.tree else tfdet.build_yolov2
    class_names = tfdet.load_dataset(args.data).class_names
    model = build(
        class_names=class_names, variant=args.variant, input_size=args.size, weights=args.weights
    )
    tfdet.train(
        model,
        args.data,
        args.out,
        classification=args.classification,
        recipe="paper",
        epochs=args.epochs,
        batch_size=args.batch_size,
        anchors="fit",
        patience=None,
    )


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
