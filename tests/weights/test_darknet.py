import cv2
import numpy as np
import pytest
from darknet_files import DARKNET, write_weights
from PIL import Image

import tfdet
from tfdet.layers.batch_norm import BatchNorm, has_learnt
from tfdet.layers.blocks import walk

pytestmark = pytest.mark.skipif(
    not DARKNET.exists(), reason="needs the cfgs of Debian's darknet package"
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    write_weights(
        DARKNET / "cfg/yolov3-tiny.cfg", path := tmp_path_factory.mktemp("darknet") / "tiny.weights"
    )
    return path


@pytest.mark.parametrize(
    ("name", "variant", "length"),
    [
        ("yolov3", "full", 248_007_048),
        ("yolov3-tiny", "tiny", 35_434_956),
        ("yolov3-spp", "spp", 252_209_544),
    ],
)
def test_outputs_match_opencv(tmp_path, name, variant, length):
    cfg, weights = DARKNET / f"cfg/{name}.cfg", tmp_path / "seeded.weights"
    write_weights(cfg, weights)
    assert weights.stat().st_size == length
    photo = np.array(Image.open(DARKNET / "data/dog.jpg").resize((416, 320)))

    peer = cv2.dnn.readNetFromDarknet(str(cfg), str(weights))
    peer.setInput(cv2.dnn.blobFromImage(photo, 1 / 255))
    heads = peer.getUnconnectedOutLayersNames()
    convolutions = [f"conv_{int(head.split('_')[1]) - 1}" for head in heads]
    results = peer.forward([*convolutions, *heads])

    model = tfdet.build_yolov3(variant=variant, weights=weights)
    outputs = model(photo[None])
    differences = []
    for ours, theirs in zip(outputs, results[: len(heads)], strict=True):
        assert 0.1 < theirs.std() < 10
        differences.append(np.abs(ours - theirs.transpose(0, 2, 3, 1)).max())
    print(f"{name}: raw outputs differ by at most {max(differences):.1e}")
    assert max(differences) < 1e-3

    boxes = np.array(model.decoder(outputs)[0][0]) / [416, 320, 416, 320]
    centre_form = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    np.testing.assert_allclose(
        centre_form, np.vstack(results[len(heads) :])[:, :4], rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "variant", "layers", "loaded"),
    [("yolov3", "full", 74, 52), ("yolov3-tiny", "tiny", 15, 9)],
)
def test_the_published_partial_files_load(tmp_path, capsys, name, variant, layers, loaded):
    write_weights(DARKNET / f"cfg/{name}.cfg", path := tmp_path / f"{name}.conv.{layers}", layers)
    model = tfdet.build_yolov3(variant=variant, num_classes=2, weights=path)
    assert sum(has_learnt(layer) for layer in walk(model) if isinstance(layer, BatchNorm)) == loaded
    assert f"first {loaded} convolutions" in capsys.readouterr().err


def test_other_classes_keep_the_rest(tiny, capsys):
    x = np.random.default_rng(0).uniform(0, 255, (1, 64, 64, 3))
    boxes, scores = tfdet.build_yolov3(variant="tiny", weights=tiny).candidates(x)
    new_boxes, new_scores = tfdet.build_yolov3(
        variant="tiny", weights=tiny, class_names=["fox", "sofa"]
    ).candidates(x)
    np.testing.assert_allclose(new_boxes, boxes, atol=1e-3)
    np.testing.assert_allclose(new_scores[..., 1], scores[..., 57], atol=1e-5)
    assert "outputs for fox;" in capsys.readouterr().err


def test_the_older_header_is_read(tiny, tmp_path):
    (old := tmp_path / "old.weights").write_bytes(
        np.int32([0, 1, 0, 0]).tobytes() + tiny.read_bytes()[20:]
    )
    first, second = (
        tfdet.build_yolov3(variant="tiny", weights=path).get_weights() for path in (tiny, old)
    )
    assert all(map(np.array_equal, first, second, strict=True))


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:-4],
        lambda b: b[:-1],
        lambda b: b + bytes(4),
        lambda b: b[: 20 + 4 * 496],
        lambda b: b[:20],
        lambda b: b[:12],
        lambda b: b"",
        lambda b: b"<html>Not found</html>",
    ],
)
def test_a_file_of_the_wrong_length_is_refused(tiny, tmp_path, damage):
    (path := tmp_path / "bad.weights").write_bytes(damage(tiny.read_bytes()))
    with pytest.raises(tfdet.WeightsError, match=r"bad\.weights"):
        tfdet.build_yolov3(variant="tiny", weights=path)
