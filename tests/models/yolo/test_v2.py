import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    SHAPE_TREE,
    assert_same_detections,
    small_backbone,
    small_yolo9000,
    write_class_folders,
)
from PIL import Image

import tfdet
from tfdet.data.classification import mix
from tfdet.data.scenes import SHAPES, write_scenes
from tfdet.models.yolo.decoder import SoftmaxDecoder


@pytest.fixture(scope="module")
def unboxed(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("classes"), 100)


@pytest.fixture(scope="module")
def joint(unboxed, tmp_path_factory):
    """No circle is in any image that has boxes."""
    folder = tmp_path_factory.mktemp("joint")
    write_scenes(folder / "boxed", 400, (96, 128), seed=5, shapes=["square", "triangle"])
    options = {"epochs": 12, "lr": 5e-3, "val_split": "none", "precision": "float32"}
    tfdet.train(small_yolo9000(), folder / "boxed", folder, classification=unboxed, **options)
    return tfdet.load(folder, "float32")


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ({}, 50_983_561),
        ({"variant": "voc", "num_classes": 20}, 50_676_061),
        ({"variant": "tiny"}, 11_237_145),
    ],
)
def test_the_published_networks(options, parameters):
    model = tfdet.build_yolov2(**options)
    assert (model.count_params(), model.input_size) == (parameters, (416, 416))
    assert model.candidates(np.zeros((1, 416, 416, 3)))[0].shape == (1, 845, 4)


def test_multi_scale_runs_from_320_to_608(scenes):
    model = tfdet.build_yolov2(backbone=small_backbone(), class_names=SHAPES, variant="tiny")
    augment = tfdet.RECIPES["yolov2"]["paper"].augment
    batches = tfdet.load_dataset(scenes, "val").batches(model, 1, augment, seed=0)
    assert {batches[10 * i][0].shape[2] for i in range(80)} == set(range(320, 609, 32))


@pytest.mark.slow
def test_the_passthrough_trains_and_exports(scenes, photos, tmp_path):
    model = tfdet.build_yolov2(backbone=small_backbone(), class_names=SHAPES, input_size=(96, 128))
    tfdet.train(model, scenes / "val", tmp_path, epochs=2, recipe="paper", precision="float32")
    wide = np.array(Image.open(photos[0]).resize((128, 96)))
    expected = model.detect(wide, score=0.001, max_detections=5)
    for path in (model.export(tmp_path / "served"), model.export(tmp_path / "m.tflite", "litert")):
        assert_same_detections(tfdet.load(path).detect(wide, 0.001, max_detections=5), expected)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_an_image_without_boxes_trains_only_its_class_path(recipe):
    decoder = SoftmaxDecoder([32], [[(30, 30)]], parents=[-1, -1, 1, 1, 0, 0])
    raw = np.zeros((1, 2, 2, 11), "float32")
    raw[0, 1, 0, 4] = 1
    raw = tf.constant(raw)
    with tf.GradientTape() as tape:
        tape.watch(raw)
        y = {"boxes": np.float32([[[0, 0, np.inf, np.inf]]]), "labels": [[3]]}
        loss = tfdet.losses.YoloV2Loss(recipe, decoder=decoder)(y, raw)
    expected = np.zeros(raw.shape)
    expected[0, 1, 0, 5:9] = 0.5, -0.5, 0.5, -0.5
    np.testing.assert_allclose(tape.gradient(loss, raw), expected, atol=1e-6)


@pytest.mark.slow
def test_a_leaf_seen_only_without_boxes_is_located_and_named(joint, scenes):
    scores = tfdet.evaluate(joint, scenes, split="test")["per_class"]
    print({name: round(each["AP50"], 3) for name, each in scores.items()})
    assert scores["circle"]["AP50"] >= 0.5


@pytest.mark.slow
def test_a_doubtful_box_gets_its_parents_name(joint, photos):
    doubtful = joint.twin()
    doubtful.tree_threshold = 1
    names = [np.concatenate([f.names for f in m.detect(photos)]) for m in (joint, doubtful)]
    assert {"square", "triangle"} <= set(names[0])
    assert set(names[1]) == {"circle", "polygon"}


@pytest.mark.slow
def test_a_finer_name_counts_for_a_coarser_label(joint, scenes):
    coarse = dict.fromkeys(["square", "triangle"], "polygon")
    scores = tfdet.evaluate(joint, scenes, split="test", class_map=coarse)["per_class"]
    assert scores["polygon"]["AP50"] > 0.6


@pytest.mark.slow
def test_the_exports_descend_the_tree_too(joint, photos, tmp_path):
    image = np.array(Image.open(photos[0]).resize((192, 144)))
    for path in (joint.export(tmp_path / "served"), joint.export(tmp_path / "m.tflite", "litert")):
        exported = tfdet.load(path)
        assert exported.settings.parents == joint.settings.parents
        assert_same_detections(exported.detect(image, 0.1), joint.detect(image, 0.1))


@pytest.mark.slow
def test_the_step_compiles_under_xla_to_the_same_result(joint, scenes, unboxed):
    data = mix(tfdet.load_dataset(scenes, "val")[:2], tfdet.load_classification(unboxed)[:2])
    batch, losses = next(iter(data.pipeline(joint, 4))), []
    for xla in (False, True):
        copy = joint.with_classes(joint.class_names)
        copy.compile("sgd", jit_compile=xla)
        losses.append([copy.train_on_batch(*batch) for _ in range(2)])
    np.testing.assert_allclose(*losses, rtol=1e-3)


def test_boxed_images_are_repeated_to_a_fifth_of_the_mix(scenes, unboxed):
    data = mix(tfdet.load_dataset(scenes, "val")[:5], tfdet.load_classification(unboxed))
    assert (len(data), sum(sample.located for sample in data)) == (375, 75)


def test_mistakes_are_explained(scenes, unboxed, tmp_path):
    with pytest.raises(tfdet.TfdetError, match="no class star"):
        small_yolo9000(class_names=["circle", "star"])
    with pytest.raises(tfdet.TfdetError, match="no class square"):
        tfdet.train(small_yolo9000({"round": "circle", "triangle": []}), scenes, tmp_path)
    with pytest.raises(tfdet.TfdetError, match="--model yolo9000"):
        tfdet.train("yolov2", scenes, tmp_path, tree=SHAPE_TREE)
    with pytest.raises(tfdet.DatasetError, match="Only YOLO9000"):
        tfdet.train("yolov3-lite", scenes, tmp_path / "run", weights="none", classification=unboxed)
    write_class_folders(tmp_path / "train", 1)
    with pytest.raises(tfdet.DatasetError, match="holds splits"):
        tfdet.load_classification(tmp_path)
    with pytest.raises(tfdet.DatasetError, match="folder of images for each class"):
        tfdet.load_classification(unboxed / "circle")
