"""No key is lost, no verdict falls on a picture that was not seen, and the status is true."""

import threading

import pytest

from comparative_sim.errors import InputError
from comparative_sim.index import marks
from tests.review.browsers import double_click, downloaded, in_one_browser
from tests.review.tabs import stored

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.mark.parametrize("index", ["many"], indirect=True)
def test_thirty_verdicts_need_nothing_from_the_server(tab, index):
  tab.network(slow=".")
  verdicts = ["right", "wrong", "similar"] * 10
  tab.hurry(*"ynmynmyn", "n", "u", "u", *"n", *("mynmyn" * 4)[:22])
  expect(tab("#saving")).to_have_text("Storing…")
  tab.release()
  assert stored(index) == verdicts
  assert len({mark.digest for mark in index.marks("patch")}) == 31
  expect(tab("#saving")).to_have_text("All is stored")


def test_hits_stay_put_and_the_next_eight_have_learned(tab, index):
  first = tab.sheet
  tab.press("y", "m")
  assert tab.sheet == first
  tab.press("r")
  best = index.search("patch", top=40, by_event=True, skip=[each.digest for each in first]).hits
  assert tab.sheet == [(hit.digest, tuple(hit.box)) for hit in best[:8]]


def test_no_verdict_falls_on_a_hit_that_has_not_come(tab, index):
  tab.network(slow="hits")
  tab.hurry("r", "y")
  assert "nothing was marked" in tab.said
  tab.hurry("u")  # It needs no hits.
  tab.release()
  assert stored(index) == []


def test_no_verdict_falls_on_a_picture_that_has_not_come(taught, open_tab, index, monkeypatch):
  tab = open_tab(place="view=marks")
  arrived, photo = threading.Event(), index.photo
  monkeypatch.setattr(index, "photo", lambda digest: arrived.wait() and photo(digest))
  try:
    tab.hurry("1")
    expect(tab(".tile")).to_have_count(8)
    tab.hurry("y")
    assert tab.said == "That picture was not on the screen, so it was not marked."
    tab.hurry("r")
  finally:
    arrived.set()
  tab.settle()
  assert stored(index) == []
  early = """() => {
    const press = () => new KeyboardEvent("keydown", { key: "y", bubbles: true });
    const presses = [press(), press()];
    for (const end = performance.now() + 5; performance.now() < end; );
    for (const event of presses) document.body.dispatchEvent(event);
  }"""
  tab.page.evaluate(early)  # Both keys went down while the page was too busy to answer the first.
  tab.settle()
  assert stored(index) == ["right"]


def test_a_double_click_makes_one_mark(tab, index):
  tab.press("g")
  double_click(tab(".tile .right").nth(1))
  tab.settle()
  assert stored(index) == ["right"]
  tab(".tile .right").nth(1).click()
  tab.press("g")
  assert stored(index) == []
  double_click(tab("#panel .wrong"))
  tab.settle()
  assert stored(index) == ["wrong"]
  assert not any("not marked" in text for text in tab.page.evaluate("messages"))


def test_marks_wait_out_an_outage_and_the_page_says_so(tab, index, tmp_path):
  tab.network(down=".")
  tab.hurry("y", "n")
  expect(tab("#saving")).to_have_text("2 marks are not stored")
  expect(tab("#fault")).to_contain_text("The server does not answer")
  rescued = marks.read(downloaded(tab.page, tab("#rescue").click))
  assert all(each.changed for each in rescued)
  tab.network(down=None)
  expect(tab("#saving")).to_have_text("All is stored")
  expect(tab("#fault")).to_be_hidden()
  assert stored(index) == ["right", "wrong"]
  assert [(each.digest, each.box, each.verdict) for each in rescued] == [
    (each.digest, each.box, each.verdict) for each in index.marks("patch")[1:]
  ]


@in_one_browser
def test_brackets_work_with_alt(tab):
  tab.press("Alt+]")
  assert tab("h1").inner_text() == "spot"
  tab.press("Control+Alt+[")
  assert tab("h1").inner_text() == "patch"


def test_a_refused_mark_is_not_hidden_by_the_next(tab, index, monkeypatch):
  def refuse(*_):
    raise InputError("The disk is full.")

  with monkeypatch.context() as patch:
    patch.setattr(index, "edit", refuse)
    tab.press("y")
  tab.press("n")
  expect(tab("#fault")).to_contain_text("The disk is full.")
  expect(tab("#saving")).to_have_text("1 mark is not stored")
  expect(tab(".tile").first).to_have_attribute("data-verdict", "")
  tab.press("ArrowLeft", "ArrowLeft", "y")
  expect(tab("#fault")).to_be_hidden()
  assert stored(index) == ["wrong", "right"]
