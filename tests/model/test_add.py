"""One more category in a trained model."""

import dataclasses

import jax
import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.annotations.similarity import Likeness
from comparative_sim.model import add as adding
from comparative_sim.model import score
from tests.model import world
from tests.model.world import SIMILAR, TEST, TRAIN

LIKE = SIMILAR["serval"]
OTHERS = {name: like for name, like in SIMILAR.items() if name != "serval"}
FOUND = world.draw({"serval": 12, "cat": 6, "leopard": 6}, seed=2)
SERVALS, MISTAKES = FOUND.of("serval"), FOUND.without("serval").features


@pytest.fixture(scope="module")
def model():
  return world.fit(OTHERS)


def test_adding_equals_having_listed_it(model):
  grown = cs.add(model, "serval", "leopard; cat")
  assert grown.categories == (*OTHERS, "serval")
  np.testing.assert_allclose(
    world.scores(grown, "serval"), world.scores(world.model(), "serval"), atol=1e-4
  )


@pytest.mark.parametrize(
  "overrides", [{}, {"discount": 0.3}, {"solver": "online", "table_levels": 16}]
)
def test_the_old_model_and_the_other_scores_do_not_change(overrides):
  model = world.fit(OTHERS, **overrides)
  before = cs.score(model, TEST.features)
  grown = cs.add(model, "serval", LIKE, examples=SERVALS, counterexamples=MISTAKES)
  # On a GPU, the order of a sum depends on the number of categories.
  rounding = 0 if jax.default_backend() == "cpu" else 1e-6
  np.testing.assert_allclose(cs.score(grown, TEST.features)[:, :-1], before, rtol=0, atol=rounding)
  np.testing.assert_array_equal(cs.score(model, TEST.features), before)
  assert len(model.general.rows) == len(TRAIN.names)


def test_examples_count_fully_even_in_bins_that_no_centre_fills():
  features = TRAIN.features * (np.arange(world.WIDTH) != 16)  # The serval's own bin.
  model = world.fit(OTHERS, TRAIN._replace(features=features))
  example = np.eye(world.WIDTH)[16:17]
  grown = cs.add(model, "serval", examples=example)
  assert grown.examples[-1] == 1
  assert world.scores(grown, "serval", example) == pytest.approx(1, abs=1e-4)
  assert world.auc(grown, "serval") > 0.85


def test_examples_do_as_well_as_in_a_new_fit(model):
  grown = cs.add(model, "serval", LIKE, examples=SERVALS)
  features = np.concatenate([TRAIN.features, SERVALS])
  refitted = world.fit(regions=world.Regions(features, [*TRAIN.names, *["serval"] * 12]))
  assert world.auc(grown, "serval") > world.auc(refitted, "serval") - 0.02


def test_counterexamples_fall(model):
  mistakes = TEST.of("tiger")
  plain = cs.add(model, "serval", LIKE)
  corrected = cs.add(model, "serval", LIKE, counterexamples=mistakes[:4])
  before, after = (world.scores(m, "serval", mistakes[4:]).mean() for m in (plain, corrected))
  # The bound was 0.1 while marks had half of the negatives' weight. That steered searches away
  # from the category itself, so they have 15%, and the fall is about 0.09.
  assert after < before - 0.07
  assert corrected.examples[-1] == 0


def test_examples_add_up_and_count_once(model):
  first = cs.add(model, "serval", LIKE, examples=SERVALS[:5])
  second = cs.add(first, "Serval", examples=SERVALS[3:], overwrite=True)
  at_once = cs.add(model, "serval", LIKE, examples=SERVALS)
  assert second.categories == at_once.categories
  assert second.examples[-1] == 12
  assert second.added == ("serval",)
  assert len(second.machine.centers) == len(at_once.machine.centers)  # Free slots are used again.
  np.testing.assert_allclose(*(cs.score(m, TEST.features) for m in (second, at_once)), atol=1e-5)


def test_a_later_judgement_replaces_an_earlier_one(model):
  wrong = cs.add(model, "serval", LIKE, examples=SERVALS[1:], counterexamples=SERVALS[:1])
  mended = cs.add(
    wrong, "serval", examples=SERVALS[:1], counterexamples=SERVALS[1:3], overwrite=True
  )
  assert (wrong.examples[-1], mended.examples[-1]) == (11, 10)
  np.testing.assert_array_equal(
    mended.general.rows[list(mended.sample.rejected["serval"])], SERVALS[1:3]
  )


def test_a_forgotten_mark_leaves_no_trace_in_its_category_and_changes_no_other(model):
  rows = {"general": np.r_[SERVALS[:3], MISTAKES[:2]]}
  examples = adding.Examples(rows, np.arange(5) < 3, keys=list("abcde"))
  first = adding.add(model, adding.Addition("serval", LIKE), examples)
  both = cs.add(first, "caracal", "serval")
  forgotten = adding.forget(both, "Serval", list("bcd"))
  retrained = adding.add(forgotten, adding.Addition("serval"))
  expected = cs.add(model, "serval", LIKE, examples=SERVALS[:1], counterexamples=MISTAKES[1:2])
  assert retrained.examples[-2] == 1
  np.testing.assert_allclose(*(world.scores(m, "serval") for m in (retrained, expected)), atol=1e-5)
  np.testing.assert_array_equal(*(world.scores(m, "caracal") for m in (retrained, both)))


def test_a_key_finds_its_example_again_although_the_features_differ(model):
  def judged(model, rows, is_right):
    examples = adding.Examples({"general": rows}, np.array(is_right), keys=["a", "b"])
    return adding.add(model, adding.Addition("serval", LIKE), examples)

  changed = judged(judged(model, SERVALS[:2], [True, True]), SERVALS[:2] * 1.001, [True, False])
  assert (changed.examples[-1], len(changed.sample.names)) == (1, len(TRAIN.names) + 2)
  forgotten = adding.forget(changed, "serval", keys=["a"])
  assert [adding.has(forgotten, key) for key in "ab"] == [False, True]


def test_a_lookalike_ranks_below_the_examples_and_above_a_wrong_hit(model):
  rows = np.concatenate([SERVALS[:2], TEST.of("oak")[:4]])
  is_right = np.arange(6) < 2

  def level(is_similar, name):
    judged = adding.Examples({"general": rows}, is_right, is_similar=is_similar)
    grown = adding.add(model, adding.Addition("serval", LIKE), judged)
    return world.scores(grown, "serval", TEST.of(name)[4:]).mean()

  assert level(None, "oak") + 0.1 < level(~is_right, "oak") < level(~is_right, "serval") - 0.1


def test_an_added_category_can_be_a_prototype(model):
  grown = cs.add(cs.add(model, "serval", examples=SERVALS), "caracal", "serval")
  scores = world.scores(grown, "caracal")
  assert TEST.names[scores.argmax()] == "serval"


def test_overwriting_changes_one_column_and_keeps_its_examples(model):
  changed = cs.add(model, "TIGER", ["oak"], unlike="cat", overwrite=True)
  column = model.categories.index("tiger")
  assert changed.categories == model.categories
  assert changed.table[column].aspects == {"general": Likeness(("oak",), ("cat",))}
  assert changed.examples[column] == 12
  differs = (cs.score(changed, TEST.features) != cs.score(model, TEST.features)).any(0)
  assert np.flatnonzero(differs).tolist() == [column]


def test_numbers_serve_as_names():
  model = world.fit({99: 0}, TRAIN._replace(names=np.unique(TRAIN.names, return_inverse=True)[1]))
  grown = cs.add(model, 100, 0, unlike=np.array([1, 2]))
  assert grown.table[-1].aspects == {"general": Likeness(("0",), ("1", "2"))}


def test_a_new_likeness_drops_the_aspects_of_the_old_one():
  described = {name: world.aspect(TRAIN.features, name) for name in ("general", "shape")}
  similar = {"serval": {"general": "cat", "shape": "oak"}, "okapi": {"shape": "horse"}}
  model = world.learn(world.problem(described, similar))
  features, columns = dict.fromkeys(described, TEST.features), np.arange(2)

  kept = adding.add(model, adding.Addition("serval", description="a cat"))
  assert kept.table[0] == dataclasses.replace(model.table[0], description="a cat")
  replaced = adding.add(model, adding.Addition("serval", "leopard"))
  shape = score.by_aspect(replaced, features, columns, ["comparative"])[0]["comparative"]["shape"]
  assert np.isnan(shape).all(0).tolist() == [True, False]


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"category": "Tiger"}, "already has 'Tiger'.*overwrite=True"),
    ({"category": " "}, "category is empty"),
    ({"like": "lepard"}, "'serval', in `like`: 'lepard' is not a name.*nearest.*'leopard'"),
    ({"unlike": "oka"}, "`unlike`: 'oka' is not a name.*'oak'"),
    ({"unlike": "cat"}, "both similar and dissimilar"),
    ({"like": "serval"}, "like itself"),
    ({"like": ()}, "Say what it is like"),
    ({"like": (), "examples": SERVALS[:0]}, "Say what it is like"),
    ({"like": (), "examples": []}, "Say what it is like"),
    ({"like": SERVALS}, "pass them as `examples`"),
    ({"like": set(TRAIN.names)}, "nothing to tell it apart from"),
    ({"examples": SERVALS[:, 1:]}, "trained on 24 features.*have 23"),
    ({"examples": SERVALS, "counterexamples": SERVALS[:, 1:]}, "trained on 24 features"),
    ({"counterexamples": SERVALS * np.nan}, "`counterexamples` has nan"),
    ({"examples": -SERVALS}, "negative values"),
  ],
)
def test_a_bad_request_gets_one_message(model, changes, message):
  with pytest.raises(cs.InputError, match=message):
    cs.add(model, **{"category": "serval", "like": LIKE} | changes)
