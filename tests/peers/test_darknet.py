"""The official cfgs and the three published losses, against Darknet itself."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from darknet_files import DARKNET, write_weights
from libdarknet import Network
from PIL import Image

import tfdet
from tfdet.common.word_tree import read_tree
from tfdet.models.yolo.cells import CellDecoder
from tfdet.models.yolo.decoder import SoftmaxDecoder, YoloDecoder
from tfdet.ops import tree

pytestmark = pytest.mark.slow

BUILT = {
    "yolov1": lambda **options: tfdet.build_yolov1(variant="local", **options),
    "yolov1-tiny": lambda **options: tfdet.build_yolov1(variant="tiny", **options),
    "yolov2": tfdet.build_yolov2,
    "yolov2-voc": lambda **options: tfdet.build_yolov2(variant="voc", **options),
    "yolov2-tiny": lambda **options: tfdet.build_yolov2(variant="tiny", **options),
    "yolov2-tiny-voc": lambda **options: tfdet.build_yolov2(variant="tiny-voc", **options),
    "yolo9000": lambda **options: tfdet.build_yolo9000(tree=DARKNET / "data/9k.tree", **options),
    "yolov3": tfdet.build_yolov3,
    "yolov3-tiny": lambda **options: tfdet.build_yolov3(variant="tiny", **options),
    "yolov3-spp": lambda **options: tfdet.build_yolov3(variant="spp", **options),
}


def official(name, folder, height, width):
    """The cfg, for one image of that size."""
    text = (DARKNET / f"cfg/{name}.cfg").read_text()
    for option, value in {"batch": 1, "subdivisions": 1, "height": height, "width": width}.items():
        text = re.sub(rf"(?m)^{option}\s*=.*", f"{option}={value}", text)
    (cfg := folder / f"{name}.cfg").write_text(text)
    return cfg, np.array(Image.open(DARKNET / "data/dog.jpg").resize((width, height)))


def to_cells(flat, side, boxes):
    """From the order of Darknet's `[detection]` to `(side, side, boxes * 5 + classes)`."""
    classes, confidences, places = np.split(flat, [-(side**2) * boxes * 5, -(side**2) * boxes * 4])
    per_box = np.hstack([places.reshape(-1, 4), confidences[:, None]])
    return np.dstack([per_box.reshape(side, side, -1), classes.reshape(side, side, -1)])


@pytest.mark.parametrize("name", BUILT)
def test_the_official_cfgs_match_darknet_and_the_builders(name, tmp_path):
    first = name.startswith("yolov1")
    height, width = (448, 448) if first else (160, 224)
    cfg, photo = official(name, tmp_path, height, width)
    write_weights(cfg, weights := tmp_path / "seeded.weights")
    model = tfdet.from_darknet(weights, cfg, precision="float32")
    # On a CPU, a tree makes Darknet's [region] write NaN over its boxes.
    cfg.write_text(re.sub(r"(?m)^tree.*", "", cfg.read_text()))
    peer = Network(cfg, weights)
    built = BUILT[name](weights=weights, precision="float32")
    for each in (model, built) if name == "yolov2" else ():  # its layers branch
        assert tfdet.save_darknet(each, tmp_path / "again").read_bytes() == weights.read_bytes()
    weights.unlink()

    last = peer.predict(photo / 255)
    kinds = re.findall(r"(?m)^\[(\w+)\]", cfg.read_text())[1:]
    expected = (
        [to_cells(last, 7, model.decoder.boxes_per_cell)]
        if first
        else [peer.output(i - 1) for i, kind in enumerate(kinds) if kind in ("yolo", "region")]
    )
    outputs = keras.tree.flatten(model(photo[None]))
    difference = max(np.abs(a[0] - b).max() for a, b in zip(outputs, expected, strict=True))
    print(f"{name}: raw outputs differ by at most {difference:.1e}")
    assert all(0.1 < each.std() < 10 for each in expected)
    assert difference < 1e-3

    boxes, scores = (np.array(each[0]) for each in model.decode(model(photo[None]), None))
    their_boxes, their_scores = peer.detections(len(model.class_names))
    if name.startswith(("yolov2", "yolo9000")):  # [region] goes by anchor, then by cell
        order = np.arange(len(boxes)).reshape(len(model.anchors), -1).T.ravel()
        their_boxes, their_scores = their_boxes[order], their_scores[order]
    centre_form = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    np.testing.assert_allclose(  # [detection] gives pixels
        centre_form / (1 if first else [width, height] * 2),
        their_boxes,
        rtol=2e-3,
        atol=0.1 if first else 1e-4,
    )
    if first:  # where no factor was clipped
        raw = model.decoder.split(outputs[0])
        factors = np.broadcast_arrays(raw.confidence[0], raw.classes[0, :, None])
        plain = np.all((np.array(factors) > 0) & (np.array(factors) < 1), axis=0).reshape(
            scores.shape
        )
        assert plain.sum() > 100
        np.testing.assert_allclose(scores[plain], their_scores[plain], atol=1e-3)
    elif name != "yolo9000":
        np.testing.assert_allclose(scores, their_scores, atol=1e-3)

    assert (type(built), built.class_names) == (type(model), model.class_names)
    for ours, imported in zip(
        built.candidates(photo[None]), model.candidates(photo[None]), strict=True
    ):
        np.testing.assert_allclose(ours, imported, atol=1e-4)


def test_the_9k_tree_gives_the_probabilities_of_darknets_classifier(tmp_path):
    path = DARKNET / "data/9k.tree"
    (cfg := tmp_path / "tree.cfg").write_text(
        f"[net]\nbatch=1\nheight=1\nwidth=1\nchannels=9418\n[softmax]\ngroups=1\ntree={path}\n"
    )
    logits = np.random.default_rng(0).normal(0, 3, 9418).astype("float32")
    expected, parents = Network(cfg).predict(logits[None, None]), read_tree(path).parents
    for node, parent in enumerate(parents):
        expected[node] *= expected[parent] if parent >= 0 else 1
    ours = np.exp(tree.log_probabilities(logits[None], parents)[0])
    np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-30)


def test_darknet_runs_the_classifier_that_we_save(tmp_path):
    cfg, photo = official("darknet19", tmp_path, 64, 96)
    write_weights(cfg, seeded := tmp_path / "seeded.weights")
    model = tfdet.build_darknet19(weights=seeded)
    saved = tfdet.save_darknet(model, tmp_path / "saved.weights")
    assert saved.read_bytes() == seeded.read_bytes()
    expected = Network(cfg, saved).predict(photo / 255)
    np.testing.assert_allclose(tf.nn.softmax(model(photo[None]))[0], expected, rtol=1e-3)


ANCHORS = [(30, 40), (70, 60), (120, 150)]
CLASSES, SIDE, PIXELS = 4, 7, 224


def scene(seed):
    """Five objects in different cells: for us, and as Darknet's `x, y, width, height, class`."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(SIDE**2, 5, replace=False)
    centre = (np.stack([cells % SIDE, cells // SIDE], 1) + rng.uniform(0.05, 0.95, (5, 2))) / SIDE
    size, labels = rng.uniform(0.08, 0.7, (5, 2)), rng.integers(CLASSES, size=5)
    size[:3] = np.divide(ANCHORS[2], PIXELS) * rng.uniform(
        0.9, 1.1, (3, 2)
    )  # so neighbours overlap
    boxes = PIXELS * np.hstack([centre - size / 2, centre + size / 2])
    return (
        {"boxes": boxes[None], "labels": labels[None]},
        np.column_stack([centre, size, labels]),
        cells,
    )


def one_layer(folder, channels, side, section):
    (cfg := folder / "loss.cfg").write_text(
        f"[net]\nbatch=1\nheight={side}\nwidth={side}\nchannels={channels}\n{section}"
        f"classes={CLASSES}\ncoords=4\n".replace(" ", "\n")
    )
    return Network(cfg)


def gradient(loss, y, raw):
    raw = tf.constant(raw[None], "float32")
    with tf.GradientTape() as tape:
        tape.watch(raw)
        value = loss(y, raw)
    return tape.gradient(value, raw).numpy()[0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["region", "yolo"])
def test_the_papers_gradients_are_darknets(kind, seed, tmp_path):
    y, truth, _ = scene(seed)
    raw = np.random.default_rng(seed).normal(0, 0.3, (SIDE, SIDE, 3 * (5 + CLASSES)))
    if kind == "region":
        loss = tfdet.losses.YoloV2Loss("paper", decoder=SoftmaxDecoder([32], [ANCHORS]))
        options = "bias_match=1 softmax=1 rescore=1 object_scale=5 thresh=.6"
    else:
        loss = tfdet.losses.YoloV3Loss("paper", decoder=YoloDecoder([32], [ANCHORS]))
        options = "mask=0,1,2 ignore_thresh=.5 truth_thresh=1"
    # [yolo] divides its anchors by the network's input, which here is the grid too.
    anchors = ",".join(str(length / 32) for length in np.ravel(ANCHORS))
    peer = one_layer(tmp_path, raw.shape[2], SIDE, f"[{kind}] num=3 anchors={anchors} {options} ")

    deltas = peer.deltas(raw.transpose(2, 0, 1).ravel(), truth)
    expected = -deltas.reshape(-1, SIDE, SIDE).transpose(1, 2, 0).reshape(-1, 5 + CLASSES)
    if kind == "region":  # its backward pass applies the sigmoid's slope
        activated = 1 / (1 + np.exp(-raw.reshape(expected.shape)[:, [0, 1, 4]]))
        expected[:, [0, 1, 4]] *= activated * (1 - activated)
    assert (expected[:, 4] == 0).any(), "some prediction should be ignored"
    np.testing.assert_allclose(gradient(loss, y, raw).reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("spread", [0.2, 2], ids=["overlapping", "far off"])
def test_the_yolov1_gradients_are_darknets(seed, spread, tmp_path):
    y, objects, cells = scene(seed)
    truth = np.zeros((SIDE**2, 1 + CLASSES + 4))
    truth[cells, 0] = truth[cells, 1 + objects[:, 4].astype(int)] = 1
    truth[cells, -4:] = np.hstack([objects[:, :2] * SIDE % 1, objects[:, 2:4]])
    flat = np.random.default_rng(seed).normal(0.4, spread, SIDE**2 * (10 + CLASSES))
    if spread > 1:
        flat[-(SIDE**2) * 8 :].reshape(-1, 4)[:, 2:] *= 0.05
    options = "side=7 num=2 sqrt=1 rescore=1 coord_scale=5 noobject_scale=.5"
    deltas = one_layer(tmp_path, len(flat), 1, f"[detection] {options} ").deltas(flat, truth)

    loss = tfdet.losses.YoloV1Loss(decoder=CellDecoder(PIXELS, 2))
    ours = gradient(loss, y, to_cells(flat, SIDE, 2))
    np.testing.assert_allclose(ours, -to_cells(deltas, SIDE, 2), atol=1e-4)
