import dataclasses
import random
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from comparative_sim.index import marks, whereabouts
from comparative_sim.photos.regions import Photo, Region
from comparative_sim.reports import crops, gallery
from comparative_sim.search.hits import Hit, Ranking, Supporter
from tests.review.browsers import browser as browser
from tests.review.browsers import double_click, downloaded

AWKWARD = '</script><img src="x"> 猫 $1'
BOX = (80, 30, 40, 60)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
  folder = tmp_path_factory.mktemp("pictures")
  for number in range(18):
    Image.new("RGB", (160, 120), (number, 90, 90)).save(folder / f"{number}.png")
  return [Photo(f"photo {number}", folder / f"{number}.png", 160, 120) for number in range(18)]


@pytest.fixture
def rankings(pictures):
  [thumbnail] = crops.thumbnails([(pictures[0], Region("cat", (0, 0, 50, 50)))], 64)
  supporters = [Supporter(AWKWARD, thumbnail, 0.25), Supporter("lion", None, 0.125)]
  heats = [np.arange(12.0).reshape(3, 4), np.zeros((2, 2)), np.array([[np.nan, 1, -np.inf]]), None]
  hits = [
    Hit(photo, BOX, 1 - number / 10, None, ("its shape", "its name"), heat, supporters)
    for number, (photo, heat) in enumerate(zip(pictures, heats, strict=False))
  ]
  unturned = Hit(dataclasses.replace(pictures[5], upright=False), (1, 2, 3, 4), 0.5)
  return [Ranking("serval", ["cat"], hits, ["A note."]), Ranking(AWKWARD, [], [unturned])]


@pytest.fixture
def path(rankings, tmp_path):
  gallery.write(tmp_path / "gallery.html", rankings)
  return tmp_path / "gallery.html"


def plain(category, photos):
  return Ranking(category, [], [Hit(photo, BOX, 0.5) for photo in photos])


def mark(category, photo, verdict, box=BOX, **others):
  digest = marks.digest(photo.path)
  return marks.Mark(
    category, photo.id, photo.path, box, verdict, (160, 120), digest=digest, **others
  )


def press(tab, *keys):
  for key in keys:
    tab.keyboard.press(key)


def saved(tab, dated=False):
  file = downloaded(tab, tab.get_by_role("button", name="Save marks").click)
  assert file.name.endswith("-marks.json")  # Not a workdir's history.
  found = marks.read(file, withdrawn=True)
  assert not any(each.path for each in found)
  found = [dataclasses.replace(each, path=whereabouts.find(each.digest)) for each in found]
  return found if dated else [dataclasses.replace(each, changed=None) for each in found]


def verdicts(tab):
  return tab.locator(".hit").evaluate_all("(all) => all.map((hit) => hit.dataset.verdict)")


def test_marks_by_keyboard_and_mouse_are_saved(path, pictures, visit):
  tab = visit(path)
  assert tab.is_disabled("#save")
  press(tab, "y", "M", "n", "u")  # U takes back the N, though the selection has moved on.
  assert verdicts(tab) == ["right", "similar", "", "", ""]
  press(tab, "n")
  double_click(tab.locator(".wrong").nth(3))
  tab.locator(".right").nth(4).click()
  assert saved(tab) == [
    mark("serval", pictures[0], "right"),
    mark("serval", pictures[1], "similar"),
    mark("serval", pictures[2], "wrong"),
    mark("serval", pictures[3], "wrong"),
    mark(AWKWARD, pictures[5], "right", (1, 2, 3, 4), upright=False),
  ]


def test_undo_reverses_the_last_act_wherever_the_selection_is(path, visit):
  tab, other = visit(path), visit(path)
  tab.bring_to_front()
  press(tab, "y", "n", "m", *["ArrowLeft"] * 3, "u")
  assert verdicts(tab) == ["right", "wrong", "", "", ""]
  assert tab.inner_text(".bar .said") == "Undid the “similar” mark on photo 2."
  press(tab, "Shift+U")
  assert verdicts(tab) == ["right", "wrong", "similar", "", ""]
  other.bring_to_front()
  other.locator(".right").nth(2).click()
  tab.bring_to_front()
  tab.get_by_text("2 right, 1 wrong").wait_for()
  press(tab, "u")
  assert "Another tab" in tab.inner_text(".bar .said")
  tab.reload()
  press(tab, "u")
  assert tab.inner_text(".bar .said") == "Nothing to undo."
  assert verdicts(tab) == ["right", "wrong", "right", "", ""]


def test_random_keys_against_a_plain_model(path, visit):
  """The model is a list of states. An act adds one, and undo and redo move along the list."""
  tab = visit(path)
  states, now = [[""] * 5], 0
  given = {"y": "right", "m": "similar", "n": "wrong", "Delete": ""}
  keys = [*given, *given, *"uuu", "Shift+U", "Shift+U", *["ArrowLeft"] * 4, "ArrowRight", "Enter"]
  chosen = "[...document.querySelectorAll('.hit')].findIndex((hit) => hit.matches('.current'))"
  for step, key in enumerate(random.Random(0).choices(keys, k=60)):
    state, position = [*states[now]], tab.evaluate(chosen)
    state[position] = given.get(key, state[position])
    press(tab, key)
    if state != states[now]:
      states[now + 1 :], now = [state], now + 1
    elif key in ("u", "Shift+U"):
      now = max(now - 1, 0) if key == "u" else min(now + 1, len(states) - 1)
    assert verdicts(tab) == states[now], (step, key)
  assert len(states) > 5


def test_an_old_verdict_is_never_sent_as_new(pictures, tmp_path, visit):
  path = tmp_path / "gallery.html"
  gallery.write(path, [plain("serval", pictures[:3])])
  tab = visit(path)
  tab.evaluate("Date.now = () => 1000")
  press(tab, "y", "y")
  tab.evaluate("Date.now = () => 2000")
  press(tab, "n")
  assert [each.changed for each in saved(tab, dated=True)] == [1000, 1000, 2000]
  corrected = mark("serval", pictures[0], "wrong", changed=1500)
  gallery.write(path, [plain("serval", pictures[3:4])], marked=[corrected])
  tab.reload()
  assert verdicts(tab) == ["", "wrong"]
  sent = {each.image: each.changed for each in saved(tab, dated=True)}
  assert sent == {"photo 1": 1000, "photo 2": 2000}


def test_keys_never_mark_a_hit_that_is_out_of_sight(pictures, tmp_path, visit):
  gallery.write(tmp_path / "g.html", [plain("a", pictures[:9]), plain("b", pictures[9:])])
  tab = visit(tmp_path / "g.html", 800)
  watch = """() => {
    window.seen = [];
    addEventListener("keydown", () => document.querySelectorAll(".hit").forEach((hit, position) => {
      const { top, bottom } = hit.getBoundingClientRect();
      if (bottom > 0 && top < innerHeight) seen.push(position);
    }), true);
  }"""
  for move in (
    lambda: tab.get_by_role("link", name="b", exact=True).click(),
    tab.reload,
    lambda: tab.evaluate("scrollTo(0, 600)"),
  ):
    move()
    tab.evaluate(watch)
    press(tab, "y", "y")  # The first may only select a hit that can be seen.
    marked = {position for position, verdict in enumerate(verdicts(tab)) if verdict}
    assert marked and marked <= set(tab.evaluate("seen"))
    press(tab, "u", "u")


def test_marks_survive_a_reload_a_second_tab_and_another_search(pictures, tmp_path, visit):
  path = tmp_path / "gallery.html"
  gallery.write(path, [plain("serval", pictures[:3])])
  first, second = visit(path), visit(path)
  press(first, "n")
  press(second, "ArrowRight", "y")
  first.get_by_text("1 right, 1 wrong, 1 unmarked").wait_for()
  gallery.write(path, [plain("serval", pictures[4::-1])])
  first.reload()
  assert verdicts(first) == ["", "", "", "right", "wrong"]
  gallery.write(path, [plain("serval", pictures[1:2])])
  first.reload()
  assert [each.image for each in saved(first)] == ["photo 1", "photo 0"]
  first.get_by_role("button", name="Drop them").click()
  assert [each.image for each in saved(first)] == ["photo 1"]

  namesake = dataclasses.replace(pictures[9], id="photo 1")
  gallery.write(path, [plain("serval", [namesake])])
  first.reload()
  assert verdicts(first) == [""]


def test_a_saved_or_learned_mark_can_be_taken_back(pictures, tmp_path, visit):
  gone = dataclasses.replace(mark("serval", pictures[2], "wrong"), path=tmp_path / "gone.png")
  learned = [mark("Serval", pictures[1], "right"), gone, mark("lynx", pictures[3], "right")]
  command = "comparative-sim add --examples=MARKS.json"
  gallery.write(tmp_path / "g.html", [plain("serval", pictures[:1])], command, learned)
  tab = visit(tmp_path / "g.html")
  assert tab.inner_text("code") == "comparative-sim add --examples=serval-marks.json"
  assert verdicts(tab) == ["", "wrong", "right"]
  press(tab, "y")
  assert saved(tab) == [mark("serval", pictures[0], "right")]
  press(tab, "u")
  tab.get_by_text("Marks already learned (2)").click()
  tab.locator("details .right").last.click()
  assert saved(tab) == [mark("serval", photo, marks.WITHDRAWN) for photo in pictures[:2]]
  assert tab.inner_text(".bar .said") == "Saved the marks as serval-2-marks.json."
  assert tab.inner_text("code") == "comparative-sim add --examples=serval-2-marks.json"


@pytest.mark.parametrize("width", [360, 1280])
def test_a_hit_shows_its_place_and_opens_large(path, visit, width):
  tab = visit(path, width)
  assert tab.locator("h1").all_text_contents() == ["serval", AWKWARD]
  hit = tab.locator(".hit").first
  assert all(text in hit.inner_text() for text in [AWKWARD, "lion", "its shape; its name"])
  assert "most likely" in tab.inner_text("#legend")
  assert tab.locator(".heat:visible").count() == 3
  tab.uncheck("#heat")
  assert tab.locator(".heat:visible").count() == 0
  hit.locator(".crop").click()
  for holder in (hit, tab.locator("#viewer")):
    scene, box = (holder.locator(part).bounding_box() for part in (".scene", ".box"))
    place = [box["x"] - scene["x"], box["y"] - scene["y"], box["width"], box["height"]]
    np.testing.assert_allclose(np.array(place) * 160 / scene["width"], BOX, atol=1)
  assert scene["width"] > 0.6 * width
  press(tab, "y", "n", "Escape")
  assert verdicts(tab)[:3] == ["right", "wrong", ""]
  assert tab.inner_text(".current .image") == "photo 2"


def test_hits_without_pictures_can_be_marked(tmp_path, visit):
  hit = Hit(Photo("row 7", None, 0, 0), (0, 0, 1, 1), 0.5)
  gallery.write(tmp_path / "gallery.html", [Ranking("lynx", [], []), Ranking("serval", [], [hit])])
  tab = visit(tmp_path / "gallery.html")
  assert "Nothing was found" in tab.inner_text("main")
  press(tab, "y")
  assert saved(tab) == [marks.Mark("serval", "row 7", None, (0, 0, 1, 1), "right")]


def test_a_long_search_is_cut_and_says_so(rankings, tmp_path, monkeypatch):
  monkeypatch.setattr(gallery, "MAX_HITS", 4)
  gallery.write(tmp_path / "gallery.html", rankings)
  text = (tmp_path / "gallery.html").read_text("utf-8")
  assert text.count("<article") == 3
  assert "The best 2 of 4 hits" in text


def test_the_gallery_does_not_wait_for_matplotlib():
  code = "import sys, comparative_sim.reports.gallery; sys.exit('matplotlib' in sys.modules)"
  assert subprocess.run([sys.executable, "-c", code]).returncode == 0
