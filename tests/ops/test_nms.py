import cv2
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfdet.ops.nms import nms, portable_nms, select_detections

seeds = st.integers(0, 10**6)


def candidates(seed, classes):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 60)
    low, size = rng.uniform(0, 60, (count, 2)), rng.uniform(5, 60, (count, 2))
    return np.float32(np.hstack([low, low + size])), np.float32(rng.random((count, classes)))


@given(seeds, st.sampled_from([1, 3, 40]), st.sampled_from([0.2, 0.5]), st.sampled_from([5, 100]))
def test_selection_matches_opencv_class_by_class(seed, classes, max_iou, limit):
    boxes, scores = candidates(seed, classes)
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
    kept = [
        (scores[row, label], label, row)
        for label in range(classes)
        for row in cv2.dnn.NMSBoxes(xywh, scores[:, label].tolist(), 0.3, max_iou)
    ]
    expected = sorted(kept, reverse=True)[:limit]

    found = {
        key: np.array(value)
        for key, value in select_detections(boxes, scores, 0.3, max_iou, limit).items()
    }
    count = found["count"]
    assert found["labels"].tolist() == [label for _, label, _ in expected] + [-1] * (limit - count)
    np.testing.assert_array_equal(found["boxes"][:count], boxes[[row for _, _, row in expected]])
    assert not found["boxes"][count:].any()
    assert not found["scores"][count:].any()


@given(seeds)
def test_the_portable_form_matches_the_kernel(seed):
    boxes, scores = candidates(seed, 1)
    arguments = boxes, scores[:, 0], 0.5, 0.3, 8
    for portable, kernel in zip(portable_nms(*arguments), nms(*arguments), strict=True):
        np.testing.assert_array_equal(portable, kernel)


@given(seeds, st.sampled_from([0.0, 0.3, 1.0]), st.booleans())
def test_thresholding_before_sorting_changes_nothing(seed, least, vote):
    boxes, scores = candidates(seed, 3)
    fixed, free = (
        select_detections(boxes, scores**4, least, 0.5, limit, vote)
        for limit in (9, tf.constant(9))
    )
    for key, values in fixed.items():
        np.testing.assert_allclose(free[key], values, atol=1e-3)


def test_voting_averages_near_duplicates_of_one_class():
    boxes = np.float32([[0, 0, 100, 100], [4, 0, 104, 100], [8, 0, 108, 100], [30, 0, 130, 100]])
    scores = np.float32([[0.6, 0], [0.2, 0], [0, 0.5], [0.3, 0]])
    found = select_detections(boxes, scores, 0.25, 0.45, 3, vote=True)
    np.testing.assert_allclose(found["boxes"], [[1, 0, 101, 100], boxes[2], [0] * 4], atol=1e-4)
