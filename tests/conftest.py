import gc
import hashlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import NO_WEIGHTS, small_model
from hypothesis import settings

import tfdet
from tfdet.cli.main import main
from tfdet.data.scenes import write_scenes

SHARES = 24

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--all-forms", action="store_true", help="run the cases marked large too")
    parser.addoption("--some-forms", help="a commit's id, which picks a share of the large cases")
    parser.addoption("--kill-trials", type=int, default=1, help="runs to kill and resume")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all-forms"):
        return
    left_out = [item for item in items if item.get_closest_marker("large")]
    if commit := config.getoption("--some-forms"):
        affordable = [item for item in left_out if not item.get_closest_marker("lengthy")]
        share = affordable[int(commit, 16) % SHARES :: SHARES]
        left_out = [item for item in left_out if item not in share]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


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
def run(scenes, tmp_path_factory, pytestconfig):
    """The folder of a real training run, so that comparisons are not between empty lists.

    All workers and tox environments share one run, until the code or the pinned versions change.
    """
    cache, root = pytestconfig.cache.mkdir("run"), pytestconfig.rootpath
    sources = *sorted(root.glob("tfdet/**/*.*[yl]")), *sorted(root.glob("tests/*.py"))
    contents = b"".join(file.read_bytes() for file in (*sources, root / "constraints.txt"))
    kept = cache / hashlib.sha256(contents).hexdigest()[:16]
    with FileLock(cache / "lock"):
        if not kept.exists():
            out = tmp_path_factory.mktemp("training")
            tfdet.train(small_model(), scenes, out=out, epochs=12, lr=5e-3, precision="float32")
            for stale in cache.glob("*/"):
                shutil.rmtree(stale)
            shutil.copytree(out, cache / "draft").rename(kept)
        return shutil.copytree(kept, tmp_path_factory.mktemp("run"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def trained(run):
    return tfdet.load(run / "model.keras", precision="float32")
