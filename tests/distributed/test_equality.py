"""Two replicas, in one process or in two, learn what one device learns."""

import json
import sys
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL_FAMILIES, output_of, python
from runs import WORKERS

pytestmark = pytest.mark.slow
STEPS = Path(__file__).with_name("steps.py")
CASES = [*SMALL_FAMILIES, "yolov3+scaled"]
USUAL = {"mirrored": ["yolov3"], "multi-worker": ["yolov3"]}


@pytest.fixture(scope="module")
def results(tmp_path_factory, request):
    folders, usual = {}, USUAL | {"single": sorted({*chain(*USUAL.values())})}

    def of(strategy):
        if strategy not in folders:
            out = folders[strategy] = tmp_path_factory.mktemp(strategy)
            cases = CASES if request.config.getoption("--all-forms") else usual[strategy]
            launch = WORKERS if strategy == "multi-worker" else ()
            output_of(*launch, sys.executable, STEPS, strategy, out, *cases)
        return folders[strategy]

    return of


@pytest.mark.parametrize(
    ("strategy", "case"),
    [
        pytest.param(strategy, case, marks=() if case in usual else pytest.mark.large)
        for strategy, usual in USUAL.items()
        for case in CASES
    ],
)
def test_a_users_own_fit(strategy, case, results):
    expected = np.load(results("single") / f"{case}-0.npz")
    assert expected["moved"] > 1e-3
    files = sorted(results(strategy).glob(f"{case}-?.npz"))
    assert len(files) == (2 if strategy == "multi-worker" else 1)
    for found in map(np.load, files):
        for key in expected:
            np.testing.assert_allclose(found[key], expected[key], 1e-5, 1e-5, err_msg=key)


def test_other_optimizers():
    for name, (two, one) in json.loads(python(STEPS.with_name("optimizers.py"))).items():
        assert one[0] < 0.99
        np.testing.assert_allclose(two, one, atol=1e-5, err_msg=name)
