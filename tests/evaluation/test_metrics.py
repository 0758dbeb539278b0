import itertools

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn import metrics as sk

from comparative_sim.evaluation import metrics


def reference(scores, positive, weights):
  return sk.roc_auc_score(positive, scores, sample_weight=weights)


@hypothesis.given(
  seed=st.integers(0, 10_000),
  rows=st.sampled_from([2, 9, 60, 3000]),
  share=st.sampled_from([0.001, 0.05, 0.5]),
  decimals=st.sampled_from([0, 1, 8]),
  offset=st.sampled_from([0, 1e6]),
  scale=st.sampled_from([1e-25, 1, 1e25]),
  dtype=st.sampled_from([np.float32, np.float64]),
)
@hypothesis.settings(max_examples=60)
def test_equals_scikit_learn(seed, rows, share, decimals, offset, scale, dtype):
  random = np.random.default_rng(seed)
  scores = ((random.normal(size=(rows, 3)).round(decimals) + offset) * scale).astype(dtype)
  positive = random.random((rows, 3)) < share
  positive[0], positive[1] = True, False
  weights = metrics.name_weights(random.integers(0, 7, rows).astype(str))
  expected = [reference(scores[:, k], positive[:, k], weights) for k in range(3)]
  np.testing.assert_allclose(metrics.balanced_auc(scores, positive, weights), expected, atol=1e-12)
  expected = [sk.average_precision_score(positive[:, k], scores[:, k]) for k in range(3)]
  np.testing.assert_allclose(metrics.average_precision(scores, positive), expected, atol=1e-12)


@hypothesis.given(
  st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=5), st.integers(1, 7)
)
def test_precision_at_k_is_the_mean_over_every_order_of_the_ties(regions, k):
  regions = [(1, True), *regions]
  ranked = (
    sorted(order, key=lambda region: -region[0]) for order in itertools.permutations(regions)
  )
  expected = np.mean([[is_true for _, is_true in order[:k]] for order in ranked])
  scores, positive = np.array(regions, float).T
  assert metrics.precision_at(scores[:, None], positive, k) == pytest.approx([expected])


def test_precision_at_10_is_scikit_learns_precision_of_the_top_ten():
  random = np.random.default_rng(0)
  positive = random.random(200) < 0.1
  scores = random.normal(size=(200, 4)) + positive[:, None]
  expected = [sk.precision_score(positive, column >= np.sort(column)[-10]) for column in scores.T]
  np.testing.assert_allclose(metrics.precision_at(scores, positive), expected)


@pytest.mark.parametrize("positives", [1, 2, 5])
def test_chance_is_the_mean_ap_of_every_order(positives):
  scores = np.array(list(itertools.permutations(range(5))), float).T
  expected = metrics.average_precision(scores, np.arange(5) < positives).mean()
  assert metrics.chance_average_precision(np.array(positives), 5) == pytest.approx(expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_one_label_vector_serves_every_column(order):
  random = np.random.default_rng(0)
  scores = np.asarray(random.normal(size=(1500, 19)), order=order)
  positive, weights = np.arange(1500) < 12, random.random(1500)
  expected = [reference(column, positive, weights) for column in scores.T]
  np.testing.assert_allclose(metrics.balanced_auc(scores, positive, weights), expected)


def test_infinite_scores_rank_first_and_last():
  scores = np.concatenate([[np.inf, -np.inf], np.arange(30.0), [np.inf, -np.inf]])
  positive, weights = np.arange(34) % 3 < 2, np.ones(34)
  expected = reference(scores.clip(-99, 99), positive, weights)
  assert metrics.balanced_auc(scores[:, None], positive, weights) == pytest.approx([expected])


def test_an_empty_side_or_a_missing_score_gives_nan():
  scores = np.array([[1, 1, np.nan, 1], [0, 0, 0, 1]])
  positive = np.array([[False, True, True, True], [False, True, False, False]])
  result = metrics.balanced_auc(scores, positive, np.ones(2))
  np.testing.assert_array_equal(result, [np.nan, np.nan, np.nan, 0.5])
  for metric in (metrics.average_precision, metrics.precision_at):
    np.testing.assert_array_equal(metric(scores, positive), [np.nan, 1, np.nan, 0.5])
  assert np.isnan(metrics.balanced_auc(np.zeros((0, 2)), np.zeros(0, bool), np.zeros(0))).all()


def test_every_name_weighs_one():
  assert metrics.name_weights(np.array(["a", "b", "a"])).tolist() == [0.5, 1, 0.5]


def test_corners_lie_on_scikit_learns_curve_and_are_thinned():
  random = np.random.default_rng(1)
  scores, weights = random.normal(size=900).round(2), random.random(900)
  false, true, _ = sk.roc_curve(
    np.arange(900) < 200, scores, sample_weight=weights, drop_intermediate=False
  )
  corners = metrics.roc(scores, np.arange(200), weights).corners(10)
  assert len(corners) == 20
  distances = np.abs(corners[:, None] - np.stack([false, true], 1)).sum(2)
  assert distances.min(1).max() < 1e-9
