import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from comparative_sim.model.old import objective, projected
from comparative_sim.model.old.objective import Groups, Roles, Weights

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
COMPARATIVE = Weights(1, 1, 2, 0, 0, 0.3)


def roles(weighting, parts=PARTS):
  masses = (part * MASS[weighting] for part in parts)
  return Roles(*(mass / (mass.sum() or 1) for mass in masses))


def train(weighting, categories, steps, centers=None, used=None):
  """Trains categories given as (roles, [weights], seed). Returns coefficients [C, S, B]."""
  centers = np.arange(len(GRAM)) if centers is None else centers
  used = np.ones(len(centers), bool) if used is None else used
  mass = MASS[weighting]
  span = projected.span(GRAM[:, centers], centers, used, (mass / SIZES)[GROUP])
  groups = Groups(np.cumsum(SIZES) - SIZES, SIZES, mass)
  all_roles, weights, seeds = (
    np.array(field, np.float32) for field in zip(*categories, strict=True)
  )
  fields = Roles(*all_roles.transpose(1, 0, 2)), Weights(*weights.transpose(2, 0, 1))
  keys = np.stack([seeds, seeds], 1).astype(np.uint32)
  return np.asarray(projected.train(span, groups, keys[0] * 0, *fields, keys, steps=steps))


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
        Weights(0.3, 0.3, 1, 0, 0, 0.01),
        Weights(1, 1, 0, 0, 0, 0.03),
        Weights(1, 0, 0, 1, 2, 0.03),
      ],
    ),
    (
      "printed",
      2000,
      0.05,
      [
        Weights(3 / 36, 33 / 36, alpha, 0, 0, lam)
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
  settings = [Weights(0, 0, 1, 0, 0, 0.1), COMPARATIVE]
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


def test_duplicate_and_unused_centres_change_nothing():
  category = [(roles("balanced"), [COMPARATIVE], 0)]
  centers = np.r_[np.arange(20), np.arange(8), np.full(8, 30)]
  untidy = train("balanced", category, 32, centers, used=np.arange(36) < 28)[0, 0]
  tidy = train("balanced", category, 32, np.arange(36), used=np.arange(36) < 20)[0, 0]
  assert not untidy[28:].any()
  np.testing.assert_allclose(GRAM[:, centers] @ untidy, GRAM @ tidy, atol=0.02)


def test_the_step_is_traced_once(monkeypatch):
  traces, step = [], projected.step

  def counted(*args, **kwargs):
    traces.append(None)
    return step(*args, **kwargs)

  monkeypatch.setattr(projected, "step", counted)
  for weighting, regularization in [("balanced", 0.1), ("printed", 0.2)]:
    settings = [COMPARATIVE._replace(regularization=regularization)] * 2
    train(weighting, [(roles(weighting), settings, seed) for seed in range(3)], steps=7)
  assert len(traces) == 1


jitted_loss = jax.jit(objective.loss)


@given(st.integers(0, 2**32 - 1))
def test_the_loss_is_equation_2(seed):
  random = np.random.default_rng(seed)
  weights, scores = Weights(*random.random(6)), random.normal(0, 2, len(GROUP))
  shares = Roles(*((role / SIZES)[GROUP] for role in roles("printed")))
  signs, costs = hinge_terms(roles("printed"), weights)
  expected = costs @ np.maximum(0, 1 - signs @ scores)
  assert jitted_loss(weights, Roles(*[scores] * 4), shares) == pytest.approx(expected, rel=1e-5)


def test_the_hinge_is_flat_at_the_margin():
  assert jax.vmap(jax.grad(objective.hinge))(np.array([0.99, 1.0, 1.01])).tolist() == [-1, 0, 0]


def test_alpha_is_equation_3():
  examples = np.array([0, 5, 5 + np.log(3) / 0.2, 1e6])
  with np.errstate(all="raise"):
    found = objective.alpha(examples, 4, 0.2, 5)
  np.testing.assert_allclose(found, [4 / (1 + np.exp(-1)), 2, 1, 0], atol=1e-12)


jitted_at = jax.jit(Groups.at)


@given(st.lists(st.integers(0, 5), min_size=6, max_size=6).filter(any))
def test_even_quantiles_draw_each_row_as_often_as_its_group_says(counts):
  distribution = np.array(counts) / sum(counts)
  groups = Groups(np.cumsum(SIZES) - SIZES, SIZES, MASS["balanced"])
  drawn = jitted_at(groups, distribution, np.linspace(0, 1, 10_000))
  shares = np.bincount(drawn.rows, minlength=len(GROUP)) / 10_000
  np.testing.assert_allclose(shares, (distribution / SIZES)[GROUP], atol=3e-4)
  assert (GROUP[drawn.rows] == drawn.groups).all() and distribution[drawn.groups].all()
