import json

import numpy as np
import pytest
from helpers import detections, painted

import tfdet

BOXES = [[0, 0, 10, 10], [20, 20, 60, 50], [5, 30, 15, 45]]


@pytest.fixture
def found():
    return detections(BOXES, [0.9, 0.5, 0.25], [0, 1, 0])


@pytest.mark.parametrize("which", [np.array([True, False, True]), [0, 2], slice(None, None, 2)])
def test_it_indexes_like_an_array(found, which):
    assert found[which].boxes.tolist() == [BOXES[0], BOXES[2]]
    assert found[which].names.tolist() == ["0", "0"]


def test_it_iterates_over_rows_that_unpack(found):
    rows = [(box.tolist(), score, label, name) for box, score, label, name in found]
    assert rows[1:] == [(BOXES[1], 0.5, 1, "1"), (BOXES[2], 0.25, 0, "0")]
    assert (found[-1].score, found[np.int64(1)].name) == (0.25, "1")
    assert list(found[found.scores > 1]) == []
    with pytest.raises(IndexError):
        found[3]


def test_extra_columns_follow_their_boxes(found):
    found["track"], found["centre"] = [7, 8, 9], found.boxes.reshape(-1, 2, 2).mean(axis=1)
    kept = found[found.labels == 0]
    assert kept["track"].tolist() == [7, 9]
    assert kept.joined([kept, found[:1]])["track"].tolist() == [7, 9, 7]
    assert found[1].extras["track"] == 8
    row = json.loads(json.dumps(kept.to_dict()))["detections"][1]
    assert (row["track"], row["centre"]) == (9, [10, 37.5])
    assert {len(column) for column in kept.to_columns().values()} == {2}
    kept["note"] = ["a", "b"]
    assert "note" not in found.extras


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("area", [1, 2], "each of the 3 boxes"),
        ("area", 1, "each of the 3"),
        ("score", [1] * 3, "built-in"),
    ],
)
def test_a_column_that_does_not_fit_is_refused(found, name, values, message):
    with pytest.raises(tfdet.TfdetError, match=message):
        found[name] = values


def test_samples_and_detections_draw_with_captions_or_without():
    image, box = painted((80, 120), (0, 0, 1, 1)), [30, 40, 90, 70]
    sample = tfdet.make_dataset([image], [[box]], [["cat"]])[0]
    found = tfdet.Detections(
        sample.boxes, np.ones(1), sample.labels, np.array(["cat"]), 120, 80, image
    )
    assert sample.names == ["cat"]
    for each in (sample, found):
        plain, captioned = (np.asarray(each.draw(captions=flag)) for flag in (False, True))
        assert plain[40, 30:90].all()
        assert captioned[5:39].any()
        assert not plain[5:39].any()
        assert each.draw(60).size == (60, 40)


def test_a_samples_names_follow_its_labels_to_other_classes(scenes):
    data = tfdet.load_dataset(scenes, "val")
    reordered = data.for_classes(["star", *reversed(data.class_names)])
    assert [each.names for each in reordered] == [each.names for each in data]
    assert set(data[0].names) <= set(data.class_names)
