import gc
import os
import sys
from pathlib import Path

import pytest
from helpers import NO_WEIGHTS, small_model
from hypothesis import settings

import tfdet
from tfdet.cli.main import main
from tfdet.data.scenes import write_scenes

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--all-forms", action="store_true", help="run the cases marked large too")
    parser.addoption("--kill-trials", type=int, default=1, help="runs to kill and resume")


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and not item.config.getoption("--all-forms"):
        pytest.skip("a large case: pass --all-forms")


@pytest.fixture(autouse=True)
def no_publishers(monkeypatch, tmp_path):
    """Keep every test off the publishers' hosts, and out of the user's cache."""
    monkeypatch.setenv("TFDET_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TFDET_WEIGHTS", str(NO_WEIGHTS))


@pytest.fixture(autouse=True)
def no_dead_models(request):
    """Models are cycles, of which a worker would pile up gigabytes before Python looked."""
    yield
    if request.node.get_closest_marker("slow"):
        gc.collect()


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command in this process; return its exit code, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tfdet", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of real datasets and reference figures, which is not in the repository."""
    folder = os.environ.get("TFDET_SHARED")
    if not folder:
        pytest.skip("TFDET_SHARED is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for seed, (split, count) in enumerate({"train": 400, "val": 16, "test": 40}.items()):
        write_scenes(folder / split, count, size=(120, 160), seed=seed)
    return folder


@pytest.fixture(scope="session")
def photos(scenes):
    return sorted((scenes / "test").glob("*.jpg"))


@pytest.fixture(scope="session")
def run(scenes, tmp_path_factory):
    """The folder of a real training run, so that comparisons are not between empty lists."""
    out = tmp_path_factory.mktemp("run")
    tfdet.train(small_model(), scenes, out=out, epochs=12, lr=5e-3, precision="float32")
    return out


@pytest.fixture(scope="session")
def trained(run):
    return tfdet.load(run / "model.keras", precision="float32")
