"""Questions, sheets, best guesses, progress and the spot check, on a made-up season."""

import csv
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

import comparative_sim as cs
from tests.search import world

LISTED = ["a0", "b0", "c0"]
VISITS = [*LISTED * 6, "k1", "k1"]  # The last species is not on the checklist.
FRAMES = 3


@pytest.fixture(scope="module")
def built(tmp_path_factory):
  """A visit a day. A frame is called SPECIES-DAY-FRAME."""
  folder = tmp_path_factory.mktemp("season")
  (folder / "photos").mkdir()
  for day, name in enumerate(VISITS, 1):
    for frame in range(FRAMES):
      exif, time = Image.Exif(), f"2024:03:{day:02} 21:30:{frame:02}"
      exif[ExifTags.Base.Model] = "Trap"
      exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
      path = folder / f"photos/{name}-{day:02}-{frame}.png"
      world.picture(name, FRAMES * day + frame).save(path, exif=exif)
  index = cs.Index.build(folder / "photos", folder / "i", preset="whole", encoder=world.Network())
  (folder / "checklist.txt").write_text("\n".join([*LISTED, "Empty"]))
  index.ask_all(folder / "checklist.txt")
  return index


@pytest.fixture
def season(built, tmp_path):
  return cs.Index(shutil.copytree(built.path, tmp_path / "my.index"), encoder=world.Network())


def species(question):
  return question.frames[0].photo.id[:2]


def answer(index, questions):
  for question in questions:
    index.answer(question.digests, [species(question)])


def rows(index, **keywords):
  """Returns each photograph's categories, with whether a person gave them."""
  best, found = index.best(**keywords), {}
  for owner, name, is_marked in zip(best.owners, best.categories, best.is_marked, strict=True):
    found.setdefault(best.photographs[owner].photo.id, []).append((name, is_marked))
  return found


def digests(index, contains):
  return [digest for digest, _ in index.photos(0, 100, contains)]


def test_words_alone_name_every_photograph_but_decide_nothing(season, tmp_path):
  labels = season.label(out=tmp_path / "out")
  table = list(csv.DictReader((tmp_path / "out/best.csv").read_text().splitlines()))
  assert ",".join(table[0]) == "image,category,probability,source,time,camera,event"
  assert [row["category"] for row in table] == [
    name if name in LISTED else "unknown" for name in sorted(VISITS * FRAMES)
  ]
  assert all(0 < float(row["probability"]) < 1 and row["source"] == "model" for row in table)
  assert [each.category for each in labels.categories] == LISTED
  for each in labels.categories:
    assert set(each.decisions) == {"unsure"} and np.isnan(each.probabilities).all()
    assert each.count.low_events == 0 and each.count.high_events >= 6 and "words" in each.advice


def test_every_visit_is_asked_once_with_all_its_frames(season):
  asked = []
  while questions := season.questions(7):
    answer(season, questions)
    asked += questions
  assert sorted(d for question in asked for d in question.digests) == sorted(digests(season, ""))
  for question in asked:
    assert len(question.digests) == FRAMES
    assert question.digests == tuple(frame.digest for frame in question.frames)
    chances = [probability for _, probability in question.guesses]
    assert chances == sorted(chances, reverse=True)
  assert all(found == [(name[:2], True)] for name, found in rows(season).items())
  progress = season.progress()
  assert progress.named == progress.visits == len(VISITS)
  assert {each.category: each.count.sentence for each in progress.species}["k1"] == "2 visits"


def test_what_is_not_listed_is_asked_first_and_one_answer_teaches_it(season):
  questions = season.questions(4)
  assert species(questions[0]) == "k1"
  assert len(set(map(species, questions))) == 4
  answer(season, questions[:1])
  assert {found[0][0] for name, found in rows(season).items() if name[:2] == "k1"} == {"k1"}


def test_a_filter_does_not_cut_a_visit_and_skipped_visits_stay_out(season):
  where = cs.Filter(after="2024-03-19 21:30:02")
  first, second = season.questions(8, where)
  assert len(first.digests) == len(second.digests) == FRAMES
  assert season.questions(8, where, skip=first.digests[-1:]) == [second]
  assert season.visits([second.digests[1], "no digest", *first.digests]) == [second, first]


def test_a_frame_can_be_empty_or_hold_several_things(season):
  season.answer(digests(season, "a0-01"), ["a0", "b0"])
  season.answer(digests(season, "b0-02"), [])
  season.confirm(digests(season, "c0-03"), "c0", False)
  found = rows(season)
  assert sorted(found["a0-01-2.png"]) == [("a0", True), ("b0", True)]
  assert found["b0-02-0.png"] == [("empty", True)]
  assert [(name != "c0", is_marked) for name, is_marked in found["c0-03-0.png"]] == [(True, False)]
  assert season.progress().named == 2


def test_a_sheet_has_the_open_visits_of_one_guess(season):
  sheet = season.sheet("B0", 4)
  assert list(map(species, sheet)) == ["b0"] * 4
  assert [q.guesses[0] for q in sheet] == sorted((q.guesses[0] for q in sheet), reverse=True)
  answer(season, sheet)
  (b0,) = (each for each in season.progress().species if each.category == "b0")
  assert (len(season.sheet("b0")), b0.guessed, b0.count.confirmed_events) == (2, 2, 4)
  assert b0.count.low_events <= 6 <= b0.count.high_events < 12


def test_a_spot_check_lasts_and_a_skipped_visit_is_no_answer(season):
  few = {"label.draws": 8}
  drawn = season.spot_check(config=few)
  assert season.progress().accuracy.sentence == ""
  answer(season, drawn[:6])
  in_order = season.progress().accuracy
  again = cs.Index(season.path, encoder=world.Network()).spot_check(config=few)
  assert [question.event for question in again] == [question.event for question in drawn[6:]]
  assert (in_order.checked, in_order.pending) == (6, 2)
  assert 0 < in_order.low < in_order.estimate < in_order.high
  assert "of the rest are right" in in_order.sentence

  season.unanswer(drawn[0].digests + drawn[1].digests)
  answer(season, drawn[6:])
  assert season.progress().accuracy.low < in_order.low
  assert len(season.spot_check(more=True, config=few)) == 8


def test_a_spot_check_shows_wrong_guesses_and_says_less_after_other_answers(season):
  for number, question in enumerate(season.spot_check(config={"label.draws": 10})):
    season.answer(question.digests, [f"oddity {number}"])
  found = season.progress().accuracy
  assert (found.right, found.low) == (0, 0) and found.high <= 0.5
  answer(season, season.questions(5))
  assert season.progress().accuracy.high >= 2 * found.high
  assert season.spot_check() and season.progress().accuracy.checked == 0


def test_an_absent_species_is_probably_not_here(season):
  season.ask(cs.Query("m2"))
  answer(season, season.questions(8))
  count = season.count("m2")
  assert count.sentence.startswith("probably not here; at most") and count.high_events <= 4
  assert count.advice == ""


def test_bad_requests(season):
  with pytest.raises(cs.InputError, match="at least 1"):
    season.questions(0)
  with pytest.raises(cs.InputError, match="no category 'lynx'"):
    season.sheet("lynx")
  with pytest.raises(cs.InputError, match="spot check for empty"):
    season.check("empty")
  season.set_notes(None, {"spot_check": {"version": 2}})
  with pytest.raises(cs.InputError, match="Upgrade"):
    season.progress()
