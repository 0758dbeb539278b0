import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn import metrics

from comparative_sim.evaluation import auc


def reference(scores, positive, weights):
  return metrics.roc_auc_score(positive, scores, sample_weight=weights)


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
  weights = auc.name_weights(random.integers(0, 7, rows).astype(str))
  expected = [reference(scores[:, k], positive[:, k], weights) for k in range(3)]
  np.testing.assert_allclose(auc.balanced_auc(scores, positive, weights), expected, atol=1e-12)


@pytest.mark.parametrize("order", ["C", "F"])
def test_one_label_vector_serves_every_column(order):
  random = np.random.default_rng(0)
  scores = np.asarray(random.normal(size=(1500, 19)), order=order)
  positive, weights = np.arange(1500) < 12, random.random(1500)
  expected = [reference(column, positive, weights) for column in scores.T]
  np.testing.assert_allclose(auc.balanced_auc(scores, positive, weights), expected)


def test_infinite_scores_rank_first_and_last():
  scores = np.concatenate([[np.inf, -np.inf], np.arange(30.0), [np.inf, -np.inf]])
  positive, weights = np.arange(34) % 3 < 2, np.ones(34)
  expected = reference(scores.clip(-99, 99), positive, weights)
  assert auc.balanced_auc(scores[:, None], positive, weights) == pytest.approx([expected])


def test_an_empty_side_or_a_missing_score_gives_nan():
  scores = np.array([[1, 1, np.nan, 1], [0, 0, 0, 1]])
  positive = np.array([[False, True, True, True], [False, True, False, False]])
  result = auc.balanced_auc(scores, positive, np.ones(2))
  np.testing.assert_array_equal(result, [np.nan, np.nan, np.nan, 0.5])
  assert np.isnan(auc.balanced_auc(np.zeros((0, 2)), np.zeros(0, bool), np.zeros(0))).all()


def test_every_name_weighs_one():
  assert auc.name_weights(np.array(["a", "b", "a"])).tolist() == [0.5, 1, 0.5]


def test_corners_lie_on_scikit_learns_curve_and_are_thinned():
  random = np.random.default_rng(1)
  scores, weights = random.normal(size=900).round(2), random.random(900)
  false, true, _ = metrics.roc_curve(
    np.arange(900) < 200, scores, sample_weight=weights, drop_intermediate=False
  )
  corners = auc.roc(scores, np.arange(200), weights).corners(10)
  assert len(corners) == 20
  distances = np.abs(corners[:, None] - np.stack([false, true], 1)).sum(2)
  assert distances.min(1).max() < 1e-9
