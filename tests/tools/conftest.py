import pytest

from tests.support.tooling import room  # noqa: F401


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "cache.py").write_text("def get(key):\n    return table[key]\n")
    return folder
