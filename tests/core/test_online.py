import jax
import jax.numpy as jnp
import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.model.old import online
from comparative_sim.model.old.kernels import Kernel
from comparative_sim.model.old.objective import Groups, Roles, Weights

# Four groups of ten rows: the category's own, a similar one and two dissimilar ones.
GROUPS = Groups(np.arange(4) * 10, np.full(4, 10), np.full(4, 0.25))
ROLES = Roles(*np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0.2, 0.4, 0.4], [0, 0, 0.25, 0.75]]))
INTERSECTION, RBF = Kernel("intersection"), Kernel("rbf", gamma=2.0)


def rows_on_knots():
  """Rows [40, 6] for which the tables are exact."""
  rng = np.random.default_rng(0)
  levels = rng.integers(0, 9, (40, 6)) + np.repeat(8 * np.eye(4, 6), 10, axis=0)
  levels[0] = online.LEVELS
  return (levels / online.LEVELS) ** 2


ROWS = rows_on_knots()
GRAMS = {
  "intersection": np.minimum(ROWS[:, None], ROWS).sum(-1),
  "rbf": np.exp(-2 * np.square(ROWS[:, None] - ROWS).sum(-1)),
}


def printed(alpha, regularization):
  return Weights(0.25, 0.75, alpha, 0.0, 0.0, regularization)


def draw(weights, examples, pairs, steps, roles=ROLES):
  return jax.tree.map(
    np.asarray, jitted_draw(jax.random.key(0), GROUPS, roles, weights, examples, pairs, steps)
  )


jitted_draw = jax.jit(online.draw, static_argnames="steps")


def train(kernel, categories, steps, budget=40, rows=ROWS):
  """Trains categories given as (roles, weights, T, N, seed)."""
  *fields, seeds = jax.tree.map(lambda *leaves: np.array(leaves, np.float32), *categories)
  keys = jax.vmap(jax.random.key)(seeds.astype(np.int32))
  return np.asarray(online.train(kernel, rows, GROUPS, *fields, keys, steps=steps, budget=budget))


def transcription(gram, terms, alpha, regularization, examples, pairs):
  """Eq. 4 and 7 in float64. Returns the coefficients after each step, and the margins."""
  a, history, margins = np.zeros(len(gram)), [], []
  for i, ((first, second), (y, is_pair)) in enumerate(zip(terms.rows, terms.signs, strict=True), 1):
    eta = 1 / (i + 100)
    margin = a @ (gram[first] - gram[second]) if is_pair else y * (a @ gram[first])
    a = (1 - regularization * eta) * a
    if margin < 1 and is_pair:
      a[first] += alpha * eta / pairs
      a[second] -= alpha * eta / pairs
    elif margin < 1:
      a[first] += eta / examples * float(y)
    history.append(a)
    margins.append(margin)
  return np.array(history), np.array(margins)


@pytest.mark.parametrize("kernel", [INTERSECTION, RBF], ids=lambda kernel: kernel.name)
def test_every_step_equals_the_printed_equations(kernel):
  weights, rows = printed(30.0, 0.5), jnp.asarray(ROWS)
  terms = draw(weights, 2.0, 3.0, 1000)
  history, margins = transcription(GRAMS[kernel.name], terms, 30, 0.5, 2, 3)
  assert 0.1 < np.mean(margins < 1) < 0.9

  def step(state, term):
    margin = online.margin(state, term, kernel, rows)
    state = online.update(state, term, margin < 1, 0.5, rows)
    return state, (online.coefficients(state, 40), margin)

  _, steps = jax.lax.scan(step, online.init(kernel, rows, 40), terms)
  np.testing.assert_allclose(steps[0], history, atol=1e-5)
  np.testing.assert_allclose(steps[1], margins, atol=1e-4)
  trained = train(kernel, [(ROLES, weights, 2, 3, 0)], 1000)
  np.testing.assert_allclose(trained[0], history[-1], atol=1e-5)


def test_the_papers_constants_shrink_rightly_after_40000_steps():
  weights = printed(10.0, 5e-5)
  terms = draw(weights, 20_000.0, 20_000.0, 40_000)
  shrunk, unshrunk = (
    transcription(GRAMS["intersection"], terms, 10, regularization, 20_000, 20_000)[0][-1]
    for regularization in (5e-5, 0)
  )
  trained = train(INTERSECTION, [(ROLES, weights, 20_000, 20_000, 0)], 40_000)[0]
  assert np.abs(unshrunk / shrunk - 1).min() > 1e-4
  np.testing.assert_allclose(trained, shrunk, rtol=5e-6)


def test_terms_are_drawn_in_proportion():
  terms = draw(printed(10.0, 0.0), 300.0, 100.0, 40_000)
  group, is_pair = terms.rows // 10, terms.signs[:, 1] != 0

  def shares(groups):
    return np.bincount(groups, minlength=4) / len(groups)

  assert is_pair.mean() == pytest.approx(0.25, abs=0.01)
  np.testing.assert_allclose(shares(group[is_pair, 0]), ROLES.similar)
  np.testing.assert_allclose(shares(group[is_pair, 1]), ROLES.dissimilar, atol=0.02)
  expected = 0.25 * ROLES.own + 0.75 * ROLES.others
  np.testing.assert_allclose(shares(group[~is_pair, 0]), expected, atol=0.01)
  np.testing.assert_array_equal(terms.signs[~is_pair, 0], np.where(group[~is_pair, 0], -1, 1))


def test_baseline_2_takes_similar_rows_as_positives():
  terms = draw(Weights(0.0, 0.0, 0.0, 1.0, 3.0, 0.0), 8.0, 8.0, 1000)
  np.testing.assert_array_equal(terms.signs[:, 0], np.where(terms.rows[:, 0] < 20, 1, -1))
  assert not terms.signs[:, 1].any()
  assert terms.rows[:, 0].min() == 10
  np.testing.assert_allclose(terms.weight, 4 / 8)


def test_missing_roles_are_never_drawn():
  nothing = np.zeros(4)
  only_pairs = ROLES._replace(own=nothing, others=nothing)
  no_pairs = ROLES._replace(dissimilar=nothing, others=nothing)
  padding = Roles(nothing, nothing, nothing, nothing)
  categories = [(roles, printed(1.0, 0.1), 5, 5, 0) for roles in (only_pairs, no_pairs, padding)]
  signs = np.sign(train(INTERSECTION, categories, 1000))
  np.testing.assert_array_equal(signs, np.repeat([[0, 1, -1, -1], [1, 0, 0, 0], nothing], 10, 1))


@pytest.mark.parametrize("kernel", [INTERSECTION, RBF], ids=lambda kernel: kernel.name)
def test_alone_equals_in_a_batch_and_keeps_the_budget(kernel):
  # Alone, the first cannot reach its margin, so F is not evaluated. In the batch it is.
  categories = [
    (ROLES, printed(10.0, 5e-5), 20_000, 20_000, 1),
    (ROLES, printed(30.0, 0.5), 2, 3, 2),
    (ROLES, printed(30.0, 0.5), 2, 3, 3),
  ]
  together = train(kernel, categories, 1000, budget=16)
  np.testing.assert_array_equal(np.count_nonzero(together, axis=1), 16)
  assert not np.allclose(together[1], together[2])
  for category, expected in zip(categories, together, strict=True):
    np.testing.assert_allclose(train(kernel, [category], 1000, budget=16)[0], expected, rtol=1e-5)


def test_the_step_is_traced_once(monkeypatch):
  traces, update = [], online.update
  monkeypatch.setattr(online, "update", lambda *args: traces.append(1) or update(*args))
  for seed in range(3):
    category = (ROLES, printed(30.0 + seed, 0.1 * seed), 2 + seed, 3, seed)
    train(Kernel("rbf", 1.0 + seed), [category] * 3, 1000, budget=24, rows=ROWS + seed)
  assert len(traces) == 1


@pytest.mark.parametrize(
  ("regularization", "budget", "word"), [(200, 8, "lambda"), (0, 0, "budget")]
)
def test_impossible_settings_are_refused(regularization, budget, word):
  with pytest.raises(InputError, match=word):
    train(RBF, [(ROLES, printed(1.0, regularization), 2, 3, 0)], 1000, budget)
