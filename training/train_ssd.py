"""Train SSD as the paper does. Copy this file and edit it.

    python training/train_ssd.py VOC --scales voc --out runs/ssd300

The paper's recipe is SGD with momentum and a batch size of 32, with colour jitter, zoom-outs and
crops, from a VGG-16 pretrained on ImageNet. Its VOC run took 120,000 steps, about 232 epochs.
SSDLite follows torchvision's recipe, with a learning rate of 0.15 at a batch size of 192. On a
small dataset, `tfdet train` with its defaults is much more accurate in the same time.
"""

import argparse

import tfdet

BUILDERS = {
    "ssd300": tfdet.build_ssd300,
    "ssd512": tfdet.build_ssd512,
    "ssdlite": tfdet.build_ssdlite,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a dataset's folder or annotation file")
    parser.add_argument("--out", required=True, help="the run's folder")
    parser.add_argument("--model", choices=BUILDERS, default="ssd300")
    parser.add_argument("--scales", choices=["coco", "voc"], default="coco")
    parser.add_argument("--weights", default="imagenet", help="imagenet, none, or a file")
    parser.add_argument("--size")
    parser.add_argument("--epochs", type=int, default=232, help="SSDLite's recipe uses 660")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--batch-size", type=int, default=32)
    args = parser.parse_args()

    model = BUILDERS[args.model](
        class_names=tfdet.load_dataset(args.data).class_names,
        variant=args.scales,
        input_size=args.size,
        weights=args.weights,
    )
    tfdet.train(
        model,
        args.data,
        args.out,
        recipe="paper",
        epochs=args.epochs,
        minutes=args.minutes,
        batch_size=args.batch_size,
        lr=0.15 * args.batch_size / 192 if args.model == "ssdlite" else 1e-3,
        freeze="none",
        patience=None,
    )


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
