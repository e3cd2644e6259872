import keras
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfdet.ops import deltas
from tfdet.ops.matching import BACKGROUND, IGNORED, match_anchors, match_multibox
from tfdet.ops.sampling import balanced_sample, hardest

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(rngs)
def test_decoding_undoes_encoding(rng):
    corners = rng.uniform(0, 500, (2, 9, 2))
    boxes, anchors = np.concatenate([corners, corners + rng.uniform(8, 300, (2, 9, 2))], -1).astype(
        "float32"
    )
    encoded = deltas.encode(boxes, anchors, deltas.MAGNIFIED)
    np.testing.assert_allclose(deltas.decode(encoded, anchors, deltas.MAGNIFIED), boxes, atol=1e-2)


def spans(*pairs):
    return np.array([[[x0, 0, x1, 1] for x0, x1 in pairs]], "float32")


def test_the_rpn_keeps_each_objects_best_anchors_and_ignores_the_doubtful():
    # The second object lies past the first chunk.
    boxes = spans((0, 100), *[(0, 0)] * 20, (200, 300))
    anchors = spans((0, 90), (0, 75), (0, 50), (0, 20), (200, 210), (290, 300), (200, 205))
    assert match_anchors(boxes, anchors, 0.3, 0.7).numpy().tolist() == [
        [0, 0, IGNORED, BACKGROUND, 21, 21, BACKGROUND]
    ]


def test_multibox_gives_an_object_its_best_box_even_if_another_overlaps_that_more():
    boxes = spans((0, 100), *[(0, 0)] * 20, (95, 110))
    anchors = spans((0, 90), (30, 100), (0, 60), (0, 40))
    assert match_multibox(boxes, anchors, 0.5).numpy().tolist() == [[0, 21, 0, BACKGROUND]]


@given(rngs, st.integers(1, 60), st.sampled_from([4, 16]))
def test_a_sample_is_as_balanced_and_as_full_as_it_can_be(rng, n, count):
    owners = rng.choice([0, 5, BACKGROUND, IGNORED], (2, n), p=rng.dirichlet([1] * 4)).astype(
        "int32"
    )
    drawn, real = map(np.array, balanced_sample(owners, count, 0.25, keras.random.SeedGenerator(0)))
    for row, indices, mask in zip(owners, drawn, real, strict=True):
        chosen = row[indices[mask]]
        positives = min((row >= 0).sum(), count // 4)
        assert len(set(indices[mask])) == len(chosen)
        assert (chosen >= 0).sum() == positives
        assert len(chosen) - positives == min((row == BACKGROUND).sum(), count - positives)
        assert IGNORED not in chosen


def test_each_sample_is_drawn_afresh():
    owners, seeds = np.full((1, 1000), BACKGROUND), keras.random.SeedGenerator(0)
    first, second = (set(balanced_sample(owners, 8, 0.5, seeds)[0][0].numpy()) for _ in range(2))
    assert first != second


def test_the_hardest_are_counted_exactly_among_equals():
    losses = np.array([[9, 1, 1, 1, 2], [0, 3, 0, 0, 0]], "float32")
    allowed = np.array([[0, 1, 1, 1, 1], [1, 1, 0, 0, 0]], bool)
    chosen = hardest(losses, allowed, np.array([2, 4], "int32")).numpy()
    assert [sorted(row[mask]) for row, mask in zip(losses, chosen, strict=True)] == [[1, 2], [0, 3]]


def test_sampling_by_object_favours_one_with_few_matches():
    owners, seeds = np.tile([0] * 99 + [1], (400, 1)).astype("int32"), keras.random.SeedGenerator(0)
    plain, fair = (
        np.mean(balanced_sample(owners, 1, 1.0, seeds, by_object)[0].numpy() == 99)
        for by_object in (False, True)
    )
    assert plain < 0.05
    assert 0.4 < fair < 0.6
