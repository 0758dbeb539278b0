import itertools

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

from comparative_sim.evaluation import matching


@hypothesis.given(st.integers(0, 999), st.integers(0, 5), st.integers(0, 5))
def test_no_assignment_scores_higher(seed, regions, names):
  scores = np.random.default_rng(seed).normal(size=(regions, names)).round(1)
  given = matching.match(scores, seed)
  matched = np.flatnonzero(given != matching.UNMATCHED)
  assert len(set(given[matched])) == len(matched) == min(regions, names)
  wide = scores if regions <= names else scores.T
  best = max(
    sum(wide[row, column] for row, column in enumerate(columns))
    for columns in itertools.permutations(range(wide.shape[1]), len(wide))
  )
  assert scores[matched, given[matched]].sum() == pytest.approx(best)


@pytest.mark.parametrize("scores", [np.zeros((4, 4)), np.arange(4.0)[:, None] * np.ones(4)])
def test_ties_do_not_leak_the_order(scores):
  right = [matching.match(scores, seed) == np.arange(4) for seed in range(600)]
  assert np.mean(right, axis=0) == pytest.approx([0.25] * 4, abs=0.06)


def test_the_same_seed_breaks_ties_alike():
  np.testing.assert_array_equal(*(matching.match(np.zeros((9, 9)), 3) for _ in range(2)))
