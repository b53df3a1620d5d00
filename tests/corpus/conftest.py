import pytest

from tests.support.launch import ROOT


@pytest.fixture
def tileiras(monkeypatch):
    """Points cuTile at the compiler that `make corpus-python` installs."""
    monkeypatch.setenv("CUDA_HOME", str(ROOT / "build/tileiras/nvidia/cu13"))
