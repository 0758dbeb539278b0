import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from comparative_sim.core import Machine, tables

build = jax.jit(tables.build, static_argnames="levels")
score, error_bound = jax.jit(tables.score), jax.jit(tables.error_bound)


def histograms(count, seed):
  rng = np.random.default_rng(seed)
  return np.float32(rng.exponential(size=(count, 20)) * (rng.random((count, 20)) < 0.4))


def machine(*leading):
  return Machine(histograms(60, 0), np.random.default_rng(1).normal(size=(*leading, 60)))


def kernel_sum(model, rows):
  gram = np.minimum(rows[:, None], model.centers).sum(-1, dtype=np.float64)
  return np.inner(gram, model.coefficients)


@pytest.mark.parametrize("leading", [(), (3, 2)])
def test_scores_are_within_the_bound(leading):
  model, rows = machine(*leading), histograms(300, 2)
  built = build(model)
  scores, exact, bound = (
    score(built, rows),
    kernel_sum(model, rows),
    error_bound(model, built),
  )
  assert scores.shape == (300, *leading)
  assert bound.shape == leading
  assert np.all(np.abs(scores - exact) <= bound)
  assert np.all(bound < 0.2 * exact.std(axis=0))


def test_some_row_attains_the_bound():
  model = machine()
  built = build(model, levels=8)
  one_bin = (model.centers[:, None] * np.eye(20, dtype=np.float32)).reshape(-1, 20)
  errors = (score(built, one_bin) - kernel_sum(model, one_bin)).reshape(60, 20)
  worst = model.centers[[errors.argmax(0), errors.argmin(0)], np.arange(20)]
  attained = np.abs(score(built, worst) - kernel_sum(model, worst)).max()
  assert attained == pytest.approx(float(error_bound(model, built)), rel=1e-4)


def test_more_levels_lower_the_bound():
  coarse, fine = (error_bound(machine(), build(machine(), levels)) for levels in (16, 256))
  assert fine < coarse / 10


values = st.sampled_from(list(np.float32([0, 0, 1e-6, 0.01, 0.5, 1, 7])))


@given(
  hnp.arrays(np.float32, (5, 3), elements=values),
  hnp.arrays(np.float32, 5, elements=st.integers(-3, 3)),
  hnp.arrays(np.float32, (6, 3), elements=values),
  st.sampled_from([1, 5]),
)
def test_the_bound_holds_with_ties_empty_bins_and_rows_past_the_top(
  centers, coefficients, rows, levels
):
  model = Machine(centers, coefficients)
  built = build(model, levels)
  error = np.abs(score(built, rows) - kernel_sum(model, rows))
  assert error.max() <= error_bound(model, built) + 1e-4


def test_adding_centres_one_at_a_time_gives_the_same_tables():
  model, rows = machine(), histograms(5, 2)
  grown = tables.empty(model.centers, 8)
  for center, coefficient in zip(*model, strict=True):
    grown = tables.add(grown, center, coefficient)
  expected = score(build(model, 8), rows)
  np.testing.assert_allclose([score(grown, x) for x in rows], expected, atol=1e-4)


def test_bad_input_is_refused():
  with pytest.raises(ValueError, match="at least 1 level"):
    build(machine(), levels=0)
  with pytest.raises(ValueError, match="width, 20"):
    score(build(machine()), np.ones((1, 19)))
