"""Naming every visit from a checklist: questions, sheets, progress and the check."""

import csv

import pytest

from comparative_sim import Query
from tests.review.browsers import double_click, downloaded, in_one_browser
from tests.review.tabs import ALONE, CHECKLIST, answered

expect = pytest.importorskip("playwright.sync_api").expect
in_a_season = pytest.mark.parametrize("index", ["season"], indirect=True)

# Counts the timers and animation frames that are pending.
TIMERS = """{
  window.pending = new Set();
  for (const kind of ["Timeout", "Interval"]) {
    const [set, clear] = [window[`set${kind}`], window[`clear${kind}`]];
    window[`set${kind}`] = (run, delay) => {
      const id = set(() => (kind === "Timeout" && pending.delete(id), run()), delay / 10);
      return pending.add(id), id;
    };
    window[`clear${kind}`] = (id) => (pending.delete(id), clear(id));
  }
}"""


def guesses(tab):
  return tab("#asking .options span").all_text_contents()


@in_a_season
def test_each_key_names_a_whole_visit_and_is_undone(open_tab, index):
  tab, wanted = open_tab(place="view=questions"), {}

  def answer(names, *keys):
    wanted[tab.visit] = sorted(names)
    tab.press(*keys)
    assert answered(index) == wanted

  assert tab("#reel .picture").count() == 2
  listed = guesses(tab)
  answer({listed[0]} - {"empty"}, "Enter")
  answer([guesses(tab)[1]], "2")
  answer([], "0")
  answer(["d0"], "d", "Enter")
  answer(["b0", "c0"], "b", "+", "c", "0", "Enter")
  answer(["ursus"], *"ursus", "Enter")
  assert [query.category for query in index.queries()] == [*CHECKLIST, "ursus"]
  assert index.marks() == []
  tab.press("Control+z")
  assert tab.visit == wanted.popitem()[0]
  assert (answered(index), len(index.queries())) == (wanted, len(CHECKLIST))
  tab.press("ArrowLeft")
  assert tab("#prompt").inner_text() == "You said b0 and c0"
  answer(["a0"], "a", "Enter")
  double_click(tab("#nothing"))
  tab.settle()
  assert len(answered(index)) == len(wanted) + 1
  tab.click("Find one")
  offered = {index.photo(hit.digest).id[:4] for hit in tab.sheet}
  assert offered and not offered & answered(index).keys()


@pytest.mark.parametrize("index", ["filmed"], indirect=True)
@in_one_browser
def test_a_clip_plays_once_and_is_named_whole(open_tab, index):
  index.ask(Query("a0"))
  watch = """window.events = [];
    for (const on of ["playing", "ended"]) addEventListener(on, () => events.push(on), true);"""
  tab = open_tab(place="view=questions", script=watch)
  tab.page.wait_for_function("() => events.includes('ended')")
  assert (tab.page.evaluate("events[0]"), tab("video").count()) == ("playing", 0)
  tab.name("a0")
  assert [answer.categories for answer in index.answers()] == [("a0",)] * len(index)
  assert len(index) > 1


@in_a_season
@in_one_browser
def test_a_season_is_named_by_sheets_and_checked(open_tab, index):
  tab = open_tab(place="view=sheets&category=b0")
  first, *rest = [question.frames[0].photo.id[:4] for question in index.sheet("b0")]
  tab.page.evaluate("document.querySelector('.tile .picture').dataset.shownAt = Infinity")
  tab.name("e0")
  assert (answered(index), "nothing was stored" in tab.said) == ({}, True)
  tab.look()
  tab.press("Enter")  # The name is still in the field.
  tab.press("Enter")
  assert answered(index) == {first: ["e0"]} | {visit: ["b0"] for visit in rest}
  tab.press("Control+z")
  assert answered(index) == {first: ["e0"]}
  tab.click("Named")
  tab.name("b0")
  assert answered(index) == {first: ["b0"]}

  tab.click("Progress")
  expect(tab("#season h2")).to_have_text("You have named 1 of 15 visits.")
  (count,) = (each.count for each in index.progress().species if each.category == "b0")
  expect(
    tab(
      "#season tr",
    )
  ).to_contain_text([count.sentence])
  tab.click("Check some at random")
  for _ in range(2):
    tab.name(tab.visit[:2])
  tab.page.reload()
  tab.settle()
  assert tab("#progress").inner_text() == "Check: 12 left to answer."
  expect(tab("#missed")).to_contain_text("of the rest are right")
  assert tab("#missed").inner_text() == index.progress().accuracy.sentence
  tab.click("Export")
  file = downloaded(tab.page, tab("#export [value=best]").click)
  rows = [*csv.DictReader(file.read_text("utf-8-sig").splitlines())]
  assert len({row["image"] for row in rows}) == len(index)


@in_a_season
@in_one_browser
def test_answers_outlast_an_outage_and_overrule_no_other_tab(open_tab, index):
  tab = open_tab(place="view=questions", script=ALONE)
  visit = tab.visit
  index.answer([digest for digest, _ in index.photos(contains=visit)], ["d0"])
  tab.press("0")
  expect(tab("#fault")).to_contain_text("1 answer is not stored")
  tab.press("ArrowLeft")
  assert (tab("#prompt").inner_text(), answered(index)) == ("You said d0", {visit: ["d0"]})
  tab.network(down=".")
  tab.hurry("0")
  expect(tab("#fault")).to_contain_text("1 answer is waiting in this tab")
  rescued = downloaded(tab.page, tab("#rescue").click)
  open_tab(place="view=questions", script=ALONE).drop(rescued)
  assert answered(index) == {visit: []}


@in_a_season
@in_one_browser
def test_a_long_checklist_at_any_width_and_a_page_at_rest(open_tab, index):
  for name in CHECKLIST:
    index.forget(name)
  tab = open_tab(script=TIMERS)
  tab.click("I have a checklist")
  names = [*CHECKLIST, "Rötelmaus", *(f"lesser spotted species {n}" for n in range(295))]
  tab("#checklist textarea").fill("\n".join(names))
  tab("#checklist .primary").click()
  expect(tab("#visit")).to_be_visible()
  assert index.queries() == [*map(Query, names)]
  tab.settle()
  tab.page.keyboard.type("rotel")
  assert guesses(tab) == ["Rötelmaus", "New name: rotel"]
  tab.press("Escape")
  tab.page.keyboard.type("spo 294")
  assert guesses(tab)[0] == "lesser spotted species 294"
  tab.press("Escape")
  for width, height in ((1280, 720), (800, 600), (390, 760)):
    tab.page.set_viewport_size({"width": width, "height": height})
    for view in ("Sheets", "Questions"):
      tab.click(view)
      assert tab.covered() == [], (width, view)
  tab.page.wait_for_function("() => !pending.size && !document.getAnimations().length")
  assert tab("#play").inner_text() == "Play"
