"""The review page in Chromium."""

import json
import zipfile

import numpy as np
import pytest

from comparative_sim.search.query import Query

expect = pytest.importorskip("playwright.sync_api").expect

AWKWARD = '<img src="x"> 猫 & "a"'
PATCH = (40, 30, 48, 48)
DROP = """(bytes) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.png"));
  dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


@pytest.fixture
def open_page(browser, served):
  faults = []
  context = browser.new_context()
  context.set_default_timeout(25_000)
  expect.set_options(timeout=25_000)
  origin = served.address.partition("?")[0]

  def open_tab(width=1280, height=760):
    tab = context.new_page()
    tab.set_viewport_size({"width": width, "height": height})
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    tab.on("request", lambda request: origin in request.url or faults.append(request.url))
    tab.goto(served.address)
    return tab

  yield open_tab
  context.close()
  assert not faults


@pytest.fixture
def page(index, open_page):
  """A category with one box on a photograph, and its first hits."""
  index.ask(Query("patch"))
  index.mark("patch", index.photos()[1][0], PATCH, "right")
  tab = open_page()
  expect(tab.locator(".tile")).to_have_count(8)
  return tab


def press(tab, *keys):
  """Presses each key, and waits until what it did is stored."""
  for key in keys:
    tab.keyboard.press(key)
    tab.wait_for_selector("body:not(.busy)")
  expect(tab.locator("#saving")).to_have_text("Every mark is stored")


def sheet(tab):
  return tab.locator(".tile img").evaluate_all("(all) => all.map((image) => image.src)")


def stored(index):
  return [mark.verdict for mark in index.marks()[1:]]


def drag(tab, canvas, start, end):
  """Drags between two points of a photograph that is 160 pixels wide."""
  place = tab.locator(canvas).bounding_box()
  for (x, y), act in ((start, tab.mouse.down), (end, tab.mouse.up)):
    tab.mouse.move(place["x"] + x * place["width"] / 160, place["y"] + y * place["width"] / 160)
    act()
  press(tab)


def test_from_nothing_to_annotations(index, open_page):
  tab = open_page()
  expect(tab.get_by_text("This index cannot read words, so it goes by examples")).to_be_visible()
  tab.keyboard.type(f"{AWKWARD}\n")
  tab.get_by_role("button", name="Draw a box on a photograph").click()
  expect(tab.locator("h1")).to_have_text(AWKWARD)
  expect(tab.locator(".tile")).to_have_count(20)
  press(tab, "ArrowRight", "Enter")
  drag(tab, "#stage .canvas", (88, 78), (40, 30))
  press(tab, "1")
  found = tab.inner_text("#name")
  press(tab, "y", "x")
  with tab.expect_download() as download:
    tab.get_by_role("button", name="COCO").click()
  with zipfile.ZipFile(download.value.path()) as archive:
    assert archive.namelist() == ["annotations.json"]
    document = json.loads(archive.read("annotations.json"))
  assert document["categories"][0]["name"] == AWKWARD
  assert {image["file_name"] for image in document["images"]} == {"trip/01.png", found}
  assert list(PATCH) in [entry["bbox"] for entry in document["annotations"]]
  assert tab.inner_text("#categories b") == "2"


def test_hits_stay_put_and_the_next_eight_have_learned(page, index):
  first = sheet(page)
  press(page, "y", "m", "n", "u")
  assert stored(index) == ["right", "similar"]
  assert sheet(page) == first
  press(page, "r")
  assert stored(index) == ["right", "similar", *["wrong"] * 6]
  shown = page.locator(".tile").evaluate_all("(all) => all.map(({ item }) => item.box)")
  best = {}
  for hit in index.search("patch", top=32).hits:
    best.setdefault(hit.digest, list(hit.box))
  assert shown == [*best.values()][:8]
  press(page, "u")
  assert stored(index) == ["right", "similar"]
  assert sheet(page) == first


def test_boxes_are_fixed_and_drawn_by_mouse_and_keys(page, index):
  press(page, "2", "Enter")
  drag(page, "#stage .canvas", (88, 78), (100, 90))
  assert [mark.box for mark in index.marks()] == [(40, 30, 60, 60)]
  press(page, "b", "ArrowLeft", "Shift+ArrowDown", "Enter")
  np.testing.assert_array_equal(
    np.sign(index.marks()[0].box - np.array([40, 30, 60, 60])), [-1, 0, 0, 1]
  )
  press(page, "b", "ArrowLeft", "Escape", "u", "Control+z")
  assert [mark.box for mark in index.marks()] == [PATCH]
  drag(page, "#stage .canvas", (115, 14), (146, 36))
  drag(page, "#stage .canvas", (110, 10), (150, 40))  # Drawn anew, it is still one box.
  press(page, "m")  # On the box that was just drawn.
  press(page, "d", *["ArrowRight"] * 20, "Enter", "Delete", "f")
  assert [(mark.box, mark.verdict) for mark in index.marks()] == [
    (PATCH, "right"),
    ((110, 10, 40, 30), "similar"),
  ]
  assert page.locator("#stage .canvas").bounding_box()["width"] == 160


def test_marks_outlast_a_reload_and_a_second_tab_can_change_them(page, open_page, index):
  press(page, "n")
  second = open_page()
  expect(second.locator(".tile")).to_have_count(8)
  press(second, "2", "y")
  expect(page.locator(".tile").first).to_have_attribute("data-verdict", "right")
  press(page, "m")
  second.reload()
  expect(second.locator(".badge")).to_have_text(["Similar", "Right", "Right"])
  press(second, "Delete")
  assert stored(index) == ["right"]


def test_a_box_drawn_inside_a_loose_hit_corrects_it(page, index):
  x, y, width, height = page.locator(".tile").first.evaluate("({ item }) => item.box")
  middle = x + width // 2, y + height // 2
  drag(page, "#stage .canvas", middle, (middle[0] + 4, middle[1] + 4))
  assert [mark.box for mark in index.marks()[1:]] == [(*middle, 4, 4)]
  expect(page.locator(".tile").first).to_have_attribute("data-verdict", "right")


def test_the_other_hits_of_a_photograph_can_be_judged_with_it(page, index):
  tiles = page.locator(".tile").evaluate_all("(all) => all.map(({ item }) => item)")
  place, hit = next((place, hit) for place, hit in enumerate(tiles) if hit["nearby"])
  press(page, *["ArrowRight"] * place, "o", "m", "y")
  other, own = index.marks()[1:]
  assert (other.verdict, own.verdict, list(own.box)) == ("similar", "right", hit["box"])
  assert list(other.box) in [each["box"] for each in hit["nearby"]]


def test_a_photograph_with_a_find_returns_only_if_asked_for(index, open_page):
  for digest, _ in index.photos():
    index.mark("patch", digest, (0, 0, 30, 30), "right")
    index.mark(AWKWARD, digest, PATCH, "right")
  tab = open_page()
  expect(tab.get_by_text("No hits are left")).to_be_visible()
  tab.get_by_role("button", name="Several per photograph").click()
  expect(tab.locator(".tile")).to_have_count(8)
  expect(tab.locator("#stage .foreign")).to_have_text(AWKWARD)


def test_a_box_that_is_slow_to_describe_holds_up_no_other_mark(page, index):
  held = []
  page.route("**/api/marks?*", lambda route: route.continue_() if held else held.append(route))
  with page.expect_response("**/api/marks?*"):
    page.keyboard.type("yn")
  assert stored(index) == ["wrong"]
  held[0].continue_()
  press(page)
  assert stored(index) == ["wrong", "right"]


def test_a_dropped_picture_is_an_example_and_no_find(page, index):
  press(page, "e")  # It may also be dropped on the dialog of a category.
  page.evaluate(DROP, list(index.photos()[3][1].path.read_bytes()))
  expect(page.locator("#choose")).to_have_text("mine.png")
  page.keyboard.press("Enter")
  expect(page.locator("#example")).to_be_visible()
  drag(page, "#example .canvas", (40, 30), (88, 78))
  page.keyboard.press("Enter")
  expect(page.locator("#asked")).to_have_text("1 example")
  assert (index.marks()[1].image, index.marks()[1].box) == ("", PATCH)
  assert page.inner_text("#categories b") == "1"
  press(page, "2", "Delete")
  page.locator("#sure").get_by_role("button", name="Delete").click()
  expect(page.locator("#asked")).to_have_text("")
  page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"words"})
  expect(page.locator("#fault")).to_contain_text("a.txt was not added")
  assert stored(index) == []


def test_it_says_when_looking_stops_paying(page):
  press(page, "r")
  expect(page.locator("#yield")).to_contain_text("Still finding. 1 of the last 9 right.")
  press(page, "r")
  expect(page.locator("#yield")).to_contain_text("Slowing down. No find in the last 16.")
  press(page, "r")
  expect(page.locator("#yield")).to_contain_text("Run dry")


def test_a_narrow_window_marks_nothing_that_is_out_of_sight(page, index):
  page.set_viewport_size({"width": 360, "height": 640})
  assert page.evaluate("document.querySelector('main').scrollWidth") <= 360
  press(page, "g", "r")
  assert stored(index) == []
  page.locator("#cards").evaluate("(cards) => cards.scrollTo(0, 1e4)")
  press(page, "n", "n")
  assert stored(index)
  expect(page.locator(".tile").first).to_have_attribute("data-verdict", "")


def test_a_mark_that_was_not_stored_is_not_shown_as_stored(page):
  page.route("**/api/marks?*", lambda route: route.abort())
  page.keyboard.press("y")
  expect(page.locator("#fault")).to_contain_text("A mark was not stored")
  expect(page.locator(".tile").first).to_have_attribute("data-verdict", "")
