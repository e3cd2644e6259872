"""Two replicas, in one process or in two, learn what one device learns."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL_FAMILIES, large_but_for, output_of, python
from runs import WORKERS

pytestmark = pytest.mark.slow
STEPS = Path(__file__).with_name("steps.py")
CASES = [*SMALL_FAMILIES, "yolov3+scaled"]
USUAL = ["yolov3"]


@pytest.fixture(scope="module")
def results(tmp_path_factory, request):
    folders = {}
    chosen = [x.callspec.params for x in request.session.items if "results" in x.fixturenames]

    def of(strategy):
        cases = sorted({x["case"] for x in chosen if strategy in ("single", x["strategy"])})
        if strategy not in folders:
            out = folders[strategy] = tmp_path_factory.mktemp(strategy)
            launch = WORKERS if strategy == "multi-worker" else ()
            output_of(*launch, sys.executable, STEPS, strategy, out, *cases)
        return folders[strategy]

    return of


@pytest.mark.parametrize("case", large_but_for(USUAL, CASES))
@pytest.mark.parametrize("strategy", ["mirrored", "multi-worker"])
def test_a_users_own_fit(strategy, case, results):
    expected = np.load(results("single") / f"{case}-0.npz")
    assert expected["moved"] > 1e-3
    files = sorted(results(strategy).glob(f"{case}-?.npz"))
    assert len(files) == (2 if strategy == "multi-worker" else 1)
    for found in map(np.load, files):
        for key in expected:
            np.testing.assert_allclose(found[key], expected[key], 1e-5, 1e-5, err_msg=key)


@pytest.mark.parametrize("path", ["private", "public"])
def test_other_optimizers(path):
    for name, (two, one) in json.loads(python(STEPS.with_name("optimizers.py"), path)).items():
        assert one["weights"][0] < 0.99
        assert two["is_local"] == (path == "private")
        np.testing.assert_allclose(two["weights"], one["weights"], atol=1e-5, err_msg=name)
