"""Comparisons with PyTorch and Darknet, which `make slow` runs."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_photos():
    """A wide photo and a tall one, from Debian's darknet package."""
    return [Path("/usr/share/darknet/data", name) for name in ("dog.jpg", "scream.jpg")]
