import pytest

from subspan import _plugins


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch):
    """Each test has an empty folder, and forgets the functions that it registered."""
    monkeypatch.chdir(tmp_path)
    yield
    _plugins.REGISTERED.clear()
