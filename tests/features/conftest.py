"""Small photographs, and an empty cache."""

import numpy as np
import pytest
from PIL import Image

from comparative_sim.photos.regions import Photo, Region


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
  """Each test starts with an empty cache."""
  monkeypatch.setenv("COMPARATIVE_SIM_CACHE", str(tmp_path / "cache"))
  return tmp_path / "cache"


@pytest.fixture
def save_photo(tmp_path):
  """Saves pixels, and returns them as a photograph with the given boxes."""

  def save(pixels, *boxes):
    path = tmp_path / f"{len(list(tmp_path.glob('*.png')))}.png"
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)
    regions = tuple(Region("thing", box) for box in boxes)
    return Photo(path.name, path, pixels.shape[1], pixels.shape[0], regions)

  return save


@pytest.fixture
def photos(save_photo):
  """Six photographs of coloured blocks, 96 x 64, with three regions each."""
  blocks = np.random.default_rng(0).integers(256, size=(6, 8, 12, 3))
  boxes = (0, 0, 48, 32), (40, 20, 30, 44), (95, 63, 1, 1)
  return [save_photo(image.repeat(8, 0).repeat(8, 1), *boxes) for image in blocks]


@pytest.fixture(scope="session")
def pictures():
  """Three decoded photographs. Each was reduced to half its size, and the last is upright."""
  cells = np.random.default_rng(0).integers(256, size=(3, 6, 8, 3), dtype=np.uint8)
  sizes = (160, 120), (160, 120), (90, 160)
  return [
    (Image.fromarray(each).resize(size, Image.Resampling.BICUBIC), (2 * size[0], 2 * size[1]))
    for each, size in zip(cells, sizes, strict=True)
  ]


@pytest.fixture(scope="session")
def index_parts():
  """Returns a function that takes photographs through all stages, and gives all their parts."""

  def describe(networks, pictures, have=None):
    parts = have or [{}] * len(pictures)
    for stage in networks.stages:
      parts = [old | new for old, new in zip(parts, stage.describe(pictures, parts), strict=True)]
    return parts

  return describe
