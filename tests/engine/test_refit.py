import numpy as np
import pytest
from helpers import sample, small_backbone

import tfdet
from tfdet.engine.refit import choose_anchors

SIDES = np.concatenate([np.arange(10, 40), np.arange(200, 230)])
DATA = tfdet.Dataset([sample([[0, 0, s, s] for s in SIDES], [0] * 60, size=(320, 320))], ["a"])


def anchors_after(model, rule="auto", recipe="tuned"):
    choose_anchors(model, DATA, rule, tfdet.RECIPES[model.name][recipe], seed=0)
    return model.anchors


@pytest.fixture
def model():
    return tfdet.build_ssdlite(backbone=small_backbone(), class_names=["a"])


def test_each_level_gets_the_boxes_that_suit_its_stride(model):
    coarse = model.anchors[12:]
    fine, next_up, rest = np.split(anchors_after(model), [6, 12])
    assert 10 <= fine.min() < fine.max() < 40
    assert 200 <= next_up.min() < next_up.max() < 230
    np.testing.assert_array_equal(rest, coarse)


def test_anchors_stay_under_the_papers_recipe_and_under_what_was_learnt_with_them(model):
    published = model.anchors
    np.testing.assert_array_equal(anchors_after(model, recipe="paper"), published)
    np.testing.assert_array_equal(anchors_after(model, "keep"), published)
    bias = model.get_layer("logits0").bias
    bias.assign(np.ones(bias.shape))
    np.testing.assert_array_equal(anchors_after(model), published)
    assert anchors_after(model.with_classes(["a", "new"])).min() < published.min()
    assert anchors_after(model, "fit").min() < published.min()
