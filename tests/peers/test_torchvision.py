import argparse
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import python
from publisher import publishing
from torchvision.models import get_model_weights
from torchvision.models._meta import _COCO_CATEGORIES as CATEGORIES
from torchvision_models import BUILDERS, read, seeded

import tfdet

pytestmark = pytest.mark.slow

COMPARED = 50


@pytest.fixture(scope="module", params=BUILDERS)
def pair(request, real_photos, tmp_path_factory):
    """A torchvision model, and ours as imported from its file, saved and loaded again."""
    peer, folder = seeded(request.param, real_photos[0]), tmp_path_factory.mktemp("import")
    torch.save(peer.state_dict(), folder / "peer.pth")
    tfdet.from_torchvision(folder / "peer.pth").save(folder / "ours.keras")
    return peer.requires_grad_(False), tfdet.load(folder / "ours.keras", "float32")


@pytest.fixture(scope="module")
def lite(real_photos):
    return seeded("ssdlite", real_photos[0], num_classes=4)


def our_slots(model):
    """Where in torchvision's outputs each of ours is."""
    used = [0, *map(CATEGORIES.index, model.class_names)]
    return used + [slot for slot, name in enumerate(CATEGORIES) if name == "N/A"]


def assert_close(ours, theirs):
    ours = np.concatenate(ours, axis=1) if isinstance(ours, list) else np.asarray(ours)
    assert theirs.std() > 0.1
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), atol=1e-3, rtol=0)


def recording(modules):
    calls = {}
    for name, module in modules.items():
        module.register_forward_hook(lambda _, *call, name=name: calls.__setitem__(name, call))
    return calls


@pytest.mark.parametrize("index", [0, 1])
def test_raw_outputs_and_final_boxes_match(pair, real_photos, index):
    (peer, model), photo = pair, real_photos[index]
    if hasattr(model, "head"):
        heads = peer.roi_heads
        modules = {"head": peer.rpn.head, "anchors": peer.rpn.anchor_generator}
        modules |= {"pool": heads.box_roi_pool, "predictor": heads.box_predictor}
    else:
        modules = {"head": peer.head, "anchors": peer.anchor_generator}
    calls, image = recording(modules), read(photo)
    (expected,) = peer([image])

    placement = model.settings.place(image.shape[1:])
    assert [tuple(placement.fitted)] == calls["anchors"][0][0].image_sizes
    # From the same canvas: PyTorch works out where to sample in float32, which moves sharp edges.
    mean, std = np.array(peer.transform.image_mean), np.array(peer.transform.image_std)
    canvas = 255 * (calls["anchors"][0][0].tensors.permute(0, 2, 3, 1).numpy() * std + mean)
    np.testing.assert_allclose(placement.render(photo, "float32"), canvas[0], atol=0.05)
    outputs, raw, slots = model(canvas.astype("float32")), calls["head"][1], our_slots(model)
    assert_close(outputs["anchors"], calls["anchors"][1][0])
    if hasattr(model, "head"):
        for key, levels in zip(("objectness", "deltas"), raw, strict=True):
            assert_close(outputs[key], torch.cat([x.permute(0, 2, 3, 1).flatten() for x in levels]))
        second = model.second_stage(outputs, calls["pool"][0][1][0][None].numpy())
        logits, deltas = calls["predictor"][1]
        assert_close(second["region_logits"], logits[:, slots])
        assert_close(second["region_deltas"], deltas.unflatten(1, (-1, 4))[:, slots])
    else:
        assert_close(outputs["logits"], raw["cls_logits"][..., slots])
        assert_close(outputs["deltas"], raw["bbox_regression"])
    assert_same_boxes(model.detect(photo, score=0.01), expected, CATEGORIES)


def assert_same_boxes(found, expected, categories):
    names = np.array([categories[label] for label in expected["labels"]])
    boxes, scores = expected["boxes"].numpy(), expected["scores"].numpy()
    real = np.flatnonzero((names != "N/A") & (boxes[:, 2:] > boxes[:, :2]).all(axis=1))[:COMPARED]
    assert len(real) == COMPARED
    np.testing.assert_allclose(found.scores[:COMPARED], scores[real], atol=1e-3)
    distance = np.abs(boxes[real, None] - found.boxes).max(axis=2)
    assert np.where(names[real, None] == found.names, distance, np.inf).min(axis=1).max() < 0.5


def test_the_command_imports_a_training_scripts_checkpoint(lite, real_photos, tmp_path):
    state = {f"module.{key}": value for key, value in lite.state_dict().items()}
    torch.save({"model": state, "epoch": 3, "args": argparse.Namespace(lr=0.1)}, tmp_path / "a.pth")
    (tmp_path / "names.txt").write_bytes(
        "\ufeff__background__\r\ncat\r\ndog \r\nélan\r\n\r\n".encode()
    )
    # Keras imports SciPy if it is there, and SciPy trips over a blocked torch.
    without_torch = "import sys; sys.modules.update(torch=None, scipy=None); import tfdet.__main__"
    words = "import", "a.pth", "--names", "names.txt", "--out", "a.keras"
    python("-c", without_torch, *words, cwd=tmp_path)
    found = tfdet.load(tmp_path / "a.keras").detect(real_photos[1], score=0.01)
    with torch.no_grad():
        assert_same_boxes(found, lite([read(real_photos[1])])[0], ["", "cat", "dog", "élan"])


def test_the_published_faster_rcnn_file_has_old_keys_and_no_epsilon(real_photos):
    peer = seeded("faster-rcnn", real_photos[0], min_size=224)
    old = {
        re.sub(r"(rpn\.head\.conv)\.0\.0|(_blocks\.\d)\.0", r"\1\2", key): value
        for key, value in peer.state_dict().items()
        if "num_batches" not in key
    }
    assert {"rpn.head.conv.weight", "backbone.fpn.inner_blocks.0.bias"} < set(old)
    model = tfdet.from_torchvision(old, precision="float32")
    assert model.backbone.get_layer("conv1").norm.epsilon == 0
    with torch.no_grad():
        (expected,) = peer([read(real_photos[1])])
    found = model.detect(real_photos[1], score=0.01, size=(224, 1333))
    assert_same_boxes(found, expected, CATEGORIES)


def test_a_builder_fine_tunes_a_checkpoint_for_other_classes(lite, tmp_path):
    torch.save(lite.state_dict(), tmp_path / "a.pt")
    same = tfdet.build_ssdlite(weights=tmp_path / "a.pt", class_names=["a", "b", "c"])
    other = same.with_classes(["c", "new"])
    pixels = np.random.default_rng(0).uniform(0, 255, (1, 96, 96, 3)).astype("float32")
    before, after = (model(pixels)["logits"][0].numpy() for model in (same, other))
    np.testing.assert_allclose(after[..., :2], before[..., [0, 3]], atol=1e-5)
    with pytest.raises(tfdet.WeightsError, match="holds the model ssdlite"):
        tfdet.build_faster_rcnn(weights=tmp_path / "a.pt")


def test_keys_that_are_missing_left_over_or_misshapen_are_named(lite):
    state, key = dict(lite.state_dict()), "backbone.extra.1.1.1.running_mean"
    with pytest.raises(tfdet.WeightsError, match=r"left over: mask\.weight"):
        tfdet.from_torchvision(state | {"mask.weight": torch.zeros(1)})
    with pytest.raises(tfdet.WeightsError, match=rf"{key} has shape \(3,\)"):
        tfdet.from_torchvision(state | {key: torch.zeros(3)})
    del state[key]
    with pytest.raises(tfdet.WeightsError, match=f"missing: {key}"):
        tfdet.from_torchvision(state)
    with pytest.raises(tfdet.WeightsError, match="3 classes after the background, but 2"):
        tfdet.from_torchvision(lite, names=["a", "b"])
    with pytest.raises(tfdet.WeightsError, match="none of torchvision's"):
        tfdet.from_torchvision({"fc.weight": torch.zeros(1)})


@pytest.mark.parametrize("name", BUILDERS)
def test_the_catalogue_has_torchvisions_facts_and_reads_its_files(name, tmp_path, monkeypatch):
    entry, published = tfdet.CATALOGUE[name, "coco"], get_model_weights(BUILDERS[name]).COCO_V1
    assert entry.weights.url == published.url
    assert entry.weights.size == round(published.meta["_file_size"] * 2**20)
    assert entry.score.endswith(str(published.meta["_metrics"]["COCO-val2017"]["box_map"]))

    state = BUILDERS[name](weights=None, weights_backbone=None).state_dict()
    torch.save(state, path := tmp_path / entry.weights.name)
    # The published files come from older releases, whose archives differ by a few kilobytes.
    assert path.stat().st_size == pytest.approx(entry.weights.size, rel=0.005)
    remote = replace(entry.weights, size=path.stat().st_size)
    monkeypatch.setitem(tfdet.CATALOGUE, (name, "coco"), replace(entry, weights=remote))
    with publishing((name, "coco"), tmp_path, monkeypatch):
        model = tfdet.load(name)
    expected = tfdet.from_torchvision(state)
    assert (model.name, model.settings) == (name, expected.settings)
    assert all(map(np.array_equal, model.get_weights(), expected.get_weights(), strict=True))
