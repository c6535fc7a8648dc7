import sys

import pytest

from subspan import _plugins


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch):
    """Each test has an empty folder, and forgets the functions that it registered."""
    monkeypatch.chdir(tmp_path)
    yield
    _plugins.REGISTERED.clear()


@pytest.fixture(autouse=True)
def seeded():
    """Only the tests of networks import PyTorch, and they do so before they run."""
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
