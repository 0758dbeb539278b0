"""An index of made-up species, and one of drawn photographs with boxes from the tiny networks."""

import shutil

import pytest

import comparative_sim as cs
from tests.index.helpers import draw
from tests.search import world


@pytest.fixture(scope="session")
def built_species(tmp_path_factory):
  folder = tmp_path_factory.mktemp("species")
  photos = world.save(folder / "photos")
  return cs.Index.build(photos, folder / "my.index", preset="whole", encoder=world.Network())


@pytest.fixture
def species(built_species, tmp_path):
  """A copy to mark at will. Its photographs are shared."""
  path = shutil.copytree(built_species.path, tmp_path / "species.index")
  return cs.Index(path, encoder=world.Network())


@pytest.fixture(scope="session")
def built_scenes(tiny_presets, tmp_path_factory):
  folder = tmp_path_factory.mktemp("scenes")
  for number in range(24):
    draw(folder / f"photos/{number:02}.png", number)
  return cs.Index.build(folder / "photos", folder / "my.index")


@pytest.fixture
def scenes(built_scenes, tmp_path):
  """As `species`."""
  return cs.Index(shutil.copytree(built_scenes.path, tmp_path / "scenes.index"))
