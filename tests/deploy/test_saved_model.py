import io
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_same_detections, lively, save_turned, tiny_model
from PIL import Image

import tfdet
from tfdet.deploy import graph_images
from tfdet.imaging.read import read_image
from tfdet.imaging.resize import RESIZE_RULES, Placement
from tfdet.imaging.settings import Settings


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    return tfdet.export_saved_model(run / "model.keras", tmp_path_factory.mktemp("served"))


def test_it_finds_what_keras_finds(exported, trained, photos):
    served = tfdet.load(exported.parent)
    assert served.class_names == trained.class_names
    for image in [*photos[:3], Image.open(photos[3]).resize((333, 301))]:
        assert_same_detections(served.detect(image, 0.05), trained.detect(image, 0.05))
    with pytest.raises(tfdet.TfdetError, match="Export it again"):
        served.detect(photos[0], iou=0.1)


def test_a_session_serves_encoded_images_of_mixed_sizes(exported, trained, photos):
    Image.open(photos[1]).resize((333, 301)).save(png := io.BytesIO(), "PNG")
    images = [photos[0].read_bytes(), png.getvalue()]
    with tf.compat.v1.Session(graph=tf.Graph()) as session:  # as TF Serving runs it
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(exported)).signature_def[
            "serving_default"
        ]
        fetches = {key: tensor.name for key, tensor in signature.outputs.items()}
        outputs = session.run(fetches, {signature.inputs["image_bytes"].name: images})
    assert outputs["detection_boxes"].shape == (2, 100, 4)
    for row, expected in enumerate(trained.detect(images, 0.001)):
        assert abs(outputs["num_detections"][row] - len(expected)) <= 3
        size = [expected.height, expected.width] * 2
        np.testing.assert_allclose(
            outputs["detection_boxes"][row, 0] * size, expected.boxes[0, [1, 0, 3, 2]], atol=0.5
        )
        assert outputs["detection_scores"][row, 0] == pytest.approx(expected.scores[0], abs=0.01)
        assert outputs["detection_classes"][row, 0] == expected.labels[0] + 1
        assert outputs["detection_names"][row, 0].decode() == expected.names[0]


def test_versions_count_up_and_nothing_else_is_replaced(tmp_path):
    model = lively(tiny_model())
    (tmp_path / "9").mkdir()
    assert tfdet.export_saved_model(model, tmp_path, max_detections=3) == tmp_path / "10"
    assert tfdet.load(tmp_path).settings.max_detections == 3
    model.export(tmp_path / "10", max_detections=4)
    assert tfdet.load(tmp_path / "10").settings.max_detections == 4
    with pytest.raises(tfdet.TfdetError, match="not a SavedModel"):
        model.export(tmp_path)
    (tmp_path / "10/notes.txt").touch()
    with pytest.raises(tfdet.TfdetError, match="not a SavedModel alone"):
        model.export(tmp_path / "10")
    assert sorted(child.name for child in tmp_path.iterdir()) == ["10", "9"]


@pytest.mark.parametrize("rule", RESIZE_RULES)
@pytest.mark.parametrize("size", [(37, 53), (96, 128), (701, 333), (1, 500)])
@pytest.mark.parametrize("antialias", [True, False])
def test_resizing_in_the_graph_equals_resizing_outside(photos, rule, size, antialias):
    pixels, arguments = (
        np.array(read_image(photos[0], size)),
        (size, (96, 128), rule, 32, antialias),
    )
    inside = graph_images.render(pixels, Placement.of(*arguments, tf.experimental.numpy))
    outside = Placement.of(*arguments).render(pixels, "float32")
    np.testing.assert_allclose(inside, outside, atol=1.001 if antialias else 0.01)


def decoded(encoded):
    pixels, size = graph_images.decode(encoded, Settings(("a",), (128, 128)).place)
    assert pixels.shape[:2] == tuple(size)
    return pixels.numpy().astype(int)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("size", "reduced"),
    [((768, 512), (192, 128)), ((770, 512), (385, 256)), ((771, 512), (771, 512))],
)
def test_the_graph_decodes_a_large_jpeg_as_small_as_detect_does(photos, size, reduced, orientation):
    save_turned(read_image(photos[0], size), file := io.BytesIO(), orientation, format="JPEG")
    settings = Settings(("a",), (96, 64), antialias=False)
    place = partial(settings.place, xp=tf.experimental.numpy)
    pixels, full = graph_images.decode(file.getvalue(), place)
    assert (pixels.shape[:2], tuple(full)) == (reduced, size)
    outside = settings.place(size).render(file.getvalue(), "float32")
    np.testing.assert_allclose(graph_images.render(pixels, place(full)), outside, atol=1)


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_the_graph_honours_exif(photos, tmp_path, name, orientation, endian):
    save_turned(Image.open(photos[0]), path := tmp_path / name, orientation, endian)
    np.testing.assert_allclose(decoded(path.read_bytes()), read_image(path), atol=1)


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("L", "JPEG"),
        ("L", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("RGBA", "PNG"),
        ("RGBA", "WEBP"),
        ("RGB", "BMP"),
    ],
)
def test_the_graph_decodes_other_kinds(photos, mode, format):
    Image.open(photos[0]).convert(mode).save(file := io.BytesIO(), format)
    np.testing.assert_allclose(
        decoded(file.getvalue()),
        read_image(file.getvalue()),
        atol=1,
    )
