"""`Index.check` and `Index.count`, where the true number is known."""

import pytest

import comparative_sim as cs
from tests.search import world

QUICK = {"label.draws": 12}


def answer(index, category, hits, holds):
  for hit in hits:
    index.confirm(hit.digest, category, holds(hit.photo.id))


def teach(index, category="a0"):
  world.mark(index, category, "right", "a0", 3)
  for relative in ("a1", "b0", "c0"):
    world.mark(index, category, "wrong", relative, 2)


def test_a_check_favours_the_likely_and_narrows_the_interval(species):
  teach(species)
  before, drawn = species.count("a0"), species.check("a0")
  assert len({hit.digest for hit in drawn} - {mark.digest for mark in species.marks()}) == 30
  found = world.species_of(drawn).count("a0")
  assert found >= 2  # Of the 3 that are left. A uniform draw would find 0.2.
  answer(species, "a0", drawn, lambda name: name.startswith("a0"))
  after = species.count("a0")
  assert (before.checked, after.checked, after.confirmed) == (0, 30, 3 + found)
  assert before.low <= 6 <= before.high
  assert after.low <= 6 <= after.high and after.high - after.low < before.high - before.low


@pytest.mark.parametrize("families", ["lmnop", "dfhjl", "egikm"])
def test_a_check_reveals_what_the_marks_did_not_teach(species, families):
  """A third of the collection is the category, and the marks show one species of it."""
  teach(species, world.UNKNOWN)
  holds = lambda name: name.startswith("a0") or name[0] in families  # noqa: E731
  before = species.count(world.UNKNOWN)
  answer(species, world.UNKNOWN, species.check(world.UNKNOWN), holds)
  after = species.count(world.UNKNOWN)
  assert before.low == 3 and 2 * after.confirmed < after.low < 126
  assert after.estimate > before.estimate
  # The second check draws the kin of the first one's surprises, which must still count as such.
  answer(species, world.UNKNOWN, species.check(world.UNKNOWN), holds)
  (labelled,) = species.label().categories
  assert 80 < labelled.count.high < 250


@pytest.mark.xfail(strict=True, reason="Unmarked looks come in clusters, which the count ignores.")
def test_a_checked_interval_holds_what_the_marks_did_not_teach(species):
  teach(species, world.UNKNOWN)
  holds = lambda name: name.startswith("a0") or name[0] in "lmnop"  # noqa: E731
  answer(species, world.UNKNOWN, species.check(world.UNKNOWN), holds)
  count = species.count(world.UNKNOWN)
  assert count.low <= 126 <= count.high


def test_finds_that_a_person_chose_to_confirm_give_no_floor(species):
  species.ask(cs.Query("a0"))
  for relative in ("a0", "a1", "a2"):
    species.confirm([digest for digest, _ in species.photos(0, 4, f"{relative}-")], "a0", True)
  count = species.count("a0")
  assert count.low == count.confirmed == 12 < count.high


def test_a_check_gives_a_count_without_any_find(species):
  answer(species, world.UNKNOWN, species.check(world.UNKNOWN), lambda _: False)
  count = species.count(world.UNKNOWN)
  assert count.low == 0 and 0 < count.high < 0.12 * len(species)
  assert count.sentence == f"probably not here; at most {count.high} visits"


def test_draws_stay_until_they_are_answered(species):
  teach(species)
  first = species.check("a0", config=QUICK)
  answer(species, "a0", first[:5], lambda _: False)
  species.rename("a0", "serval")
  again = cs.Index(species.path, encoder=world.Network()).check("serval", config=QUICK)
  assert {hit.digest for hit in again} == {hit.digest for hit in first[5:]}
  assert (species.count("serval").checked, species.count("serval").pending) == (5, 7)
  more = species.check("serval", more=True, config=QUICK)
  assert (len(more), more[:7]) == (12, again)
  species.unanswer(first[0].digest)
  assert species.count("serval").checked == 4


def test_a_wrong_box_answers_a_check_only_if_it_comes_after_the_draw(scenes):
  hit = scenes.search("serval", top=1).hits[0]
  scenes.mark("serval", hit.digest, hit.box, "wrong")
  drawn = scenes.check("serval")
  assert len(drawn) == len(scenes) and scenes.count("serval").checked == 0
  for hit in drawn:
    scenes.mark("serval", hit.digest, hit.box, "right" if hit.photo.id < "05" else "wrong")
  assert scenes.count("serval")[:6] == (5, 5, len(scenes), 5, 5, 5)
  assert scenes.check("serval") == []


def test_the_checks_of_a_later_release_are_refused(species):
  teach(species)
  species.set_notes("a0", {"check": {"version": 2}})
  with pytest.raises(cs.InputError, match="Upgrade"):
    species.count("a0")
