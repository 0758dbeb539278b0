"""What the review page offers: boxes, examples, categories, events, filters, counts and exports."""

import csv
import json
import re
import zipfile

import pytest
from PIL import Image

from comparative_sim import Filter, Query
from comparative_sim.index import marks
from comparative_sim.search.hits import Hit
from tests.review.browsers import downloaded, in_one_browser
from tests.review.tabs import PATCH, stored
from tests.search import world

expect = pytest.importorskip("playwright.sync_api").expect

AWKWARD = '<img src="x"> 猫 & "a"'
LONG = "Amur leopard cat (Prionailurus bengalensis euptilurus), juvenile, night"
DROP = """(bytes) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.png"));
  dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
}"""
in_bursts = pytest.mark.parametrize("index", ["bursts"], indirect=True)


def save(tab, **fields):
  """Fills the open dialog and submits it."""
  for name, text in fields.items():
    tab(f"dialog[open] [name={name}]").fill(text)
  tab("dialog[open] .primary").click()


def closed(tab):
  expect(tab("dialog[open]")).to_have_count(0)
  # The page hears that a dialog has closed only with the next frame.
  tab.page.evaluate("new Promise((go) => requestAnimationFrame(() => setTimeout(go)))")
  tab.settle()


def test_from_nothing_to_annotations(index, open_tab):
  tab = open_tab()
  expect(tab("#no-text")).to_be_visible()
  save(tab, category=AWKWARD)
  tab.click("Draw a box on a photograph")
  assert tab("h1").inner_text() == AWKWARD
  tab.press("ArrowRight", "Enter")
  tab.drag((88, 78), (40, 30))
  tab.press("y", "1")
  assert tab("#question").inner_text() == f"Is this “{AWKWARD}”?"
  found = tab("#name").inner_text()
  tab.press("y", "x")
  file = downloaded(tab.page, tab("#export [value=coco]").click)
  assert re.fullmatch(r"photos-coco-\d{4}-\d\d-\d\d-\d{6}\.zip", file.name)
  outcome = tab("#export [role=status]")
  expect(outcome).to_contain_text(f"Saved {file.name}. It has 2 confirmed boxes, on 2 photographs.")
  with zipfile.ZipFile(file) as archive:
    document = json.loads(archive.read("annotations.json"))
  assert document["categories"][0]["name"] == AWKWARD
  assert {image["file_name"] for image in document["images"]} == {"trip/01.png", found}
  assert list(PATCH) in [entry["bbox"] for entry in document["annotations"]]
  backup = marks.read(downloaded(tab.page, tab("#export [value=marks]").click))
  assert [mark.box for mark in backup] == [mark.box for mark in index.marks()]


@pytest.mark.parametrize("index", ["species"], indirect=True)
@in_one_browser
def test_from_a_weak_name_to_labels(index, open_tab):
  tab = open_tab()
  save(tab, category=world.UNKNOWN)
  expect(tab("#notes")).to_contain_text("'dhole' seems to mean little")
  assert "A like or one example" in tab("#notes").inner_text()  # With no flag.
  closed(tab)
  tab.press("u")
  assert (tab.said, index.queries()) == ("Undid the new category dhole.", [])
  tab.press("Shift+U")
  found = tab("#name").inner_text()
  tab.press("y", "ArrowLeft")
  expect(tab("#notes")).to_be_hidden()
  tab.drag((40, 30), (88, 78))  # It takes the place of the mark on the whole photograph.
  tab.press("y")
  assert [(mark.image, mark.box) for mark in index.marks()] == [(found, PATCH)]
  tab.press("x")
  file = downloaded(tab.page, tab("#export [value=labels]").click)
  expect(tab("#export [role=status]")).to_contain_text(f"It covers {len(index)} photographs.")
  rows = [*csv.DictReader(file.read_text("utf-8-sig").splitlines())]
  assert len(rows) == len(index)
  assert [row["image"] for row in rows if row["source"] == "mark"] == [found]


@in_one_browser
def test_a_find_brings_a_question_about_each_other_likely_box(taught, open_tab, index, monkeypatch):
  first, second = index.search("patch", top=2, by_event=True).hits
  x, y, width, height = first.box
  corners = [(u, v, 8, 8) for u in (0, 152) for v in (0, 112)]
  apart = [
    box for box in corners if not (x <= box[0] + 4 < x + width and y <= box[1] + 4 < y + height)
  ]
  boxes = [(x, y, width // 2, height), *apart[:2]]  # The first is part of the find itself.
  likely = [Hit(first.photo, box, 1.0, first.digest) for box in boxes]
  monkeypatch.setattr(index, "others", lambda _, digest, config: likely * (digest == first.digest))
  tab = open_tab()
  tab.press("n")
  assert tab.subject.digest == second.digest
  tab.press("u", "y")
  assert tab.subject == (first.digest, apart[0])
  assert tab("#question").inner_text() == "Is this another “patch”?"
  tab.press("n", "u", "y")
  assert tab.subject == (first.digest, apart[1])
  tab.press("ArrowRight")
  assert tab.subject == tab.sheet[1]
  found = [(mark.box, mark.verdict) for mark in index.marks("patch")[1:]]
  assert found == [(first.box, "right"), (apart[0], "right")]


@in_bursts
@in_one_browser
def test_a_photograph_with_a_find_returns_only_if_asked_for(index, open_tab):
  index.mark(AWKWARD, index.photos()[0][0], PATCH, "right")
  for digest, _ in index.photos(0, 3):
    index.mark("patch", digest, (0, 0, 30, 30), "right")
  tab = open_tab(place="category=patch&before=2024-04")
  assert tab("#empty h2").inner_text() == "No hits are left"
  tab.press("k")
  assert len(tab.sheet) == 1
  tab.press("3", "Enter")
  assert tab("#stage .foreign").inner_text() == AWKWARD


def test_a_dropped_picture_is_an_example_and_no_find(tab, index, tmp_path):
  tab.press("e")
  Image.effect_mandelbrot((160, 120), (-2, -1, 1, 1), 20).save(tmp_path / "mine.png")
  tab.page.evaluate(DROP, [*(tmp_path / "mine.png").read_bytes()])
  expect(tab("#choose")).to_have_text("mine.png")
  save(tab)
  expect(tab("#example")).to_be_visible()
  tab.drag((40, 30), (88, 78), "#example .canvas")
  save(tab)
  expect(tab("#asked")).to_have_text("1 example")
  assert [(mark.image, mark.box) for mark in index.marks("patch")[1:]] == [("", PATCH)]
  assert tab("#categories b").first.inner_text() == "1"
  tab.press("u")
  assert stored(index) == []
  tab.press("Shift+U", "2", "Delete", "u")
  assert stored(index) == ["right"]
  tab("#file").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"words"})
  expect(tab("#fault")).to_contain_text("a.txt was not added")
  tab.press("1", "n")
  expect(tab("#fault")).to_be_hidden()
  (tmp_path / "bad.png").write_text("words")
  Image.effect_mandelbrot((160, 120), (-2, -1, 0, 1), 20).save(tmp_path / "next.png")
  tab.drop(tmp_path / "bad.png", tmp_path / "next.png")
  expect(tab("#fault")).to_contain_text("Added 1 example. bad.png was not added")
  assert stored(index) == ["right", "wrong", "right"]


def test_categories_are_reworded_renamed_and_merged(taught, open_tab, index):
  index.ask(Query("patch", like=("Cat, domestic",)))
  index.mark("spot", index.marks()[0].digest, PATCH, "wrong")
  tab = open_tab()
  tab.press("y", "e")
  save(tab, category="pach", unlike="sky, sea")
  closed(tab)
  assert index.queries()[0] == Query("pach", ("Cat, domestic",), ("sky", "sea"))
  assert (tab("h1").inner_text(), stored(index, "pach")) == ("pach", ["right"])
  tab.press("u")
  assert index.queries()[0] == Query("patch", ("Cat, domestic",))
  tab.press("u")
  assert stored(index) == []
  tab.press("Shift+U", "e")
  save(tab, category="Spot")
  expect(tab("#sure h2")).to_have_text("Merge patch into spot?")
  tab("#sure .primary").click()
  closed(tab)
  assert "disagreed about 1 box" in tab.said
  assert [query.category for query in index.queries()] == ["spot"]
  tab.press("u")
  assert tab.said == "The merge cannot be undone."
  assert sorted(mark.verdict for mark in index.marks()) == ["right", "right", "wrong"]


@in_one_browser
def test_a_change_to_a_category_in_another_tab_is_followed_and_said(tab, index):
  def elsewhere(change, *names):
    change(*names)
    tab.page.evaluate("dispatchEvent(new Event('focus'))")

  tab.press("]", "n", "[", "y")
  elsewhere(index.rename, "patch", "check")
  expect(tab("h1")).to_have_text("check")
  assert tab.said == "patch has been renamed check elsewhere."
  tab.press("m")
  assert stored(index, "check") == ["right", "similar"]
  tab.press("u", "u")
  assert stored(index, "check") == []
  elsewhere(index.forget, "check")
  expect(tab("#empty h2")).to_have_text("check has been deleted or merged elsewhere")
  tab.press("y")
  assert stored(index, "spot") == ["wrong"]


@in_one_browser
def test_deleting_one_category_keeps_the_undo_of_the_others(tab, index):
  tab.press("n", "]", "n", "e")
  tab("#forget").click()
  tab("#sure .primary").click()
  closed(tab)
  tab.press("u")
  assert tab.said.startswith("The deletion cannot be undone. Undo again to undo the “wrong” mark")
  tab.press("u")
  assert (stored(index), index.queries()) == ([], [Query("patch")])


@in_one_browser
def test_a_hit_is_given_to_another_category(tab, index):
  def verdicts():
    return {mark.category: mark.verdict for mark in index.marks() if mark.digest == hit.digest}

  hit = tab.subject
  tab.press("i")
  tab.name("sp")
  closed(tab)
  assert (verdicts(), tab.said) == ({"patch": "wrong", "spot": "right"}, "Marked as spot.")
  tab.press("ArrowLeft", "i")
  tab.name("stripe")
  closed(tab)
  assert verdicts() == {"patch": "wrong", "spot": "wrong", "stripe": "right"}
  tab.press("ArrowLeft", "y")
  assert verdicts() == {"patch": "right", "spot": "wrong", "stripe": "wrong"}
  assert tab.said == "It is now patch, and no longer stripe."
  tab.press("u", "u")
  assert verdicts() == {"patch": "wrong", "spot": "right"}
  assert [query.category for query in index.queries()] == ["patch", "spot"]
  tab.press("u")
  assert verdicts() == {}


@in_bursts
@in_one_browser
def test_one_key_judges_the_frames_of_an_event_that_are_shown(taught, open_tab, index):
  tab = open_tab(place="folder=south")
  assert tab(".tile .frames").all_text_contents() == ["3 frames"] * 2
  assert tab("#question").inner_text() == "Is this “patch”, in all 3 frames?"
  tab.press("n")
  assert stored(index) == ["wrong"] * 3
  tab.press("u")
  assert stored(index) == []
  tab("#frames .picture").first.click()
  tab.settle()
  tab.press("n", "y")
  frames = sorted((mark.image, mark.verdict) for mark in index.marks("patch")[1:])
  assert [verdict for _, verdict in frames] == ["wrong", "right", "right"]
  tab.press("g", "y")  # A grid shows one frame, so the others are asked about next.
  assert stored(index)[3:] == ["right"]
  assert tab("#question").inner_text() == "Is this “patch”, in all 2 frames?"
  tab.press("y")
  assert stored(index)[3:] == ["right"] * 3
  expect(tab("#found")).to_have_text("Found in 5 photographs, in 2 visits.")
  expect(tab("#missed")).to_contain_text(
    f"In all, {index.count('patch', where=Filter('south')).sentence}."
  )


@in_bursts
@in_one_browser
def test_filters_restrict_the_hits_and_the_photographs(tab):
  tab.press("l")
  save(tab, after="03/04/2024")
  expect(tab("#filter .problem")).to_contain_text("03/04/2024")
  save(tab, after="2024-04", before="2024-06", camera="Trap south")
  closed(tab)
  assert tab.said == "Showing 3 photographs."
  assert "only from 2024-04, before 2024-06" in tab("#asked").inner_text()
  assert "2024-05-10 21:30 · Trap south" in tab("#when").inner_text()
  assert len(tab.sheet) == 1
  tab.press("y", "2")  # The find that it was taught with lies outside.
  assert (tab("#count").inner_text(), len(tab.sheet)) == ("3", 3)
  tab.press("x")
  assert tab("#confirmed").inner_text() == "You have confirmed 3 boxes of 1 category."
  tab.press("Escape", "3")
  tab.page.reload()
  tab.settle()
  assert tab(".tile p").all_text_contents() == ["06.jpg", "07.jpg", "08.jpg"]
  tab.press("l")
  tab.click("Show all")
  expect(tab(".tile")).to_have_count(12)


@in_one_browser
def test_the_count_and_its_check(tab, index):
  expect(tab("#found")).to_have_text("Found in 1 photograph.")
  tab.click("Check the count")
  assert tab("#prompt").inner_text() == "Is there any “patch” here?"
  drawn = index.count("patch").pending
  tab.hurry(*["ArrowRight"] * drawn)
  expect(tab("#empty h2")).to_have_text("You skipped the whole check")
  tab.click("Answer them")
  for number in range(drawn):
    if number == 2:
      tab.page.reload()
      tab.settle()
      assert tab("#progress").inner_text() == f"Check: {drawn - 2} left to answer."
    tab.press("y" if int(tab("#visit-name").inner_text()[5:7]) % 2 else "n")
  assert tab("#empty h2").inner_text() == "The check is done"
  count = index.count("patch")
  assert count.checked == len(index.answers()) == drawn > 8
  assert stored(index) == []  # A yes confirms no box.
  expect(tab("#found")).to_have_text(f"Found in {count.confirmed} photographs.")
  missed = [round(total - count.confirmed) for total in (count.low, count.high)]
  wanted = "({} to {})".format(*missed) if missed[1] else "Probably none is missed."
  expect(tab("#missed")).to_contain_text(wanted)
  tab.press("1")
  cleared = {answer.digest for answer in index.answers() if not answer.categories}
  assert cleared and not cleared & {hit.digest for hit in tab.sheet}


def test_everything_can_be_reached_at_any_width(taught, open_tab, index):
  for name in ["sunflwer", "b", "c" * 30, LONG]:
    index.ask(Query(name, like=("leopard", "domestic cat", "margay")))
  index.mark(LONG, index.photos()[1][0], PATCH, "right")
  tab = open_tab(place=f"category={LONG}")
  tab.press("1")
  tab.drop({"name": "a.txt", "mimeType": "text/plain", "buffer": b"words"})
  expect(tab("#fault")).to_be_visible()  # It covers nothing.
  for width, height in ((1280, 800), (800, 600), (390, 844)):
    tab.page.set_viewport_size({"width": width, "height": height})
    for key in "231":
      tab.press(key)
      assert tab.covered() == [], (width, key)
  assert tab("#about").evaluate("(about) => about.scrollHeight <= about.clientHeight")
  assert tab("#asked").inner_text() == "like leopard; domestic cat; margay"


def test_the_rest_are_wrong_in_a_grid_that_scrolls(taught, open_tab, index):
  tab = open_tab(390, 600)
  tab.press("g", "r")  # The first eight were seen in the strip.
  assert len(stored(index)) == 8
  tab.click("The rest are wrong")  # It marks those that have been in view, and shows the others.
  assert 8 < len(stored(index)) < 16
  assert "You had not seen the other" in tab.said
  while (before := len(stored(index))) < 16:
    tab.click("The rest are wrong")
    assert len(stored(index)) > before
  assert stored(index) == ["wrong"] * 16
