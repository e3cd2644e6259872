import io
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import bright_box, painted, sample, save_turned
from hypothesis import given
from hypothesis import strategies as st

import tfdet
from tfdet.data.augment import Tile, compose
from tfdet.data.feeds import epochs_of
from tfdet.data.pipeline import Batches
from tfdet.imaging.settings import Settings

SETTINGS = Settings(("circle", "square", "triangle"), (128, 128))
MODEL = SimpleNamespace(
    settings=SETTINGS, class_names=list(SETTINGS.class_names), learns_without_boxes=False
)
GEOMETRY = tfdet.Augmentation(
    scale=(0.4, 2),
    aspect=1.5,
    shift=0.3,
    flip_vertical=0.5,
    brightness=1,
    contrast=1,
    min_visible=0,
)


@pytest.fixture(scope="module")
def data(scenes):
    return tfdet.load_dataset(scenes, "val")


def composed(tiles, size, augment, rng):
    canvas = np.full((*size, 3), 128, "uint8")
    return canvas, *compose(canvas, tiles, augment, rng, canvas.copy())


@given(st.integers(0, 10**6), st.sampled_from([1, 4]), st.sampled_from([(96, 160), (160, 96)]))
def test_a_painted_rectangle_stays_in_its_box(seed, count, size):
    box = np.array([20, 30, 100, 70])
    marked = Tile(
        np.array(painted((100, 150), box)),
        (80, 120),
        box[None] / [150, 100, 150, 100],
        np.array([7]),
    )
    blank = Tile(np.zeros((50, 50, 3), "uint8"), (96, 96), np.zeros((0, 4)), np.zeros(0, int))
    rng = np.random.default_rng(seed)
    tiles = [marked if i == seed % count else blank for i in range(count)]
    pixels, boxes, labels = composed(tiles, size, GEOMETRY, rng)
    assert pixels.shape == (*size, 3)
    if (seen := bright_box(pixels)) is None:
        assert all(min(x1 - x0, y1 - y0) < 2 for x0, y0, x1, y1 in boxes)
    else:
        assert labels.tolist() == [7]
        np.testing.assert_allclose(boxes[0], seen, atol=1.5)


@given(
    st.integers(1, 8),
    st.sampled_from([(96, 160), (160, 96)]),
    st.sampled_from(["letterbox", "stretch", "shortest-edge"]),
    st.sampled_from([None, {}, {"multi_scale": True}, {"zoom_out": 4}]),
    st.integers(0, 10**6),
)
def test_it_does_so_from_a_turned_file_to_a_batch(orientation, size, resize, changes, seed):
    save_turned(
        painted((100, 150), box := [20, 30, 100, 70]),
        file := io.BytesIO(),
        orientation,
        format="JPEG",
    )
    data = tfdet.make_dataset([file.getvalue()], [[box]], [["a"]])
    augment = None if changes is None else replace(GEOMETRY, mosaic=0, **changes)
    settings = replace(SETTINGS, input_size=size, resize=resize)
    (pixels,), (boxes,), (labels,) = Batches(data.samples, settings, 1, augment, seed)[0]
    if (seen := bright_box(pixels)) is not None:
        assert labels[0] == 0
        np.testing.assert_allclose(boxes[0], seen, atol=2.5)
    else:
        assert np.min(boxes[0, 2:] - boxes[0, :2]) < 3


def test_some_images_are_distorted_as_mediapipe_distorts_a_turned_photo():
    data = tfdet.make_dataset([painted((96, 128), box := [52, 36, 76, 60])], [[box]], [["a"]])

    def aspects(**changes):
        augment = tfdet.Augmentation(mosaic=0, **changes)
        boxes = Batches(data.samples, SETTINGS, 200, augment)[0][1][:, 0]
        return np.divide(*(boxes[:, 2:] - boxes[:, :2]).T)

    is_distorted = (found := aspects()) > 1.4
    assert is_distorted.mean() == pytest.approx(tfdet.Augmentation.stretch / 2, abs=0.07)
    assert np.median(found[is_distorted]) == pytest.approx((4 / 3) ** 2, rel=0.07)
    assert aspects(stretch=0).max() < 1.2
    assert aspects(aspect=1).max() < 1.05


def test_ssds_sampling_zooms_both_ways_and_keeps_what_it_centres():
    box, augment = np.array([40, 30, 100, 70]), replace(GEOMETRY, zoom_out=4)
    tile = Tile(
        np.array(painted((100, 150), box)),
        (96, 96),
        box[None] / [150, 100, 150, 100],
        np.array([7]),
    )
    widths = []
    for seed in range(200):
        pixels, boxes, labels = composed([tile], (96, 96), augment, np.random.default_rng(seed))
        assert labels.tolist() == [7]
        np.testing.assert_allclose(boxes[0], bright_box(pixels), atol=1.5)
        widths.append(boxes[0, 2] - boxes[0, 0])
    unchanged = 96 * 60 / 150
    assert min(widths) < unchanged / 3
    assert max(widths) > 2 * unchanged


def test_colour_changes_pixels_only(data):
    tile = Tile(
        60 + np.array(painted((64, 64), [9, 9, 40, 40])) // 2,
        (64, 64),
        np.array([[0.1, 0.1, 0.6, 0.6]]),
        np.array([0]),
    )
    plain, coloured = (
        composed([tile], (64, 64), a, np.random.default_rng(1))
        for a in (GEOMETRY, replace(GEOMETRY, brightness=2))
    )
    assert not np.array_equal(plain[0], coloured[0])
    np.testing.assert_array_equal(plain[1], coloured[1])


def test_without_training_each_image_comes_once_as_detect_sees_it(data):
    batches = list(data.pipeline(MODEL, batch_size=6).as_numpy_iterator())
    assert [images.shape for images, _ in batches] == [(6, 96, 128, 3)] * 2 + [(4, 96, 128, 3)]
    (images, targets), last = batches[-1], data[-1]
    np.testing.assert_array_equal(images[-1], SETTINGS.place(last.size).render(last.path))
    real = targets["labels"][-1] >= 0
    np.testing.assert_allclose(targets["boxes"][-1][real], last.boxes * 0.8, atol=1e-4)


def test_training_is_seeded_and_differs_between_epochs(data):
    def epochs(seed):
        pipeline = data.pipeline(MODEL, 6, training=True, seed=seed)
        return np.array([[images for images, _ in pipeline] for _ in range(2)])

    first = epochs(0)
    assert first.shape == (2, 3, 6, 96, 128, 3)
    assert np.array_equal(first, epochs(0))
    assert not np.array_equal(first[0], first[1])
    assert not np.array_equal(first, epochs(1))


def test_multi_scale_draws_a_size_every_ten_batches(data):
    batches = Batches(data.samples, SETTINGS, 1, tfdet.Augmentation(multi_scale=True))
    sizes = np.array([batches[step][0].shape[1:3] for step in range(200)]).reshape(20, 10, 2)
    assert (sizes == sizes[:, :1]).all()
    assert len(np.unique(sizes[:, 0], axis=0)) > 2
    assert not (sizes % 32).any()


def test_no_box_is_dropped_to_fit_and_crowds_are_left_out(data):
    busy = sample(
        [[1, 1, 9, 9]] * 501, [0] * 501, crowd=[1] + [0] * 500, path=data[0].path, size=data[0].size
    )
    _, _, labels = Batches([busy, *data.samples * 20], SETTINGS, 2, None)[0]
    assert (labels[0] >= 0).sum() == 500


def test_classes_are_matched_by_name():
    data = tfdet.Dataset([sample([[0, 0, 1, 1]] * 2, [0, 1])], ["sofa", "kitten", "unused"])
    assert data.for_classes(["cat", "couch"], {"kitten": "cat"})[0].labels.tolist() == [1, 0]
    assert data.for_classes(["0", "1", "2"])[0].labels.tolist() == [0, 1]
    with pytest.raises(tfdet.DatasetError, match=r"kitten.*--class-map"):
        data.for_classes(["cat", "couch"])


def test_anchors_find_the_clusters():
    rng = np.random.default_rng(0)
    centres = np.array([(20, 30), (200, 60), (300, 500)])
    shapes = np.repeat(centres, [300, 30, 30], axis=0) * rng.uniform(0.9, 1.1, (360, 2))
    data = tfdet.Dataset([sample(np.hstack([0 * shapes, shapes]), [0] * 360)], ["a"])
    np.testing.assert_allclose(tfdet.fit_anchors(data, k=3, size=500), centres / 2, rtol=0.05)
    with pytest.raises(tfdet.DatasetError, match="400 anchors to 360 boxes"):
        tfdet.fit_anchors(data, k=400)


def test_wide_and_tall_images_get_batches_of_their_own_where_the_input_turns(tmp_path):
    samples = []
    for index, size in enumerate([(60, 120), (120, 60)] * 4):
        painted(size, [0, 0, 9, 9]).save(path := tmp_path / f"{index}.png")
        samples.append(sample([[0, 0, 9, 9]], [0], path=path, size=size))
    settings = replace(SETTINGS, resize="shortest-edge", input_size=(64, 128))
    for augment, shapes in ((GEOMETRY, {(64, 128), (128, 64)}), (None, {(128, 128)})):
        batches = epochs_of(Batches(samples, settings, 2, augment))
        assert {tuple(images.shape[1:3]) for images, _ in batches} == shapes
