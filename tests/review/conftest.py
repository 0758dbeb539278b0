"""A tiny real index behind a real server."""

import shutil
import threading

import numpy as np
import pytest
from PIL import Image, ImageDraw

from comparative_sim.review import server
from comparative_sim.search.session import Index


@pytest.fixture(scope="session")
def built(tmp_path_factory):
  """Twenty photographs of 160 x 120 pixels. Every other one has a chequered patch."""
  folder = tmp_path_factory.mktemp("review")
  (folder / "photos/trip").mkdir(parents=True)
  random = np.random.default_rng(0)
  for number in range(20):
    picture = Image.fromarray(random.integers(0, 255, (6, 8, 3), np.uint8)).resize((160, 120))
    for x, y in np.argwhere(np.indices((8, 8)).sum(0) % 2 & number):
      ImageDraw.Draw(picture).rectangle((40 + 6 * x, 30 + 6 * y, 45 + 6 * x, 35 + 6 * y), "black")
    picture.save(folder / f"photos/trip/{number:02}.png")
  Index.build(folder / "photos", folder / "my.index", preset="windows")
  return folder / "my.index"


@pytest.fixture
def index_path(built, tmp_path):
  return shutil.copytree(built, tmp_path / "my.index")


@pytest.fixture
def index(index_path):
  return Index(index_path)


@pytest.fixture
def served(index):
  running = server.Server(index)
  thread = threading.Thread(target=running.run)
  thread.start()
  yield running
  running.stop()
  thread.join()
