"""Tiny real indexes behind a real server."""

import itertools
import shutil
import threading

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from comparative_sim import Index, Query
from comparative_sim.review import server
from tests import clips
from tests.review.browsers import browser as browser
from tests.review.tabs import CHECKLIST, PATCH, Tab
from tests.search import world


def draw(path, number, **options):
  """Saves a photograph of 160 x 120 pixels. An odd number gives it a chequered patch."""
  cells = np.random.default_rng(number).integers(0, 255, (6, 8, 3), np.uint8)
  picture = Image.fromarray(cells).resize((160, 120))
  for x, y in np.argwhere(np.indices((8, 8)).sum(0) % 2 & number):
    ImageDraw.Draw(picture).rectangle((40 + 6 * x, 30 + 6 * y, 45 + 6 * x, 35 + 6 * y), "black")
  path.parent.mkdir(parents=True, exist_ok=True)
  picture.save(path, **options)


def undated(folder, count):
  for number in range(count):
    draw(folder / f"photos/trip/{number:02}.png", number)
  Index.build(folder / "photos", folder / "my.index", preset="windows")
  return folder / "my.index"


@pytest.fixture(scope="session")
def singles(tmp_path_factory):
  """Two sheets of hits, and little more, since the page fetches them all ahead."""
  return undated(tmp_path_factory.mktemp("singles"), 18)


@pytest.fixture(scope="session")
def many(tmp_path_factory):
  return undated(tmp_path_factory.mktemp("many"), 48)


@pytest.fixture(scope="session")
def bursts(tmp_path_factory):
  """Four events of three frames: from the north in March and April, the south in May and June."""
  folder = tmp_path_factory.mktemp("bursts")
  for number in range(12):
    place = "north" if number < 6 else "south"
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = f"Trap {place}"
    time = f"2024:{3 + number // 3:02}:10 21:30:{number:02}"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    draw(folder / f"photos/{place}/{number:02}.jpg", number, exif=exif)
  Index.build(folder / "photos", folder / "my.index", preset="windows")
  return folder / "my.index"


@pytest.fixture(scope="session")
def species(tmp_path_factory):
  """Whole photographs, in an index that reads words."""
  folder = tmp_path_factory.mktemp("species")
  for path in world.save(folder / "photos").iterdir():
    Image.open(path).resize((160, 120)).save(path)
  Index.build(folder / "photos", folder / "my.index", preset="whole", encoder=world.Network())
  return folder / "my.index"


@pytest.fixture(scope="session")
def season(tmp_path_factory):
  """Three visits of each species on the checklist and of one more, with two frames each."""
  folder = tmp_path_factory.mktemp("season")
  (folder / "photos").mkdir()
  for day, (name, visit) in enumerate(itertools.product([*CHECKLIST, "e0"], range(3)), 1):
    for second in (0, 1):
      exif = Image.Exif()
      exif[ExifTags.Base.Model] = "Trap"
      time = f"2024:03:{day:02} 21:30:0{second}"
      exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
      picture = world.picture(name, 2 * visit + second).resize((160, 120))
      picture.save(folder / f"photos/{name}-{visit}{second}.png", exif=exif)
  index = Index.build(
    folder / "photos", folder / "my.index", preset="whole", encoder=world.Network()
  )
  for name in CHECKLIST:
    index.ask(Query(name))
  return index.path


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
  folder = tmp_path_factory.mktemp("filmed")
  (folder / "photos").mkdir()
  clips.write(folder / "photos/walk.avi", clips.walk(12))
  Index.build(folder / "photos", folder / "my.index", preset="whole", encoder=world.Network())
  return folder / "my.index"


@pytest.fixture
def index(request, tmp_path):
  name = getattr(request, "param", "singles")
  copy = shutil.copytree(request.getfixturevalue(name), tmp_path / "my.index")
  return Index(copy, encoder=world.Network() if name in ("species", "season", "filmed") else None)


@pytest.fixture
def served(index):
  running = server.Server(index)
  thread = threading.Thread(target=running.run)
  thread.start()
  yield running
  running.stop()
  thread.join()


@pytest.fixture
def open_tab(browser, served):
  """Returns a function that opens the page. A script's error or outside request fails it."""
  faults = []
  context = browser.new_context(has_touch=browser.browser_type.name == "chromium" or None)
  context.set_default_timeout(60_000)

  def opened(width=1280, height=760, *, script=None, place=""):
    page = context.new_page()
    page.set_viewport_size({"width": width, "height": height})
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    return Tab(page, f"{served.address}#{place}", script)

  yield opened
  context.close()
  assert not faults


@pytest.fixture
def taught(index, monkeypatch):
  """Two categories with a find each. No question follows a find, so each key is for a new hit."""
  monkeypatch.setattr(index, "others", lambda *_: [])
  for category, position in (("patch", 1), ("spot", 3)):
    index.ask(Query(category))
    index.mark(category, index.photos()[position][0], PATCH, "right")


@pytest.fixture
def tab(taught, open_tab):
  return open_tab()
