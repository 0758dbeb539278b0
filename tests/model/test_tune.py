"""Validation episodes, and the settings that are chosen on them."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import comparative_sim as cs
from comparative_sim.model import problem, score, tune
from comparative_sim.model.problem import Setting
from comparative_sim.model.sample import RegionLabels
from comparative_sim.model.trainer import Solver
from tests.model import world
from tests.model.world import SIMILAR, TEST, TRAIN, TUNED


@pytest.fixture(scope="module")
def plan():
  return tune.validation(world.problem(), 256, None, 0)


@pytest.fixture(scope="module")
def tuned():
  return world.learn(world.problem(), **TUNED, discount=None)


@given(st.lists(st.integers(0, 14), min_size=8, max_size=8), st.integers(1, 4), st.integers(0, 99))
def test_episodes_can_be_trained_and_judged_on_separate_images(examples, per_image, seed):
  counts = dict.fromkeys(world.COMMON, 6) | dict(zip(SIMILAR, examples, strict=True))
  names = world.draw(counts, seed).names
  rows = np.arange(len(names))
  labels = RegionLabels(names, (rows // per_image).astype(str), rows)
  plan = tune.validation(dataclasses.replace(world.problem(), labels=labels), 256, None, seed)
  if plan is None:
    return
  assert len(plan.categories) >= tune.MIN_CATEGORIES
  assert not set(plan.training.labels.images) & set(plan.held_out.images)
  assert plan.positive.any(0).all() and not plan.positive.all(0).any()
  for category, shots, positive in zip(
    plan.training.table, plan.shots, plan.positive.T, strict=True
  ):
    assert shots <= np.sum(plan.training.labels.names == category.name)
    np.testing.assert_array_equal(positive, plan.held_out.names == category.name)


def test_an_episode_sees_its_shots_and_no_other_example(plan):
  kept, _ = plan.training.sample(4096, 0)
  groups = problem.by_name(kept, "balanced", 0, plan.categories)
  todo = list(tune.Trials(plan, "general", 4096, 1, Solver.of(world.model().config)).tasks.values())
  roles = groups.per_row(np.array(problem.roles(todo, groups))) > 0
  assert set(plan.shots) >= {0, 1, 2, 5}
  for column, task in enumerate(todo):
    own, *other_roles = roles[:, column, kept.names[groups.order] == task.name]
    assert own.sum() == plan.shots[column]
    assert not np.any(other_roles)


def test_every_method_gets_its_own_setting_from_the_grid(tuned):
  assert "no clear gain from a discount" in tuned.notes[0]  # It has too few categories.
  assert not np.any(list(tuned.discount.values()))
  assert tuple(tuned.general.settings) == world.ALL_METHODS
  for method in ("comparative", "baseline1", "baseline2"):
    assert tuned.general.settings[method].regularization in TUNED["tuning.regularizations"]
  assert world.auc(tuned, "goose") > 0.8  # It has a single example.


def test_tuning_trusts_examples_over_a_false_table():
  false = dict(zip(SIMILAR, np.roll(list(SIMILAR.values()), 2, axis=0), strict=True))
  misled = world.fit(false, **TUNED)
  setting = misled.general.settings["comparative"]
  assert cs.core.alpha(np.array(5), setting.A, setting.B, setting.C) < 1


@pytest.mark.parametrize(
  ("best_alphas", "is_flat"), [((3, 3, 3, 3), True), ((3, 3, 1, 0.3), False)]
)
def test_the_curve_follows_the_best_alpha_at_each_number_of_examples(best_alphas, is_flat):
  shots, strengths, alphas = np.array([0, 1, 5, 10]), [0.1, 0.01], [0.3, 1, 3]
  closeness = -np.abs(np.log(np.divide.outer(best_alphas, alphas)))
  best = tune.best_curve(np.stack([closeness - 1, closeness], 1), shots, strengths, alphas)
  assert best["regularization"] == 0.01
  assert (best["B"] == 0) == is_flat
  found = cs.core.alpha(shots, best["A"], best["B"], best["C"])
  np.testing.assert_allclose(found, best_alphas, atol=0.6)


@pytest.fixture
def confused(plan, monkeypatch):
  """Half of each episode's negatives, which outscore its positives."""
  monkeypatch.setattr(tune, "MIN_DISCOUNT_CATEGORIES", 5)
  return ~plan.positive & (np.arange(len(plan.positive)) % 2 == 0)[:, None]


def test_the_discount_is_used_only_if_it_helps(plan, confused):
  fused = plan.positive * 0.5 + confused * 0.75
  assert min(tune.discount(fused, confused * 1.0, plan)) > 0.25
  assert tune.discount(fused, plan.positive * 1.0, plan) == [0, 0]
  without, with_some = tune.discount(fused, np.where(plan.shots, plan.positive, confused), plan)
  assert without > 0.25 and with_some == 0


def test_the_discount_needs_enough_categories_and_a_gain_beyond_its_error(
  plan, confused, monkeypatch
):
  fused = plan.positive * 0.5 + confused * 0.75
  first, second = (np.array([c.name == n for c in plan.training.table]) for n in ("owl", "swan"))
  # One category gains, and another loses a little.
  shaken = second * plan.positive * (plan.positive.cumsum(0) == 1) * 9.0
  assert tune.discount(fused, first * confused + shaken, plan) == [0, 0]
  monkeypatch.setattr(tune, "MIN_DISCOUNT_CATEGORIES", len(plan.categories) + 1)
  assert tune.discount(fused, confused * 1.0, plan) == [0, 0]


def test_a_discount_that_sinks_categories_below_their_prototypes_is_refused(
  plan, confused, monkeypatch
):
  names = plan.held_out.names
  near = np.stack([np.isin(names, SIMILAR[c.name]) for c in plan.training.table], 1)
  far = ~near & ~plan.positive
  fused, confidence = plan.positive * 0.5 + near * 0.48 + far * 0.6, plan.positive * 0.5 + far
  assert tune.discount(fused, confidence, plan) == [0, 0]
  monkeypatch.setattr(tune, "_MOST_PROTOTYPE_LOSS", 1)
  assert min(tune.discount(fused, confidence, plan)) > 0


def test_no_test_region_affects_the_model(tuned):
  features = np.concatenate([TRAIN.features, np.full_like(TEST.features, np.nan)])
  blind = world.learn(world.problem({"general": world.aspect(features)}), **TUNED, discount=None)
  for method in tuned.methods:
    found, expected = (
      score.final(model, {"general": TEST.features}, np.arange(len(SIMILAR)), method)
      for model in (blind, tuned)
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("names", [("serval", "goose"), ("goose", "tiger", "owl", "swan")])
def test_with_too_few_categories_it_says_so_and_uses_the_defaults(names, caplog):
  model = world.fit({name: SIMILAR[name] for name in names}, tune=True)
  assert model.general.settings == {"comparative": Setting.of(model.config)}
  assert "nothing was tuned" in model.notes[0]
  assert model.notes[0] in caplog.text


def test_a_single_image_cannot_be_validated_on():
  config = world.SMALL | {"tune": True}
  model = cs.fit(*TRAIN, SIMILAR, images=np.zeros(len(TRAIN.names)), config=config)
  assert "nothing was tuned" in model.notes[0]
