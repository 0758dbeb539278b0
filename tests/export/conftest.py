import pytest

from tests.export.world import World


@pytest.fixture
def world(tmp_path):
  return World(tmp_path / "photos")


@pytest.fixture
def out(tmp_path):
  return tmp_path / "out"
