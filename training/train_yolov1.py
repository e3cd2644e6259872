"""Train YOLOv1 as the paper does. Copy this file and edit it.

    python training/train_yolov1.py VOC --variant local --weights extraction.conv.weights --out run

The paper's recipe is SGD with momentum for 135 epochs at a batch size of 64, with dropout, and with
zooms and shifts of up to 20%. Its first 20 convolutions are pretrained on ImageNet. Darknet's
published backbone has batch normalisation, so it fits the "local" variant (Darknet's yolov1.cfg).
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
    parser.add_argument("--variant", choices=["full", "local", "tiny"], default="full")
    parser.add_argument("--size", default="448")
    parser.add_argument("--epochs", type=int, default=135)
    parser.add_argument("--batch-size", type=int, help="the paper's is 64")
    args = parser.parse_args()

    class_names = tfdet.load_dataset(args.data).class_names
    model = tfdet.build_yolov1(
        class_names=class_names, variant=args.variant, input_size=args.size, weights=args.weights
    )
    tfdet.train(
        model,
        args.data,
        args.out,
        recipe="paper",
        epochs=args.epochs,
        batch_size=args.batch_size,
        patience=None,
    )


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
