import jax
import numpy as np
import pytest

from comparative_sim.model.old import slots

NUM_ROWS = 50
RNG = np.random.default_rng(0)
ROWS, AMOUNTS = RNG.integers(0, NUM_ROWS, 200), RNG.normal(size=200).astype(np.float32)
EXACT = np.bincount(ROWS, AMOUNTS, NUM_ROWS)


def fill(budget, rows, amounts, luck):
  def write(buffer, entry):
    return slots.write(buffer, *entry), None

  buffer, _ = jax.lax.scan(write, slots.empty(budget, NUM_ROWS), (rows, amounts, luck))
  return slots.scatter(buffer, NUM_ROWS)


@pytest.mark.parametrize("budget", [NUM_ROWS, 10**9])
def test_a_slot_for_every_row_loses_nothing(budget):
  np.testing.assert_allclose(fill(budget, ROWS, AMOUNTS, RNG.random(200)), EXACT, atol=1e-5)


@pytest.mark.parametrize(("budget", "used"), [(1, 1), (5, 5), (16, 16), (21, 16)])
def test_merges_keep_the_budget_and_are_unbiased(budget, used):
  luck = np.random.default_rng(1).random((4000, 200))
  runs = np.asarray(jax.vmap(lambda luck: fill(budget, ROWS, AMOUNTS, luck))(luck))
  assert np.count_nonzero(runs, axis=1).max() == used
  assert np.all(np.abs(runs.mean(0) - EXACT) <= 4.5 * runs.std(0) / np.sqrt(len(runs)) + 1e-5)


@pytest.mark.parametrize(("luck", "expected"), [(0.7, [5, 0, -4]), (0.8, [5, 4, 0])])
def test_a_newcomer_merges_with_the_smallest_centre(luck, expected):
  result = fill(2, np.arange(3), np.float32([5, 1, -3]), np.full(3, luck))
  np.testing.assert_array_equal(result[:3], expected)


def test_an_amount_of_zero_changes_nothing():
  result = fill(1, np.array([3, 4]), np.float32([-2, 0]), np.zeros(2))
  np.testing.assert_array_equal(result, -2 * np.eye(NUM_ROWS)[3])
