"""Undo reverses the last act and does nothing else, and a stale tab overwrites nothing."""

import pytest

from tests.review.tabs import ALONE, stored

expect = pytest.importorskip("playwright.sync_api").expect


def test_after_moving_back(tab, index):
  tab.press("y", "n", "m", *["ArrowLeft"] * 3, "u")
  assert stored(index) == ["right", "wrong"]
  assert tab.subject == tab.sheet[2]
  name = index.photo(tab.subject.digest).path.name
  assert tab.said == f"Undid the “similar” mark for patch on {name}."
  tab.press("Control+z")
  tab.click("Undo")
  assert stored(index) == []
  tab.press("Shift+U", "Control+Shift+Z")
  tab.click("Redo")
  assert stored(index) == ["right", "wrong", "similar"]
  tab.press("u", "n", "Shift+U")
  assert (tab.said, stored(index)) == ("Nothing to redo.", ["right", "wrong", "wrong"])


@pytest.mark.parametrize("keys", ["]", "]["], ids=["in another category", "after coming back"])
def test_across_categories(tab, index, keys):
  third = tab.sheet[2]
  tab.press("y", "n", "m", *keys, "u")
  assert stored(index) == ["right", "wrong"]
  assert len(index.marks("spot")) == 1
  assert (tab("h1").inner_text(), tab.subject) == ("patch", third)


def test_under_marks(tab, index):
  tab.press("y", "y", "2", "ArrowRight", "n", "ArrowLeft", "ArrowLeft")
  assert stored(index) == ["wrong", "right"]
  tab.press("u")
  assert stored(index) == ["right", "right"]
  assert "the change from right to wrong" in tab.said


def test_after_fixing_a_box(tab, index):
  hit = tab.subject
  tab.press("y", "ArrowLeft", "b", "Shift+ArrowLeft", "Enter")
  assert index.marks("patch")[1].box[2] < hit.box[2]
  tab("#stage .canvas").click(position={"x": 20, "y": 20})
  tab.press("u")
  assert [(mark.box, mark.verdict) for mark in index.marks("patch")[1:]] == [(hit.box, "right")]


def test_after_the_rest_were_wrong(tab, index):
  tab.press("y", "m", "r")
  assert stored(index) == ["right", "similar", *["wrong"] * 6]
  tab.press("PageUp", "u")
  assert stored(index) == ["right", "similar"]


def test_after_a_reload(tab, index):
  tab.press("y", "2")
  tab.page.reload()
  tab.settle()
  tab.press("u")
  assert (tab.said, stored(index)) == ("Nothing to undo.", ["right"])


@pytest.mark.parametrize("script", [None, ALONE], ids=["in one browser", "in two"])
def test_after_another_tab_changed_the_mark(taught, open_tab, index, script):
  first = open_tab(script=script)
  first.press("n")
  open_tab(place="view=marks", script=script).press("y")
  first.front().press("u")
  expect(first("#fault")).to_contain_text("Could not undo the “wrong” mark")
  expect(first("#fault")).to_contain_text("elsewhere")
  expect(first(".tile").first).to_have_attribute("data-verdict", "right")
  assert stored(index) == ["right"]


def test_after_an_undo_that_failed(tab, index):
  tab.press("y", "n", "m")
  tab.network(down=".")
  tab.press("u")
  expect(tab("#fault")).to_contain_text("Could not undo the “similar” mark")
  assert tab("#panel").get_attribute("data-verdict") == "similar"
  tab.network(down=None)
  tab.press("u")
  assert stored(index) == ["right", "wrong"]
  expect(tab("#fault")).to_be_hidden()


def test_a_stale_tab_puts_no_second_box_on_an_object(taught, open_tab, index):
  tab = open_tab(script=ALONE)
  digest, (x, y, width, height) = tab.subject
  tight = (x + 2, y + 2, width // 2, height // 2)
  index.mark("patch", digest, tight, "right")
  tab.press("n")
  expect(tab("#fault")).to_contain_text("judged elsewhere")
  expect(tab("#saving")).to_have_text("1 mark is not stored")
  tab.press("ArrowLeft")
  assert tab.subject == (digest, tight)
  tab.press("m")  # It now knows of that mark, and may change it.
  assert [(mark.box, mark.verdict) for mark in index.marks("patch")[1:]] == [(tight, "similar")]
  expect(tab("#saving")).to_have_text("All is stored")
