import jax
import jax.numpy as jnp
import numpy as np
import pytest

from comparative_sim.core import Kernel, Roles, Terms, hinge, online
from comparative_sim.model.online import _train_online

LEVELS = 16
# Four groups of ten rows: the category's own, a similar one and two dissimilar ones.
SHARES = Roles(*np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0.2, 0.4, 0.4], [0, 0, 0.25, 0.75]]))
ROLES = Roles(*np.repeat(SHARES, 10, axis=1) / 10)
INTERSECTION, RBF = Kernel("intersection"), Kernel("rbf", gamma=2.0)


def rows_on_knots():
  """Rows [40, 6] for which the tables are exact."""
  rng = np.random.default_rng(0)
  levels = rng.integers(0, 9, (40, 6)) + np.repeat(8 * np.eye(4, 6), 10, axis=0)
  levels[0] = LEVELS
  return (levels / LEVELS) ** 2


ROWS = rows_on_knots()
GRAMS = {
  "intersection": np.minimum(ROWS[:, None], ROWS).sum(-1),
  "rbf": np.exp(-2 * np.square(ROWS[:, None] - ROWS).sum(-1)),
}


def printed(alpha, regularization):
  return Terms(0.25, 0.75, alpha, 0.0, 0.0, regularization)


def draw(weights, examples, pairs, steps, roles=ROLES):
  terms = jitted_draw(jax.random.key(0), roles, weights, examples, pairs, steps)
  return jax.tree.map(np.asarray, terms)


jitted_draw = jax.jit(online.draw, static_argnames="steps")


def train(kernel, categories, steps, total, budget=40, rows=ROWS, loss=hinge):
  """Trains categories given as (roles, weights, seed), as `fit` does, with T = N = `total`."""
  *fields, seeds = jax.tree.map(lambda *leaves: np.array(leaves, np.float32), *categories)
  keys = np.stack([0 * seeds, seeds], 1).astype(np.uint32)
  options = {"loss": loss, "steps": steps, "budget": budget}
  return np.asarray(_train_online(kernel, rows, float(total), *fields, keys, **options)[0])


def transcription(gram, terms, alpha, regularization, examples, pairs):
  """Eq. 4 and 7 in float64. Returns the coefficients after each step, and the margins."""
  a, history, margins = np.zeros(len(gram)), [], []
  signs = np.asarray(terms.signs)
  for i, ((first, second), (y, is_pair)) in enumerate(zip(terms.rows, signs, strict=True), 1):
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
  gram, terms = GRAMS[kernel.name], draw(printed(30.0, 0.5), 2.0, 3.0, 1000)
  history, margins = transcription(gram, terms, 30, 0.5, 2, 3)
  assert 0.1 < np.mean(margins < 1) < 0.9

  def step(state, term):
    state, info = online.step(state, term, ROWS, 0.5, kernel)
    return state, (online.machine(state).coefficients, info)

  start = online.init(ROWS, 40, LEVELS * (kernel is INTERSECTION))
  state, (coefficients, info) = jax.lax.scan(step, start, terms)
  np.testing.assert_allclose(coefficients, history, atol=1e-5)
  used = history[-1] != 0
  np.testing.assert_allclose(online.machine(state).centers[used], ROWS[used], rtol=1e-6)
  losses = np.eye(5)[terms.kind].T * terms.weight * np.maximum(0, 1 - margins)
  np.testing.assert_allclose(info.terms[:5], losses, atol=2e-3)
  norms = np.einsum("ip,pq,iq->i", history, gram, history)
  np.testing.assert_allclose(info.terms.regularization[1:], norms[:-1] / 4, rtol=2e-3)


def test_the_papers_constants_shrink_rightly_after_40000_steps():
  weights = printed(10.0, 5e-5)
  terms = draw(weights, 20_000.0, 20_000.0, 40_000)
  shrunk, unshrunk = (
    transcription(GRAMS["intersection"], terms, 10, regularization, 20_000, 20_000)[0][-1]
    for regularization in (5e-5, 0)
  )
  trained = train(INTERSECTION, [(ROLES, weights, 0)], 40_000, 20_000, loss=None)[0]
  assert np.abs(unshrunk / shrunk - 1).min() > 1e-4
  np.testing.assert_allclose(trained, shrunk, rtol=5e-6)


def test_terms_are_drawn_in_proportion():
  terms = draw(printed(10.0, 0.0), 300.0, 100.0, 40_000)
  group, is_pair = terms.rows // 10, terms.kind == Terms._fields.index("pairs")

  def shares(groups):
    return np.bincount(groups, minlength=4) / len(groups)

  assert is_pair.mean() == pytest.approx(0.25, abs=0.01)
  np.testing.assert_allclose(shares(group[is_pair, 0]), SHARES.similar)
  np.testing.assert_allclose(shares(group[is_pair, 1]), SHARES.dissimilar, atol=0.02)
  expected = 0.25 * SHARES.own + 0.75 * SHARES.others
  np.testing.assert_allclose(shares(group[~is_pair, 0]), expected, atol=0.01)
  np.testing.assert_array_equal(terms.signs[~is_pair, 0], np.where(group[~is_pair, 0], -1, 1))


def test_baseline_2_takes_similar_rows_as_positives():
  terms = draw(Terms(0.0, 0.0, 0.0, 1.0, 3.0, 0.0), 8.0, 8.0, 1000)
  np.testing.assert_array_equal(terms.signs[:, 0], np.where(terms.rows[:, 0] < 20, 1, -1))
  assert not terms.signs[:, 1].any()
  assert terms.rows[:, 0].min() == 10
  np.testing.assert_allclose(terms.weight, 4 / 8, rtol=1e-6)


def test_missing_roles_are_never_drawn():
  nothing = np.zeros(40)
  only_pairs = ROLES._replace(own=nothing, others=nothing)
  no_pairs = ROLES._replace(dissimilar=nothing, others=nothing)
  padding = Roles(nothing, nothing, nothing, nothing)
  categories = [(roles, printed(1.0, 0.1), 0) for roles in (only_pairs, no_pairs, padding)]
  signs = np.sign(train(INTERSECTION, categories, 1000, 5))
  np.testing.assert_array_equal(signs, np.repeat([[0, 1, -1, -1], [1, 0, 0, 0], [0] * 4], 10, 1))


def test_a_category_keeps_its_budget_and_ignores_its_neighbours_and_is_traced_once(monkeypatch):
  traces, step = [], online.step
  monkeypatch.setattr(online, "step", lambda *args: traces.append(1) or step(*args))
  first, second, other = ((ROLES, printed(a, 0.5), seed) for a, seed in [(30, 2), (30, 3), (9, 4)])
  together = train(RBF, [first, second], 1000, 2, budget=16)
  np.testing.assert_array_equal(np.count_nonzero(together, axis=1), 16)
  assert not np.allclose(*together)
  np.testing.assert_allclose(train(RBF, [second, other], 1000, 2, budget=16)[0], together[1])
  train(Kernel("rbf", 1.0), [first, other], 1000, 3, budget=16, rows=ROWS + 1)
  assert len(traces) == 1


def test_another_loss_and_schedule_set_the_size_of_a_step():
  term = jax.tree.map(lambda field: field[0], draw(Terms(own=1.0), 4.0, 0.0, 1000))
  options = {"margin_loss": lambda margin: jnp.exp(-3 * margin), "schedule": lambda _: 0.1}
  state, _ = jax.jit(lambda: online.step(online.init(ROWS, 8), term, ROWS, 0.0, RBF, **options))()
  centers, coefficients = jax.device_get(state.buffer)
  assert coefficients.sum() == pytest.approx(3 * 0.1 / 4)
  np.testing.assert_allclose(centers[coefficients.argmax()], ROWS[term.rows[0]])
  with pytest.raises(ValueError, match="budget"):
    online.init(ROWS, 0)


RNG = np.random.default_rng(0)
NUMBERS, AMOUNTS = RNG.integers(0, 40, 200), RNG.normal(size=200).astype(np.float32)
EXACT = np.bincount(NUMBERS, AMOUNTS, 40)


@jax.jit(static_argnums=0)
def fill(budget, numbers, amounts, uniforms):
  """Writes rows that hold their own number. Returns each row's coefficient [40]."""

  def write(state, entry):
    number, amount, uniform = entry
    return online.write(state, number, number[None] * 1.0, amount, uniform, 40), None

  state, _ = jax.lax.scan(write, online.init(ROWS[:, :1], budget), (numbers, amounts, uniforms))
  return jnp.zeros(40).at[state.buffer.centers[:, 0].astype(int)].add(state.buffer.coefficients)


def test_a_slot_for_every_row_loses_nothing():
  np.testing.assert_allclose(fill(10**9, NUMBERS, AMOUNTS, RNG.random(200)), EXACT, atol=1e-5)


@pytest.mark.parametrize(("budget", "used"), [(1, 1), (5, 5), (21, 16)])
def test_merges_keep_the_budget_and_are_unbiased(budget, used):
  uniforms = np.random.default_rng(1).random((4000, 200))
  runs = np.asarray(jax.vmap(lambda each: fill(budget, NUMBERS, AMOUNTS, each))(uniforms))
  assert np.count_nonzero(runs, axis=1).max() == used
  assert np.all(np.abs(runs.mean(0) - EXACT) <= 4.5 * runs.std(0) / np.sqrt(len(runs)) + 1e-5)


@pytest.mark.parametrize(
  ("last", "uniform", "expected"),
  [(-3, 0.7, [5, 0, -4]), (-3, 0.8, [5, 4, 0]), (0, 0.0, [5, 1, 0])],
)
def test_a_newcomer_merges_with_the_smallest_centre_unless_it_is_zero(last, uniform, expected):
  result = fill(2, np.arange(3), np.float32([5, 1, last]), np.full(3, uniform))
  np.testing.assert_array_equal(result[:3], expected)
