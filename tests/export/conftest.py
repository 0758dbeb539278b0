import pytest

from tests.export.study import build
from tests.export.world import World


@pytest.fixture
def world(tmp_path):
  return World(tmp_path / "photos")


@pytest.fixture
def out(tmp_path):
  return tmp_path / "out"


@pytest.fixture(scope="session")
def study(tmp_path_factory):
  return build(tmp_path_factory.mktemp("study"))
