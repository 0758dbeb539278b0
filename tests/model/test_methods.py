"""The method, its baselines and its control, as term weights."""

import numpy as np
import pytest
from scipy import stats

import comparative_sim as cs
from comparative_sim.model import methods
from comparative_sim.model.methods import Recipe, Setting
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
  weights = methods.weights(Recipe(method, SETTING), np.array([0, 10]), 100, weighting)
  for term, value in weights._asdict().items():
    np.testing.assert_allclose(value, (expected | {"regularization": 0.01}).get(term, 0))


def test_the_example_and_negative_weights_scale_their_terms():
  setting = SETTING._replace(example_weight=0.3, negative_weight=2)
  weights = methods.weights(Recipe("comparative", setting), np.array([10]), 100, "balanced")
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


def test_the_papers_recipe_learns_from_likeness():
  config = cs.get_config("paper", tune=False, steps=2000, methods="comparative")
  model = cs.fit(*TRAIN, SIMILAR, config=config)
  assert world.auc(model, "serval", against=["horse", "hen", "oak", "goose"]) > 0.9
