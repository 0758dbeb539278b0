"""What words and marks mean, on made-up species and with the default settings."""

import numpy as np
import pytest

import comparative_sim as cs
from tests.search import world
from tests.search.world import EACH, SPECIES, UNKNOWN, by_species, species_of

FAMILY, STRANGERS = SPECIES[:4], SPECIES[4:]


def first(index, category, count=EACH, **keywords):
  return species_of(index.search(category, top=count, **keywords).hits)


def test_a_good_name_finds_its_species_with_or_without_likes(built_species):
  for like in ("", "a1; a2", "k0", "unheard of"):
    assert first(built_species, "a0", like=like) == ["a0"] * EACH


def test_one_example_finds_a_species_whatever_its_name(built_species):
  for words in ({"use_name": False}, {}, {"like": "a1"}):
    assert first(built_species, UNKNOWN, examples=[world.picture("a0")], **words) == ["a0"] * EACH


def test_own_is_above_similar_and_with_no_example_similar_is_above_the_rest(species):
  world.mark(species, "x", "right", "a0")
  world.mark(species, "x", "similar", "k0", 3)
  found = by_species(species, "x", use_name=False)
  assert max(found, key=found.get) == "a0"
  species.unmark(species.marks("x")[0].id)
  found = by_species(species, "x", use_name=False)
  assert np.mean([found[name] for name in ("k1", "k2", "k3")]) > max(map(found.get, SPECIES[:40]))


def test_a_similar_mark_teaches_more_than_a_wrong_one(species):
  def lead(verdict):
    world.mark(species, UNKNOWN, verdict, "a1", 3)
    found = by_species(species, UNKNOWN)
    return found["a0"] - np.mean([found[name] for name in STRANGERS if name in found])

  hits = species.search(UNKNOWN, top=12).hits
  for hit, name in zip(hits, species_of(hits), strict=True):
    if name in STRANGERS:
      species.mark(UNKNOWN, hit.digest, hit.box, "wrong")
  assert lead("similar") > lead("wrong") + 1


@pytest.mark.parametrize("use_name", [False, True])
def test_a_like_means_near_it_but_not_it(built_species, use_name):
  found = by_species(built_species, UNKNOWN, like="a1; a2", use_name=use_name)
  assert set(sorted(found, key=found.get)[-2:]) == {"a0", "a3"}


@pytest.mark.parametrize("likes", [0, 1, 12])
def test_a_like_helps_however_many_photographs_it_has(likes, tmp_path):
  photos = world.save(tmp_path / "photos", FAMILY[:1] + FAMILY[2:], [0])
  world.save(photos, STRANGERS, range(3))
  world.save(photos, ["a1"], range(likes))
  index = cs.Index.build(photos, tmp_path / "my.index", preset="whole", encoder=world.Network())
  assert set(first(index, "x", 3, like="a1", use_name=False)) == {"a0", "a2", "a3"}
  assert first(index, "a0", 1, like="a1") == ["a0"]


def test_a_misleading_name_loses_trust_to_the_likes(species):
  species.ask(cs.Query("k0", like="a1; a2; a3"))  # The person means a0.
  assert first(species, "k0", 1) == ["k0"]
  for _ in range(3):
    hits = species.search("k0", top=4).hits
    for hit, name in zip(hits, species_of(hits), strict=True):
      if name != "a0":
        species.mark("k0", hit.digest, hit.box, "wrong")
  assert first(species, "k0", 1) == ["a0"]


def test_misleading_likes_lose_trust_to_the_name(species):
  def lead():
    found = by_species(species, "a0 b0 c0 d0 e0", like="k1")
    return found["a0"] - found["k3"]

  before = lead()
  world.mark(species, "a0 b0 c0 d0 e0", "wrong", "k0", 4)
  assert lead() > before + 0.5


def test_finds_of_a_like_do_not_discredit_a_name_that_claims_them_too(species):
  def doubt():
    (search,) = species.learn([cs.Query("a0 a1", like="a1")])
    return search.scorer.trained.doubts[0, 0]

  before = doubt()
  world.mark(species, "a1", "right", "a1", 3)
  assert doubt() == pytest.approx(before, abs=0.01)
  world.mark(species, "a0 a1", "wrong", "a0", 3)
  assert doubt() > before + 0.1


def test_another_category_is_a_rival_until_it_is_forgotten(species):
  alone = by_species(species, "a0")
  species.ask(cs.Query("a1"))
  found = by_species(species, "a0")
  assert found["a1"] < alone["a1"] - 1
  assert found["a1"] < 0 < found["a0"] == max(found.values())
  species.forget("a1")
  assert by_species(species, "a0") == alone


def test_a_table_brings_the_same_rivals_as_stored_categories(species):
  table = species.search_all([cs.Query("a0"), cs.Query("a1")], top=30)[0].hits
  species.ask(cs.Query("a1"))
  expected = [hit.score for hit in species.search("a0", top=30).hits]
  assert [hit.score for hit in table] == pytest.approx(expected, abs=1e-3)


def test_a_synonym_or_an_unreadable_name_is_no_rival(species):
  alone = by_species(species, "a0")
  species.ask(cs.Query("the a0"))
  world.mark(species, "?", "wrong", "a1")
  assert by_species(species, "a0") == pytest.approx(alone, abs=1e-3)


def test_an_unlike_lowers_what_it_names(built_species):
  before, after = (by_species(built_species, "a0", unlike=unlike) for unlike in ("", "a1"))
  assert min(SPECIES, key=lambda name: after[name] - before[name]) == "a1"


def test_a_description_says_what_the_name_does_not(built_species):
  assert first(built_species, "x", description="much as c2", use_name=False) == ["c2"] * EACH
  before, after = (by_species(built_species, "a0", description=text) for text in ("", "c2"))
  assert max(SPECIES, key=lambda name: after[name] - before[name]) == "c2"


def test_the_first_hits_are_spread_while_every_mark_is_a_miss(species):
  def kinds():
    return len(set(first(species, "x", 4, like="a1; k1", use_name=False)))

  before = kinds()
  world.mark(species, "x", "wrong", "p0")
  assert kinds() == 4 > before
  world.mark(species, "x", "right", "a0")
  assert kinds() == 1


def test_a_find_of_one_category_counts_against_another(species):
  before = by_species(species, "a0 a1")
  world.mark(species, "?", "right", "a1", 3)
  after = by_species(species, "a0 a1")
  assert after["a0"] - after["a1"] > before["a0"] - before["a1"] + 3


def test_an_answer_teaches_and_its_photograph_is_not_offered_again(species):
  digests = [digest for digest, _ in species.photos(0, 2, "k0-")]
  species.answer(digests, [UNKNOWN])
  assert first(species, UNKNOWN, EACH - 2) == ["k0"] * (EACH - 2)
  for category in (UNKNOWN, "k0"):
    assert not {hit.digest for hit in species.search(category, top=999).hits} & set(digests)


def test_a_common_like_does_not_displace_a_rare_name(tmp_path):
  photos = world.save(tmp_path / "photos", ["a0", "a2"], [0, 1])
  world.save(photos, ["a1"], range(24))
  world.save(photos, STRANGERS, [0])
  index = cs.Index.build(photos, tmp_path / "my.index", preset="whole", encoder=world.Network())
  assert first(index, "a0", 2, like="a1") == ["a0"] * 2


def test_a_weak_name_gets_a_note_that_says_what_helps(species):
  assert not species.search("a0").notes
  (note,) = species.search(UNKNOWN).notes
  assert f"{UNKNOWN!r} seems to mean little" in note
  assert "--like" in note
  (note,) = species.search(UNKNOWN, like="a1").notes
  assert "example" in note
  assert "--like" not in note
  assert not species.search(UNKNOWN, like="a1", use_name=False).notes
  assert not species.search(UNKNOWN, examples=[world.picture("a0")]).notes


@pytest.mark.parametrize(
  ("words", "warns"),
  [
    ({"category": "a0 without spots"}, True),
    ({"category": "a0", "description": "it isn't striped"}, True),
    ({"category": "a0", "like": "Katze ohne Streifen"}, True),
    ({"category": "a0 forget me not"}, False),
    ({"category": "a0 with a knot"}, False),
    ({"category": "a0 no. 5"}, False),
    ({"category": "not named", "like": "a1", "use_name": False}, False),
  ],
  ids=str,
)
def test_a_negation_gets_a_note_that_points_to_unlike(built_species, words, warns):
  assert any("--unlike" in note for note in built_species.search(**words, top=1).notes) == warns


def test_each_hit_says_what_raised_it(species):
  def reasons(category, of, **keywords):
    hits = species.search(category, top=60, **keywords).hits
    return hits[species_of(hits).index(of)].reasons

  assert reasons("a0", "a0", like="k1")[0] == "its name"
  assert "its likeness to k1" not in reasons("a0", "a0", like="k1")
  assert reasons(UNKNOWN, "k0", like="k1")[0] == "its likeness to k1"
  for name in ("a", "k"):
    assert reasons("x", f"{name}0", like="a1; k1", use_name=False) == (f"its likeness to {name}1",)
  assert reasons("x", "c2", description="c2", use_name=False)[0] == "your description"
  assert reasons("a0", "k0", examples=[world.picture("k0")])[0] == "your examples"
  world.mark(species, "x", "similar", "a1", 2)
  assert reasons("x", "a0", use_name=False) == ("what you marked as similar",)
