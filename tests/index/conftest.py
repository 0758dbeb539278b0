"""A few drawn photographs in an index of whole photographs, or of boxes from tiny networks."""

import shutil

import pytest

from comparative_sim.index.collection import Collection
from tests.index.helpers import Colours, Home, draw


@pytest.fixture
def home(tmp_path):
  for number in range(4):
    draw(tmp_path / "photos" / f"trip{number % 2}" / f"{number}.jpg", number)
  made = Home(tmp_path, Colours())
  made.update(preset="whole")
  made.encoder.seen = 0
  return made


@pytest.fixture
def index(home):
  return home.open()


@pytest.fixture(scope="session")
def built_with_boxes(tiny_presets, tmp_path_factory):
  folder = tmp_path_factory.mktemp("boxes")
  for number in range(3):
    draw(folder / "photos" / f"{number}.png", number)
  Collection.build(folder / "photos", folder / "my.index", preset="default")
  return folder


@pytest.fixture
def boxed(built_with_boxes, tmp_path):
  shutil.copytree(built_with_boxes, tmp_path / "boxed")
  return Home(tmp_path / "boxed", None)
