"""A few drawn photographs, indexed by tiny stand-ins for the networks."""

import shutil

import numpy as np
import pytest
from PIL import Image

import comparative_sim as cs
from comparative_sim.search import proposals
from tests import networks


def draw(path, seed, size=(160, 120), **options):
  """Saves smooth blobs of colour, which differ from seed to seed."""
  cells = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
  path.parent.mkdir(parents=True, exist_ok=True)
  Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC).save(path, **options)
  return path


@pytest.fixture(scope="session", name="draw")
def draw_fixture():
  return draw


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
  """The keyword arguments that name the stand-ins."""
  folder = tmp_path_factory.mktemp("networks")
  made = networks.save_owlvit(folder / "owlvit"), networks.save_dinov2(folder / "dinov2")
  return {"detector": str(made[0]), "encoder": str(made[1])}


@pytest.fixture(scope="session")
def built(tiny, tmp_path_factory):
  folder = tmp_path_factory.mktemp("built")
  for number in range(6):
    draw(folder / "photos" / f"trip{number % 2}" / f"{number}.bmp", number)
  cs.Index.build(folder / "photos", folder / "my.index", preset="quick", **tiny)
  return folder


@pytest.fixture
def home(built, tmp_path):
  """A folder with `photos` and their `my.index`, to change at will."""
  shutil.copytree(built, tmp_path, dirs_exist_ok=True)
  cs.Index.build(tmp_path / "photos", tmp_path / "my.index")
  return tmp_path


@pytest.fixture
def index(home):
  return cs.Index(home / "my.index")


@pytest.fixture
def passes(monkeypatch):
  """Grows by one for each pass through the networks."""
  made, describe = [], proposals.Detector.describe

  def counted(*arguments, **keywords):
    made.append(None)
    return describe(*arguments, **keywords)

  monkeypatch.setattr(proposals.Detector, "describe", counted)
  return made
