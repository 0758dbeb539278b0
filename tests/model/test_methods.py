"""The method, its baselines and its control, as term weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import comparative_sim as cs
from comparative_sim.annotations.similarity import Likeness
from comparative_sim.model import problem, sample
from comparative_sim.model.problem import Setting
from tests.model import world
from tests.model.world import SIMILAR, TEST, TRAIN

# Eq. 3 gives 4 / (1 + 1/3) = 3 with no example, and 4 / (1 + 3) = 1 with ten.
SETTING = Setting(0.01, A=4, B=np.log(3) / 5, C=5, example_weight=1, negative_weight=1)


@pytest.mark.parametrize(
  ("method", "weighting", "expected"),
  [
    ("comparative", "balanced", {"own": [0, 1], "others": [0, 1], "pairs": [3, 1]}),
    ("baseline1", "balanced", {"own": [0, 1], "others": [0, 1]}),
    ("baseline2", "balanced", {"own": [0, 1], "similar": [3, 1], "dissimilar": [3, 2]}),
    ("comparative", "printed", {"own": [0, 0.1], "others": [1, 0.9], "pairs": [3, 1]}),
    ("baseline1", "printed", {"own": [0, 0.1], "others": [1, 0.9]}),
    ("baseline2", "printed", {"own": [0, 0.1], "similar": [3, 1], "dissimilar": [1, 0.9]}),
  ],
)
def test_term_weights_with_no_example_and_with_ten_of_a_hundred(method, weighting, expected):
  weights = problem.weights(method, SETTING, np.array([0, 10]), 100, weighting)
  for term, value in weights._asdict().items():
    np.testing.assert_allclose(value, (expected | {"regularization": 0.01}).get(term, 0))


def test_the_example_and_negative_weights_scale_their_terms():
  setting = SETTING._replace(example_weight=0.3, negative_weight=2)
  weights = problem.weights("comparative", setting, np.array([10]), 100, "balanced")
  np.testing.assert_allclose([weights.own, weights.others, weights.pairs], [[0.3], [2], [1]])


def test_baseline1_ignores_likeness():
  misled = world.fit({"tiger": "oak"}, methods=world.ALL_METHODS)
  assert world.auc(misled, "tiger", method="baseline1") > 0.95
  assert world.scores(misled, "tiger", TEST.of("oak"), method="baseline1").mean() < 0.4
  assert world.scores(misled, "tiger", TEST.of("oak"), method="baseline2").mean() > 0.6


def test_baseline1_guesses_when_it_has_no_example():
  def guess(features, seed=0):
    similar = {"serval": "cat", "caracal": "cat"}
    model = world.fit(similar, methods=world.ALL_METHODS, seed=seed)
    return cs.score(model, features, method="baseline1")

  guesses = guess(TEST.features)
  assert stats.kstest(guesses.ravel(), "uniform").pvalue > 0.01
  assert abs(np.corrcoef(guesses.T)[0, 1]) < 0.25
  assert abs(np.corrcoef(guesses[:, 0], guess(TEST.features, seed=1)[:, 0])[0, 1]) < 0.25
  np.testing.assert_array_equal(guess(TEST.features[::-2]), guesses[::-2])


def test_class_means_are_similar_plus_own_minus_all():
  model = world.fit(methods=world.ALL_METHODS, kernel="linear", A=2, B=0, example_weight=1)
  means = {name: TRAIN.of(name).mean(0) for name in np.unique(TRAIN.names)}
  own = means.pop("tiger")
  similar = np.mean([means[name] for name in SIMILAR["tiger"]], axis=0)
  direction = own + similar - 2 * np.mean(list(means.values()), axis=0)
  low, high = np.quantile(TRAIN.features @ direction, [0, 1])
  np.testing.assert_allclose(
    world.scores(model, "tiger", method="class_means"),
    (TEST.features @ direction - low) / (high - low),
    atol=1e-3,
  )


def test_only_the_comparative_method_is_discounted():
  discounted = world.fit(methods=world.ALL_METHODS, discount=0.3)
  for method in world.ALL_METHODS:
    with_it, without = (
      cs.score(m, TEST.features, method=method) for m in (discounted, world.model())
    )
    assert np.allclose(with_it, without, atol=1e-5) == (method != "comparative")
  assert discounted.discount["baseline2_discounted"] == [0.3, 0.3]


@given(st.lists(st.lists(st.integers(0, 5), min_size=6, max_size=6), min_size=1, max_size=3))
def test_even_quantiles_draw_each_row_as_often_as_its_group_says(counts):
  sizes = np.array([3, 8, 4, 12, 6, 3])
  group = np.repeat(range(6), sizes)
  distributions = np.float32(counts / np.sum(counts, 1, keepdims=True).clip(1))
  quantiles = np.tile(np.linspace(0, 1, 10_000), (len(counts), 1))
  chances = np.random.default_rng(0).dirichlet(np.ones(len(group)))
  within = chances / np.bincount(group, chances)[group]
  groups = problem.Groups(None, sizes, np.r_[0, chances.cumsum()], {}, None)
  for distribution, rows in zip(distributions, groups.at(distributions, quantiles), strict=True):
    assert (group[rows] == groups.holding(rows)).all()
    if distribution.any():
      shares = np.bincount(rows, minlength=len(group)) / 10_000
      np.testing.assert_allclose(shares, distribution[group] * within, atol=3e-4)
      assert distribution[group[rows]].all()


def test_a_tasks_work_does_not_grow_with_the_names_that_it_does_not_mention():
  names = np.repeat([f"name {number}" for number in range(1000)], np.arange(1000) % 3 + 1)
  kept, _ = sample.draw(sample.RegionLabels(names, names, names), 4096, 0, with_contents=False)
  groups = problem.by_name(kept, "balanced", 0)
  todo = [
    problem.CategoryTask("name 0", Likeness(("name 5", "name 999")), 1),
    problem.CategoryTask("new", Likeness(("name 70",), ("name 71", "name 300")), 0),
    problem.CategoryTask("name 8", Likeness(("name 5",)), 3, rivals=("name 20", "name 5")),
  ]
  merged = groups.merged(todo)
  assert len(merged.sizes) < 20
  expected, found = (each.per_row(np.array(problem.roles(todo, each))) for each in (groups, merged))
  np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_papers_recipe_learns_from_likeness():
  config = cs.get_config("paper", tune=False, steps=2000, methods="comparative")
  model = cs.fit(*TRAIN, SIMILAR, config=config)
  assert world.auc(model, "serval", against=["horse", "hen", "oak", "goose"]) > 0.9


def test_leaving_f_unread_changes_nothing():
  paper = cs.get_config("paper", tune=False, steps=2000, methods="comparative", A=20)
  unread, read = (cs.fit(*TRAIN, SIMILAR, config=paper, loss=f) for f in (None, cs.core.hinge))
  assert np.isnan(unread.history.pairs).all()  # No margin could reach 1, so F was never read.
  np.testing.assert_allclose(unread.machine.coefficients, read.machine.coefficients, atol=1e-8)
  # With F near 0 every loss is near 1, so a term is about its weight: alpha = 20 / 2.
  assert read.history.pairs.mean() == pytest.approx(10, rel=0.05)
  assert (read.history.own + read.history.others).mean() == pytest.approx(1, rel=0.05)


def test_the_online_solver_refuses_a_lambda_that_would_overflow():
  with pytest.raises(cs.InputError, match="lambda of at most 4"):
    world.fit(solver="online", regularization=200)
