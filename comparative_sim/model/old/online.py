"""The paper's own solver: SGD on Eq. 2, one term a step, with eta = 1 / (i + 100) at step i >= 1.

  Eq. 4, example:  F <- (1 - lambda eta) F + [y F(x) < 1] (eta / T) y K(x, .)
  Eq. 7, pair:     F <- (1 - lambda eta) F + [F(s) - F(d) < 1] (alpha eta / N) (K(s, .) - K(d, .))

`draw` lists one category's terms. A step is a term's `margin` and then its `update`, and `train`
maps a scan of such steps over the categories. Axis letter: P training rows.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.model.old import curves, kernels, slots
from comparative_sim.model.old.curves import Curves
from comparative_sim.model.old.kernels import Kernel
from comparative_sim.model.old.objective import Groups, Roles, Weights
from comparative_sim.model.old.slots import Slots

LEVELS = 16  # Of the tables that the margin test reads.
MAX_REGULARIZATION = 4  # Ten million steps at this lambda leave the scale within float32's range.

# The signs of a term's two rows: for own, others, similar and dissimilar examples, then for a pair.
_SIGNS = np.array([[1, 0], [-1, 0], [1, 0], [-1, 0], [1, -1]], np.float32)


class Term(NamedTuple):
  """An example or a pair. Either way, its margin is signs . F(rows)."""

  rows: jax.Array  # [2] (x, unused) or (s, d)
  signs: jax.Array  # [2] (y, 0) or (1, -1)
  rate: jax.Array  # [] eta
  weight: jax.Array  # [] 1 / T or alpha / N
  luck: jax.Array  # [2] uniform draws, for a full buffer


class State(NamedTuple):
  """F is exp(log_scale) times the stored machine.

  The shrinkage has its own number because 1 - lambda eta soon rounds to 1 in float32.
  """

  log_scale: jax.Array  # []
  slots: Slots
  tables: Curves | None  # The same machine before any merge, for the intersection kernel.


def train(
  kernel: Kernel,
  rows: kernels.Array,
  groups: Groups,
  roles: Roles,
  weights: Weights,
  examples: jax.Array,
  pairs: jax.Array,
  keys: jax.Array,
  *,
  steps: int,
  budget: int,
) -> jax.Array:
  """Trains C categories. Returns their coefficients over the training rows [C, P].

  Call it outside `jit`. If it can prove that no margin will ever reach 1, as with the paper's
  constants on normalised features, it leaves out the evaluation of F, which changes no result.

  Args:
    kernel: a positive semi-definite kernel.
    rows: the training rows [P, D].
    groups: their groups.
    roles: fields of shape [C, G].
    weights: fields of shape [C]. As printed, `own` is Tp / T, `others` Tn / T and `pairs` alpha.
    examples: T [C].
    pairs: N [C].
    keys: one random key a category [C].
    steps: the number of terms that each category draws.
    budget: the most non-zero coefficients that a category may have.
  """
  if budget < 1:
    raise InputError(f"The budget must be at least 1, not {budget}.")
  if (strongest := np.max(weights.regularization)) > MAX_REGULARIZATION:
    raise InputError(
      f"The online solver needs a lambda of at most {MAX_REGULARIZATION}, not {strongest:g}."
    )
  rows = jnp.asarray(rows, jnp.float32)
  terms = _draw_all(keys, groups, roles, weights, examples, pairs, steps)
  reach = np.max(_margin_bound(terms)) * np.max(kernels.diagonal(kernel, rows))
  return _train_all(
    terms, weights.regularization, kernel, rows, budget=budget, test_margins=bool(reach > 0.9)
  )


def draw(
  key: jax.Array,
  groups: Groups,
  roles: Roles,
  weights: Weights,
  examples: jax.Array,
  pairs: jax.Array,
  steps: int,
) -> Term:
  """One category's terms, with a leading axis of `steps`.

  Examples and pairs come in the proportion T : N, and each kind of example in proportion to its
  weight. A kind that has no weight or no rows is never drawn.
  """
  quantiles, luck = jax.random.uniform(key, (2, steps, 2))
  example_rows = jnp.stack(
    [
      weights.own * roles.own,
      weights.others * roles.others,
      weights.similar * roles.similar,
      weights.dissimilar * roles.dissimilar,
    ]
  )
  example_weight = example_rows.sum()  # 1 in the printed weighting.
  pair_rows = roles.similar * roles.dissimilar.any() * (weights.pairs > 0)
  chances = jnp.vstack(
    [examples * example_rows / jnp.maximum(example_weight, 1e-30), pairs * pair_rows]
  )

  # One draw from all (kind, group) combinations picks both a term's kind and its first row.
  combinations = jax.tree.map(lambda field: jnp.tile(field, len(_SIGNS)), groups)
  first = combinations.at(chances.ravel(), quantiles[:, :1])
  second = groups.at(roles.dissimilar, quantiles[:, 1:])
  signs = jnp.asarray(_SIGNS)[first.groups[:, 0] // len(groups.sizes)] * chances.any()
  return Term(
    rows=jnp.hstack([first.rows, second.rows]),
    signs=signs,
    rate=1 / (jnp.arange(1, steps + 1, dtype=jnp.float32) + 100),
    weight=jnp.where(
      signs[:, 1] == 0,
      example_weight / jnp.maximum(examples, 1),
      weights.pairs / jnp.maximum(pairs, 1),
    ),
    luck=luck,
  )


def init(kernel: Kernel, rows: jax.Array, budget: int) -> State:
  """F = 0, for training on `rows` [P, D]."""
  blank = curves.empty(rows, LEVELS) if kernel.name == "intersection" else None
  return State(jnp.zeros((), jnp.float32), slots.empty(budget, len(rows)), blank)


def margin(state: State, term: Term, kernel: Kernel, rows: jax.Array) -> jax.Array:
  """y F(x) or F(s) - F(d), from the tables if there are any, else as a sum over the buffer."""

  def stored(x: jax.Array) -> jax.Array:
    if state.tables is not None:
      return curves.evaluate(state.tables, x)
    similarities = jax.vmap(kernel, (0, None))(rows[state.slots.rows.ravel()], x)
    return jnp.sum(state.slots.coefficients.ravel() * similarities)

  return jnp.exp(state.log_scale) * sum(
    sign * stored(rows[row]) for sign, row in zip(term.signs, term.rows, strict=True)
  )


def update(
  state: State, term: Term, violated: jax.Array | bool, regularization: jax.Array, rows: jax.Array
) -> State:
  """Eq. 4 or Eq. 7, given whether the term's margin is below 1."""
  log_scale = state.log_scale + jnp.log1p(-regularization * term.rate)
  amounts = violated * term.rate * term.weight * jnp.exp(-log_scale) * term.signs
  buffer, tables = state.slots, state.tables
  for row, amount, luck in zip(term.rows, amounts, term.luck, strict=True):
    buffer = slots.write(buffer, row, amount, luck)
    if tables is not None:
      tables = curves.add(tables, rows[row], amount)
  return State(log_scale, buffer, tables)


def coefficients(state: State, num_rows: int) -> jax.Array:
  """F's coefficient on every training row [P]."""
  return jnp.exp(state.log_scale) * slots.scatter(state.slots, num_rows)


_draw_all = jax.jit(jax.vmap(draw, (0, None, 0, 0, 0, 0, None)), static_argnums=6)


@jax.jit
def _margin_bound(terms: Term) -> jax.Array:
  """No margin can pass this [C] times the largest K(x, x), as |F(x)| <= sum |a| max K(x, x)."""
  return 2 * jnp.sum(terms.rate * terms.weight * jnp.abs(terms.signs).sum(-1), axis=-1)


@functools.partial(jax.jit, static_argnames=("budget", "test_margins"))
def _train_all(
  terms: Term,
  regularization: jax.Array,
  kernel: Kernel,
  rows: jax.Array,
  *,
  budget: int,
  test_margins: bool,
) -> jax.Array:
  def train_category(terms: Term, regularization: jax.Array) -> jax.Array:
    def step(state: State, term: Term) -> tuple[State, None]:
      violated = margin(state, term, kernel, rows) < 1 if test_margins else True
      return update(state, term, violated, regularization, rows), None

    state, _ = jax.lax.scan(step, init(kernel, rows, budget), terms)
    return coefficients(state, len(rows))

  return jax.vmap(train_category)(terms, regularization)
