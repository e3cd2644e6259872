"""Train Faster R-CNN in the paper's four alternating steps. Copy this file and edit it.

    python training/train_faster_rcnn_four_step.py VOC --out runs/four-step

1. Train a region proposal network (RPN), starting from an ImageNet backbone.
2. Train a Fast R-CNN on that RPN's proposals, starting from a separate ImageNet backbone.
3. Freeze the Fast R-CNN's convolutions, and train a new RPN on top of them.
4. Fine-tune the Fast R-CNN's head on the new RPN's proposals.

The result, OUT/model.keras, is one network whose two stages share their convolutions. Joint
training, as in train_faster_rcnn.py, is simpler and faster.
"""

import argparse
from pathlib import Path

import keras
import tensorflow as tf

import tfdet

RECIPE = tfdet.RECIPES["faster-rcnn"]["paper"]
PROPOSALS = 2000
REGIONS_PER_IMAGE = 64
MOMENTUM = 0.9


def learn(
    title: str,
    model: tfdet.Detector,
    batches: tf.data.Dataset,
    args: argparse.Namespace,
    proposer: tfdet.Detector | None = None,
) -> None:
    """Train the Fast R-CNN head on the proposals of `proposer`, or the RPN if that is None."""
    rate = keras.optimizers.schedules.PiecewiseConstantDecay(
        [int(0.75 * args.epochs * len(batches))], [args.lr, args.lr / 10]
    )
    # Momentum amplifies the paper's weight decay but not Keras's, so it is scaled up to match.
    decay = RECIPE.weight_decay / (1 - MOMENTUM)
    model.compile(
        keras.optimizers.SGD(rate, MOMENTUM, weight_decay=decay, global_clipnorm=10),
        tfdet.losses.FastRCNNLoss(REGIONS_PER_IMAGE) if proposer else tfdet.losses.RPNLoss(),
    )
    for epoch in range(1, args.epochs + 1):
        model.reset_metrics()
        for images, targets in batches:
            if proposer:
                targets["proposals"] = proposer.predict_on_batch(images)["boxes"]
            logs = model.train_on_batch(images, targets, return_dict=True)
        print(f"{title}, epoch {epoch}: loss {logs['loss']:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", help="a dataset's folder or annotation file")
    parser.add_argument("--out", required=True, type=Path, help="the run's folder")
    parser.add_argument("--split", default="train", help="a split's name, or all for every image")
    parser.add_argument("--backbone", default="vgg16")
    parser.add_argument("--weights", choices=["imagenet", "none"], default="imagenet")
    parser.add_argument("--size")
    parser.add_argument("--epochs", type=int, default=16, help="epochs in each of the four steps")
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--lr", type=float, default=RECIPE.lr)
    args = parser.parse_args()
    if (path := args.out / "model.keras").exists():
        raise SystemExit(f"Error: {path} exists. Choose another --out.")
    args.out.mkdir(parents=True, exist_ok=True)

    data = tfdet.load_dataset(args.data, None if args.split == "all" else args.split)
    first, model = (
        tfdet.build_faster_rcnn(
            class_names=data.class_names,
            backbone=args.backbone,
            input_size=args.size,
            weights=args.weights,
        )
        for _ in range(2)
    )
    batches = data.pipeline(model, args.batch_size, training=True, augment=RECIPE.augment)

    learn("1. RPN", first.proposer(), batches, args)
    model.rpn.trainable = False
    learn("2. Fast R-CNN", model, batches, args, first.proposer(PROPOSALS))
    shared = [layer for layer in model.layers if layer not in (model.rpn, model.head)]
    for layer in shared:
        layer.trainable = False
    model.rpn.trainable = True
    learn("3. RPN on the shared convolutions", model.proposer(), batches, args)
    model.rpn.trainable = False
    learn("4. Head on the shared convolutions", model, batches, args, model.proposer(PROPOSALS))

    model.unfreeze()  # Save it ready for fine-tuning, with only its first layers frozen.
    model.freeze(up_to_stride=8)
    model.twin().save(path)
    print(path)


if __name__ == "__main__":
    try:
        main()
    except tfdet.TfdetError as error:
        raise SystemExit(f"Error: {error}") from None
