import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from comparative_sim.data.regions import Photo, Region
from comparative_sim.reports import crops, gallery
from comparative_sim.reports.gallery import Hit, Search, Supporter
from comparative_sim.search import marks

AWKWARD = '</script><img src="x"> 猫 $1'


@pytest.fixture
def searches(photos):
  [thumbnail] = crops.thumbnails([(photos[0], Region("cat", (0, 0, 50, 50)))], 64)
  supporters = [Supporter(AWKWARD, thumbnail, 0.25), Supporter("lion", None, 0.125)]
  heats = [np.arange(12.0).reshape(3, 4), np.zeros((2, 2)), np.array([[np.nan, 1, -np.inf]]), None]
  hits = [
    Hit(photo, (80, 30, 40, 60), 1 - number / 10, heat, {"shape": 0.75, "name": 0.25}, supporters)
    for number, (photo, heat) in enumerate(zip(photos, heats, strict=False))
  ]
  unturned = Hit(dataclasses.replace(photos[5], upright=False), (1, 2, 3, 4), 0.5)
  return [Search("serval", ["cat"], hits, ["A note."]), Search(AWKWARD, [], [unturned])]


@pytest.fixture
def path(searches, tmp_path):
  gallery.write(tmp_path / "gallery.html", searches)
  return tmp_path / "gallery.html"


def saved(tab, folder):
  with tab.expect_download() as download:
    tab.get_by_role("button", name="Save marks").click()
  download.value.save_as(folder / "marks.json")
  assert marks.is_marks_file(folder / "marks.json")
  return marks.read(folder / "marks.json")


def test_marks_by_keyboard_and_mouse_are_saved(path, photos, visit, tmp_path):
  tab = visit(path)
  assert tab.is_disabled("#save")
  for key in ["y", "N", "y", "ArrowLeft", "u"]:
    tab.keyboard.press(key)
  tab.locator(".wrong").nth(3).dblclick()
  tab.locator(".right").nth(4).click()
  assert saved(tab, tmp_path) == [
    marks.Mark("serval", "photo 0", photos[0].path, (80, 30, 40, 60), True, (160, 120)),
    marks.Mark("serval", "photo 1", photos[1].path, (80, 30, 40, 60), False, (160, 120)),
    marks.Mark(AWKWARD, "photo 5", photos[5].path, (1, 2, 3, 4), True, (160, 120), upright=False),
  ]


def test_marks_survive_a_reload_but_not_another_search(path, searches, visit):
  tab = visit(path)
  tab.keyboard.press("n")
  tab.reload()
  assert tab.inner_text("#tally") == "0 right, 1 wrong, 4 unmarked"
  gallery.write(path, searches[::-1])
  tab.reload()
  assert tab.inner_text("#tally") == "0 right, 0 wrong, 5 unmarked"


@pytest.mark.parametrize("width", [360, 1280])
def test_a_hit_shows_its_place_and_explanation(path, visit, width):
  tab = visit(path, width)
  assert tab.locator("h1").all_text_contents() == ["serval", AWKWARD]
  hit = tab.locator(".hit").first
  scene, box = (hit.locator(part).bounding_box() for part in (".scene", ".box"))
  place = [box["x"] - scene["x"], box["y"] - scene["y"], box["width"], box["height"]]
  np.testing.assert_allclose(np.array(place) * 160 / scene["width"], [80, 30, 40, 60], atol=1)
  assert all(text in hit.inner_text() for text in [AWKWARD, "+0.25", "lion", "shape 75%"])
  assert tab.locator(".heat:visible").count() == 3
  tab.uncheck("#heat")
  assert tab.locator(".heat:visible").count() == 0


def test_hits_without_pictures_can_be_marked(tmp_path, visit):
  hit = Hit(Photo("row 7", None, 0, 0), (0, 0, 1, 1), 0.5)
  gallery.write(tmp_path / "gallery.html", [Search("lynx", [], []), Search("serval", [], [hit])])
  tab = visit(tmp_path / "gallery.html")
  assert "Nothing was found" in tab.inner_text("main")
  tab.keyboard.press("y")
  assert saved(tab, tmp_path) == [marks.Mark("serval", "row 7", None, (0, 0, 1, 1), True)]


def test_a_long_search_is_cut_and_says_so(searches, tmp_path, monkeypatch):
  monkeypatch.setattr(gallery, "MAX_HITS", 4)
  gallery.write(tmp_path / "gallery.html", searches)
  text = (tmp_path / "gallery.html").read_text("utf-8")
  assert text.count("<article") == 3
  assert "The best 2 of 4 hits" in text


def test_the_gallery_does_not_wait_for_matplotlib():
  code = "import sys, comparative_sim.reports.gallery; sys.exit('matplotlib' in sys.modules)"
  assert subprocess.run([sys.executable, "-c", code]).returncode == 0
