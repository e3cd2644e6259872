import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfdet
from tfdet.common.word_tree import pruned, read_tree
from tfdet.ops import tree

ANIMALS = {"animal": {"dog": ["terrier", "poodle"], "cat": None}, "car": []}
NAMES, PARENTS = ("animal", "dog", "terrier", "poodle", "cat", "car"), (-1, 0, 1, 1, 0, -1)


@st.composite
def trees(draw):
    parents = [draw(st.integers(-1, node - 1)) for node in range(draw(st.integers(1, 20)))]
    logits = np.random.default_rng(draw(st.integers(0, 999))).normal(0, 3, len(parents))
    order = draw(st.permutations(range(len(parents))))  # a pruned tree has no set order
    return [-1 if parents[i] < 0 else order.index(parents[i]) for i in order], logits.astype(
        "float32"
    )


def children_of(parent, parents, logits):
    nodes = np.flatnonzero(np.equal(parents, parent))
    return dict(zip(nodes, np.exp(logits[nodes]) / np.exp(logits[nodes]).sum(), strict=True))


@given(trees())
def test_a_probability_is_the_product_down_its_path(example):
    parents, logits = example

    def probability(node):
        return (
            1
            if node < 0
            else children_of(parents[node], parents, logits)[node] * probability(parents[node])
        )

    found = np.exp(tree.log_probabilities(logits[None], parents)[0])
    np.testing.assert_allclose(found, list(map(probability, range(len(parents)))), rtol=1e-4)


@given(trees(), st.sampled_from([0, 0.1, 0.5, 0.9]))
def test_descending_stops_at_the_threshold(example, threshold):
    (parents, logits), node, probability = example, -1, 1
    while children := children_of(node, parents, logits):
        best = max(children, key=children.get)
        if (probability := probability * children[best]) <= threshold and node >= 0:
            break
        node = best
    assert tree.descend(logits[None], parents, threshold)[0] == node


def test_the_three_ways_to_give_a_tree_agree(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(ANIMALS), "utf-8-sig")
    lines = (f"{name}  {parent} \r\n" for name, parent in zip(NAMES, PARENTS, strict=True))
    (tmp_path / "t.tree").write_text("".join(lines) + "\n", "utf-8-sig")
    for source in (ANIMALS, tmp_path / "t.json", tmp_path / "t.tree"):
        assert read_tree(source) == (NAMES, PARENTS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.tree", "a -1\nb 1\n", "line 2"),
        ("t.tree", "a -1\n\nb\n", "line 3"),
        ("t.tree", "", "no classes"),
        ("t.json", '{"a": ', "not valid JSON"),
        ("t.json", '{"a": [3]}', "not 3"),
        ("t.json", '{"a": ["b"], "a": ["c"]}', "repeated: a"),
    ],
)
def test_a_bad_tree_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(tfdet.TfdetError, match=message):
        tfdet.build_yolo9000(tree=tmp_path / name)


def test_pruning_keeps_the_nearest_ancestors():
    assert pruned(PARENTS, [2, None, 0, 5, 3]) == (2, -1, -1, -1, 2)
