"""Pre-train Darknet-19 or Darknet-53 as a classifier. Copy this file and edit it.

    python training/pretrain_darknet.py photos --out runs/darknet19
    tfdet train DATA --model yolov2 --weights runs/darknet19/darknet19.conv.weights --out run

`photos` has a folder of images for each class. As in the YOLOv2 paper, the network trains at 224
pixels and is then fine-tuned at twice that, which is closer to the detector's input size. The paper
trained on ImageNet for 160 epochs and fine-tuned for 10, with a batch size of 128.
"""

import argparse
from pathlib import Path

import keras

import tfdet

BUILDERS = {"darknet19": tfdet.build_darknet19, "darknet53": tfdet.build_darknet53}
AUGMENT = tfdet.Augmentation(
    scale=(1, 2), aspect=4 / 3, shift=0, brightness=4 / 3, contrast=1, saturation=4 / 3, hue=0.1
)
MOMENTUM, L2_PENALTY = 0.9, 5e-4


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a folder with a folder of images for each class")
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the weights")
    parser.add_argument("--model", choices=BUILDERS, default="darknet19")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=160)
    parser.add_argument("--fine-epochs", type=int, default=10, help="epochs at twice the size")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument(
        "--lr", type=float, help="the peak learning rate; by default 0.1 * batch size / 128"
    )
    args = parser.parse_args()
    backbone = args.out / f"{args.model}.conv.weights"
    if backbone.exists():
        raise SystemExit(f"Error: {args.out} holds an earlier run. Choose another --out.")

    training, validation = tfdet.load_classification(args.data).hold_out(0.05)
    model = BUILDERS[args.model](len(training.class_names))
    lr = args.lr or 0.1 * args.batch_size / 128
    stages = (args.size, args.epochs, lr), (2 * args.size, args.fine_epochs, lr / 100)
    for size, epochs, peak in stages:
        model.compile(
            keras.optimizers.SGD(peak, MOMENTUM, weight_decay=L2_PENALTY / (1 - MOMENTUM)),
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=["accuracy"],
        )
        model.fit(
            training.classifier_pipeline(size, args.batch_size, training=True, augment=AUGMENT),
            validation_data=validation.classifier_pipeline(size) if len(validation) else None,
            epochs=epochs,
            shuffle=False,
            callbacks=[tfdet.callbacks.Schedule(peak)],
        )
        tfdet.save_darknet(model.get_layer("backbone"), backbone)
        model.save(args.out / "classifier.keras")
    print(backbone)


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
