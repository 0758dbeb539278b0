import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from comparative_sim import core
from comparative_sim.core import Kernel, Machine, Roles, Terms, Weighted, nystrom
from comparative_sim.model.problem import Groups
from comparative_sim.model.projected import NystromTrainer
from comparative_sim.model.trainer import Chunk, Solver

KERNEL = Kernel("intersection")
# The category's own group, two similar ones and three dissimilar ones.
SIZES = np.array([3, 8, 4, 12, 6, 3])
GROUP = np.repeat(np.arange(6), SIZES)
ROWS = np.random.default_rng(0).gamma(
  1 + 2 * np.eye(6, 12)[GROUP] + np.eye(12)[0] * (GROUP < 3)[:, None]
)
ROWS /= ROWS.sum(1, keepdims=True)
GRAM = np.minimum(ROWS[:, None], ROWS).sum(-1)
PARTS = Roles(
  *np.array([[1, 0, 0, 0, 0, 0], [0, 1, 1, 0, 0, 0], [0, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1]])
)
MASS = {"balanced": np.full(6, 1 / 6), "printed": SIZES / SIZES.sum()}
COMPARATIVE = Terms(1, 1, 2, 0, 0, 0.3)


def roles(weighting, parts=PARTS):
  masses = (part * MASS[weighting] for part in parts)
  return Roles(*(mass / (mass.sum() or 1) for mass in masses))


def whole_batch(rows, roles, prior=0.0):
  return Roles(*(Weighted(rows, (role / SIZES)[GROUP], prior) for role in roles))


def train(weighting, categories, steps):
  """Trains (roles, [weights], seed) on the minibatches of `fit`. Returns coefficients [C, S, P]."""
  numbers = np.arange(len(ROWS))
  cumulative = np.r_[0, np.cumsum((MASS[weighting] / SIZES)[GROUP])]
  groups = Groups(numbers, SIZES, cumulative, {}, numbers)
  solver = Solver("projected", weighting, len(ROWS), steps, bias=0, seed=0)
  all_roles, weights, seeds = (np.array(field, "f") for field in zip(*categories, strict=True))
  keys = np.array([np.random.default_rng(int(seed)).integers(2**32, size=3) for seed in seeds])
  by_role, by_term = all_roles.transpose(1, 0, 2), weights.transpose(2, 0, 1)
  chunk = Chunk(groups, Roles(*by_role), Terms(*by_term), keys)
  trainer = NystromTrainer(KERNEL, np.float32(ROWS), groups, len(ROWS), solver)
  return next(trainer.solve([chunk]))[0]


@jax.jit(static_argnames=("optimizer", "margin_loss"))
def descend(centers, weights, optimizer, margin_loss=core.hinge):
  """200 steps on all rows, as a user of the core would take them."""
  basis = nystrom.basis(KERNEL, centers)
  features = core.score(basis, ROWS, KERNEL)
  optimizer = optimizer or nystrom.sgd(weights, jnp.mean(features**2, 0), 200)
  batch = whole_batch(features, roles("balanced"))

  def step(state, _):
    return core.step(state, batch, weights, optimizer, margin_loss)

  state, info = jax.lax.scan(step, core.init(len(centers), optimizer), length=200)
  return nystrom.machine(state, basis), info


def hinge_terms(roles, weights):
  """Eq. 2's loss as sum_t costs[t] max(0, 1 - signs[t] . F), for F on every row."""
  own, similar, others, dissimilar = ((role / SIZES)[GROUP] for role in roles)
  eye = np.eye(len(GROUP))
  signs = np.vstack([eye, -eye, (eye[:, None] - eye).reshape(-1, len(eye))])
  costs = np.concatenate(
    [
      weights.own * own + weights.similar * similar,
      weights.others * others + weights.dissimilar * dissimilar,
      weights.pairs * np.outer(similar, dissimilar).ravel(),
    ]
  )
  return signs[costs > 0], costs[costs > 0]


def equation_2(coefficients, roles, weights):
  signs, costs = hinge_terms(roles, weights)
  scores = GRAM @ coefficients
  return (
    costs @ np.maximum(0, 1 - signs @ scores) + weights.regularization / 2 * coefficients @ scores
  )


def exact_minimum(roles, weights):
  """Solves the dual, whose value is a lower bound, and checks that the primal meets it."""
  signs, costs = hinge_terms(roles, weights)
  quadratic = costs[:, None] * (signs @ GRAM @ signs.T) * costs / weights.regularization
  dual = optimize.minimize(
    lambda u: (u @ quadratic @ u / 2 - costs @ u, quadratic @ u - costs),
    np.zeros(len(costs)),
    jac=True,
    bounds=[(0, 1)] * len(costs),
    options={"ftol": 0, "gtol": 1e-10},
  )
  coefficients = (costs * dual.x) @ signs / weights.regularization
  assert equation_2(coefficients, roles, weights) == pytest.approx(-dual.fun, rel=1e-3)
  return -dual.fun


@pytest.mark.parametrize(
  ("weighting", "steps", "tolerance", "settings"),
  [
    ("balanced", 32, 0.01, [COMPARATIVE]),
    (
      "balanced",
      2000,
      0.01,
      [
        Terms(0.3, 0.3, 1, 0, 0, 0.01),
        Terms(1, 1, 0, 0, 0, 0.03),
        Terms(1, 0, 0, 1, 2, 0.03),
      ],
    ),
    (
      "printed",
      2000,
      0.05,
      [
        Terms(3 / 36, 33 / 36, alpha, 0, 0, lam)
        for alpha, lam in [(0.03, 1e-3), (1, 1e-2), (0, 1e-2)]
      ],
    ),
  ],
)
def test_the_objective_is_close_to_the_exact_minimum(weighting, steps, tolerance, settings):
  found = train(weighting, [(roles(weighting), settings, 0)], steps)[0]
  for coefficients, weights in zip(found, settings, strict=True):
    best = exact_minimum(roles(weighting), weights)
    assert best <= equation_2(coefficients, roles(weighting), weights) <= (1 + tolerance) * best


def test_a_machine_does_not_depend_on_its_neighbours_or_on_other_settings():
  unseen = roles("balanced", PARTS._replace(own=np.zeros(6)))
  settings = [Terms(0, 0, 1, 0, 0, 0.1), COMPARATIVE]
  batch = train("balanced", [(unseen, settings, 1), (roles("balanced"), settings, 2)], 32)
  alone = train("balanced", [(roles("balanced"), [COMPARATIVE], 2)], 32)
  np.testing.assert_allclose(GRAM @ batch[1, 1], GRAM @ alone[0, 0], atol=1e-4)
  assert np.abs(GRAM @ (batch[0, 1] - batch[1, 1])).max() > 0.1


def test_the_key_decides_the_machine():
  first, again, other = (
    train("balanced", [(roles("balanced"), [COMPARATIVE], seed)], 32) for seed in (1, 1, 2)
  )
  np.testing.assert_array_equal(first, again)
  assert not np.array_equal(first, other)


def test_any_optimiser_finds_the_minimum_and_the_info_is_equation_2():
  machine, info = descend(ROWS, COMPARATIVE, optax.adam(optax.linear_schedule(0.1, 0, 200)))
  found = equation_2(np.asarray(machine.coefficients), roles("balanced"), COMPARATIVE)
  assert found == pytest.approx(exact_minimum(roles("balanced"), COMPARATIVE), rel=0.01)
  assert info.loss[-1] == pytest.approx(found, rel=1e-3)
  np.testing.assert_allclose(np.array(info.terms)[:, 0], [1, 1, 2, 0, 0, 0], atol=1e-5)  # F = 0.


def test_a_line_search_on_a_smooth_loss_leaves_no_gradient():
  def logistic(margin):
    return jax.nn.softplus(-margin)

  machine, _ = descend(ROWS, COMPARATIVE, optax.lbfgs(), logistic)
  signs, costs = hinge_terms(roles("balanced"), COMPARATIVE)
  pull = costs / (1 + np.exp(signs @ GRAM @ machine.coefficients))
  np.testing.assert_allclose(pull @ signs, 0.3 * machine.coefficients, atol=2e-3)


def test_duplicate_centres_change_nothing():
  untidy, tidy = (descend(ROWS[c], COMPARATIVE, None)[0] for c in (np.r_[:20, :8], np.r_[:20]))
  np.testing.assert_allclose(
    GRAM[:, np.r_[:20, :8]] @ untidy.coefficients, GRAM[:, :20] @ tidy.coefficients, atol=0.05
  )


def test_a_hyperparameter_has_a_gradient_through_training():
  def final(regularization):
    weights = COMPARATIVE._replace(regularization=regularization)
    info = descend(ROWS, weights, optax.sgd(0.3), lambda margin: (1 - margin) ** 2 / 2)[1]
    return info.loss[-1], info.terms.regularization[-1] / regularization

  # At a minimum, the derivative with respect to lambda is |F|^2 / 2.
  slope, half_squared_norm = jax.jit(jax.grad(final, has_aux=True))(0.3)
  assert float(slope) == pytest.approx(float(half_squared_norm), rel=1e-3)


def test_the_step_is_traced_once(monkeypatch):
  traces, step = [], nystrom.step
  monkeypatch.setattr(nystrom, "step", lambda *args: traces.append(None) or step(*args))
  for weighting, regularization in [("balanced", 0.1), ("printed", 0.2)]:
    settings = [COMPARATIVE._replace(regularization=regularization)] * 2
    train(weighting, [(roles(weighting), settings, seed) for seed in range(3)], steps=7)
  assert len(traces) == 1


jitted_loss = jax.jit(core.loss)


@given(st.integers(0, 2**32 - 1))
def test_the_loss_is_equation_2_around_a_prior(seed):
  random = np.random.default_rng(seed)
  weights, (coefficients, prior) = Terms(*random.random(6)), random.normal(0, 1, (2, len(GROUP)))
  signs, costs = hinge_terms(roles("printed"), weights)
  scores = GRAM @ coefficients
  expected = costs @ np.maximum(0, 1 - signs @ (prior + scores))
  expected += weights.regularization / 2 * coefficients @ scores
  batch = whole_batch(ROWS, roles("printed"), prior)
  found = jitted_loss(Machine(ROWS, coefficients), batch, weights, KERNEL)
  assert found == pytest.approx(expected, rel=1e-4)


def test_plain_rows_count_evenly_in_any_number_of_parts_and_a_missing_role_adds_nothing():
  scores = np.random.default_rng(0).normal(size=9)
  batch = Roles(similar=scores[:3], dissimilar=(scores[3:5], scores[5:]))
  terms = jax.jit(lambda: core.objective.evaluate(lambda x: x, 0, batch, Terms(1, 1, 2)).terms)()
  pairs = 2 * np.maximum(0, 1 - np.subtract.outer(scores[:3], scores[3:])).mean()
  np.testing.assert_allclose(terms, Terms(pairs=pairs), rtol=1e-5)


def test_the_hinge_is_flat_at_the_margin():
  assert jax.vmap(jax.grad(core.hinge))(np.array([0.99, 1.0, 1.01])).tolist() == [-1, 0, 0]


def test_alpha_is_equation_3_traced_or_not():
  examples = np.array([0, 5, 5 + np.log(3) / 0.2, 1e6])
  with np.errstate(all="raise"):
    found = core.alpha(examples, 4, 0.2, 5)
  np.testing.assert_allclose(found, [4 / (1 + np.exp(-1)), 2, 1, 0], atol=1e-12)
  np.testing.assert_allclose(jax.jit(core.alpha)(examples, 4, 0.2, 5), found, atol=1e-6)
