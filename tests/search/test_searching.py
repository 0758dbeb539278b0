"""What holds of any search, with boxes from the tiny networks or with whole photographs."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import comparative_sim as cs
from tests.index.helpers import draw, picture
from tests.search import world
from tests.search.world import SPECIES, scores

NAMES = st.sampled_from([*SPECIES[:8], world.UNKNOWN])
SOURCES = {"like": "dog; fox", "description": "small and spotted", "examples": [picture(99)]}


def photographs(found):
  return {name for name, _ in found}


@given(NAMES, st.lists(NAMES, max_size=3), st.integers(1, 70), st.booleans())
def test_scores_fall_and_fewer_hits_are_the_first_of_more(built_species, name, like, top, by_event):
  few, more = (
    built_species.search(name, like=like, top=count, by_event=by_event).hits for count in (top, 80)
  )
  assert [(hit.digest, hit.score) for hit in few] == [(h.digest, h.score) for h in more[:top]]
  assert len({hit.digest for hit in more}) == 80
  assert (np.diff([hit.score for hit in more]) <= 0).all()


@given(st.permutations(["a1", "a2", "k0"]))
@settings(max_examples=4)
def test_the_order_of_likes_does_not_matter(built_species, like):
  found, expected = (
    [hit.score for hit in built_species.search("a0", like=each).hits]
    for each in (like, sorted(like))
  )
  assert found == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.tuples(st.sampled_from(["right", "wrong", "similar"]), st.integers(0, 23))))
@settings(max_examples=10)
def test_no_marked_hit_comes_back_and_any_marks_can_be_taken_back(built_scenes, verdicts):
  before = built_scenes.search("cat", top=24).hits
  try:
    for verdict, number in verdicts:
      built_scenes.mark("Cat", before[number].digest, before[number].box, verdict)
    marks, found = built_scenes.marks(), scores(built_scenes, "cat")
    assert np.isfinite(list(found.values())).all()
    assert not found.keys() & {(mark.image, mark.box) for mark in marks}
    assert not photographs(found) & {mark.image for mark in marks if mark.verdict == "right"}
  finally:
    for mark in built_scenes.marks():
      built_scenes.unmark(mark.id)
    after = built_scenes.search("cat", top=24).hits
    for query in built_scenes.queries():  # Other tests share this index.
      built_scenes.forget(query.category)
  assert after == before


def test_a_confirmed_photograph_can_be_searched_for_more(scenes):
  hit = scenes.search("cat").hits[0]
  scenes.mark("cat", hit.digest, hit.box, "right")
  assert "1 photograph with a confirmed hit" in " ".join(scenes.search("cat").notes)
  found = scores(scenes, "cat", keep_confirmed=True)
  assert hit.photo.id in photographs(found)
  assert (hit.photo.id, hit.box) not in found


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_counts_and_is_enough_by_itself(built_scenes, source):
  given = {source: SOURCES[source]}
  assert scores(built_scenes, "cat", **given) != scores(built_scenes, "cat")
  found = scores(built_scenes, "X-17", use_name=False, **given)
  assert found == scores(built_scenes, "Y-18", use_name=False, **given)
  hits = built_scenes.search("X-17", use_name=False, **given).hits
  phrases = {"like": "its likeness to ", "description": "your descr", "examples": "your examples"}
  said = " ".join(reason for hit in hits for reason in hit.reasons)
  assert [key for key, phrase in phrases.items() if phrase in said] == [source]
  assert "its name" not in said


def test_stored_words_are_used_until_the_category_is_forgotten(species):
  plain = scores(species, "a0")
  species.ask(cs.Query("a0", unlike="a1"))
  assert scores(species, "a0") == scores(species, "a0", unlike=["a1"]) != plain
  assert scores(species, "a0", unlike=()) == plain
  species.add_example("a0", world.picture("a0"))
  species.forget("A0")
  assert scores(species, "a0") == plain


def test_a_copy_shows_once_and_a_deleted_file_not_at_all(tmp_path):
  for number in range(3):
    draw(tmp_path / f"photos/{number}.png", number)
  shutil.copy(tmp_path / "photos/0.png", tmp_path / "photos/copy.png")
  index = cs.Index.build(tmp_path / "photos", tmp_path / "my.index", preset="whole")
  (tmp_path / "photos/1.png").unlink()
  found = index.search("cat")
  assert sorted(hit.photo.id for hit in found.hits) == ["0.png", "2.png"]
  assert any("gone" in note and "1.png" in note for note in found.notes)


def test_a_lone_photograph_can_be_searched(tmp_path):
  photos = world.save(tmp_path / "photos", ["a0"], [0])
  index = cs.Index.build(photos, tmp_path / "my.index", preset="whole", encoder=world.Network())
  (hit,) = index.search("a0", like="a1", examples=[world.picture("a0")]).hits
  assert np.isfinite(hit.score)


def test_a_name_must_fit_the_text_model_but_a_description_need_not(built_scenes):
  words = "a rather small and very round spotted thing with four legs, " * 2 + "and a tail"
  with pytest.raises(cs.InputError, match="too long for the text model"):
    built_scenes.search(words)
  whole, cut = (scores(built_scenes, "cat", description=text) for text in (words, words[:-5]))
  assert whole != cut


@pytest.mark.parametrize(
  ("keywords", "message"),
  [
    ({"category": "?!"}, "has no word in it"),
    ({"like": "..."}, "has no word in it"),
    ({"category": " "}, "needs a name"),
    ({"use_name": False, "unlike": "a1"}, "nothing to go on"),
    ({"like": "a1", "unlike": "A1"}, "both like and unlike"),
    ({"top": 0}, "at least 1"),
    ({"config": {"search.crop_csot": 1}}, "no config key.*search.crop_cost"),
    ({"config": {"search.gamma": "steep"}}, "must be a number"),
    ({"config": {"search.views.gamma": 8}}, "'search.views.gamma' was removed"),
    ({"config": {"search.view_weight": 1}}, "'search.view_weight' was removed"),
    ({"config": {"kernel": np.dot}}, "'kernel' has no effect here.*'search.kernel'"),
    ({"config": {"label.yes": 0.9}}, "'label.yes' has no effect here"),
    ({"config": "paper"}, "has no effect here"),
  ],
)
def test_a_bad_question_gets_one_message(built_species, keywords, message):
  with pytest.raises(cs.InputError, match=message):
    built_species.search(**{"category": "a0"} | keywords)


@pytest.mark.parametrize(
  ("result", "message"),
  [
    (np.ones(world.SIZE), "a row for each input"),
    (np.ones((1, 5)), "vectors of 5 numbers"),
    (np.full((1, world.SIZE), np.nan), "NaN"),
  ],
  ids=["flat", "short", "nan"],
)
def test_a_faulty_encoder_gets_one_message(built_species, result, message):
  for method, examples in (("embed_texts", None), ("embed_images", [world.picture("a0", 99)])):
    setattr(network := world.Network(), method, lambda inputs: result)
    with pytest.raises(cs.InputError, match=f"made up's {method}.*{message}"):
      cs.Index(built_species.path, encoder=network).search("a0", examples=examples)


def test_an_index_needs_the_encoder_that_made_it(built_species):
  (other := world.Network()).name = "another"
  for encoder in (other, None):
    with pytest.raises(cs.InputError, match="made up"):
      cs.Index(built_species.path, encoder=encoder).search("a0")
