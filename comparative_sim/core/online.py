"""The paper's own solver: SGD on Eq. 2, one term a step, which writes centres into the buffer.

  Eq. 4, example:  F <- (1 - lambda eta) F + [y F(x) < 1] (eta / T) y K(x, .)
  Eq. 7, pair:     F <- (1 - lambda eta) F + [F(s) - F(d) < 1] (alpha eta / N) (K(s, .) - K(d, .))

`draw` lists one category's terms, `step` learns from one, and `machine` gives the result.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.core import objective, tables
from comparative_sim.core.kernels import Array, KernelFunction, Scalar
from comparative_sim.core.machine import Machine
from comparative_sim.core.objective import Info, MarginLoss, Roles, Terms
from comparative_sim.core.tables import Tables

WAYS = 8  # Slots in a set.

# The signs of a term's two rows, in the order of `Terms`.
_SIGNS = np.array([[1, 0], [-1, 0], [1, -1], [1, 0], [-1, 0]], np.float32)
_PAIR = Terms._fields.index("pairs")


class Term(NamedTuple):
  """An example or a pair."""

  kind: jax.Array  # [] its place in `Terms`
  rows: jax.Array  # [2] the numbers of (x, unused) or (s, d) among the training rows
  weight: jax.Array  # [] 1 / T or alpha / N
  uniforms: jax.Array  # [2] random draws, for a full buffer

  @property
  def signs(self) -> jax.Array:
    """(y, 0) or (1, -1), so that the margin is signs . F(rows)."""
    return jnp.asarray(_SIGNS)[self.kind]


class State(NamedTuple):
  """F is exp(log_scale) times the buffer: 1 - lambda eta itself soon rounds to 1 in float32."""

  buffer: Machine
  rows: jax.Array  # [B] the training row that each centre is
  log_scale: jax.Array  # []
  steps: jax.Array  # [] taken so far
  squared_norm: jax.Array  # [] of F, had nothing been merged
  tables: Tables | None  # The buffer, had nothing been merged.


def draw(
  key: jax.Array, chances: Roles, weights: Terms, examples: Scalar, pairs: Scalar, steps: int
) -> Term:
  """One category's terms, with a leading axis of `steps`.

  Examples and pairs come in the proportion T : N, and each kind of example in proportion to its
  weight. A kind that has no weight or no rows is never drawn.

  Args:
    key: a random key.
    chances: for each role, a distribution over the training rows [P], or all zeros.
    weights: as printed, `own` is Tp / T, `others` Tn / T and `pairs` alpha.
    examples: T.
    pairs: N.
    steps: the number of terms.
  """
  quantiles, uniforms = jax.random.uniform(key, (2, steps, 2))
  by_kind = jnp.stack(
    [
      weights.own * chances.own,
      weights.others * chances.others,
      0 * chances.similar,
      weights.similar * chances.similar,
      weights.dissimilar * chances.dissimilar,
    ]
  )
  example_weight = by_kind.sum()  # 1 in the printed weighting.
  by_kind *= examples / jnp.maximum(example_weight, 1e-30)
  has_pairs = jnp.any(chances.dissimilar) & (weights.pairs > 0)
  by_kind = by_kind.at[_PAIR].set(pairs * has_pairs * chances.similar)

  kind, first = jnp.divmod(_at(by_kind.ravel(), quantiles[:, 0]), by_kind.shape[1])
  second = _at(chances.dissimilar, quantiles[:, 1])
  weight = jnp.where(
    kind == _PAIR, weights.pairs / jnp.maximum(pairs, 1), example_weight / jnp.maximum(examples, 1)
  )
  return Term(kind, jnp.stack([first, second], 1), weight * by_kind.any(), uniforms)


def init(rows: Array, budget: int, levels: int = 0) -> State:
  """F = 0, for training on `rows` [P, D] with at most `budget` centres.

  With the intersection kernel, `levels` above 0 makes `step` read F from tables of that size.
  """
  if budget < 1:
    raise ValueError(f"The budget must be at least 1, not {budget}.")
  slots = len(rows) if budget >= len(rows) else budget - budget % min(WAYS, budget)
  return State(
    buffer=Machine(jnp.zeros((slots, rows.shape[1])), jnp.zeros(slots)),
    rows=jnp.zeros(slots, jnp.int32),
    log_scale=jnp.zeros(()),
    steps=jnp.zeros((), jnp.int32),
    squared_norm=jnp.zeros(()),
    tables=tables.empty(rows, levels) if levels else None,
  )


def paper_schedule(count: Array) -> Array:
  """eta = 1 / (i + 100) at step i >= 1, as an optax schedule, which counts from 0."""
  return 1 / (count + 101)


def step(
  state: State,
  term: Term,
  rows: Array,
  regularization: Scalar,
  kernel: KernelFunction,
  margin_loss: MarginLoss = objective.hinge,
  schedule: Callable[[Array], Array] = paper_schedule,
) -> tuple[State, Info]:
  """Eq. 4 or Eq. 7, where [m < 1] is the slope -L'(m). `rows` [P, D] are the training rows."""
  pair, signs = jnp.asarray(rows)[term.rows], term.signs
  margin = jnp.exp(state.log_scale) * sum(
    sign * _stored_score(state, x, kernel) for sign, x in zip(signs, pair, strict=True)
  )
  value, slope = jax.value_and_grad(margin_loss)(margin)
  losses = (jnp.arange(len(_SIGNS)) == term.kind) * term.weight * value
  terms = Terms._make([*losses, regularization * state.squared_norm / 2])

  eta = schedule(state.steps)
  amount, shrinkage = -slope * eta * term.weight, 1 - regularization * eta
  overlap = signs @ jax.vmap(jax.vmap(kernel, (0, None)), (None, 0))(pair, pair) @ signs
  state = state._replace(
    log_scale=state.log_scale + jnp.log1p(-regularization * eta),
    steps=state.steps + 1,
    squared_norm=shrinkage * (shrinkage * state.squared_norm + 2 * amount * margin)
    + amount**2 * overlap,
  )
  coefficients = amount * jnp.exp(-state.log_scale) * signs
  for number, x, coefficient, uniform in zip(
    term.rows, pair, coefficients, term.uniforms, strict=True
  ):
    state = write(state, number, x, coefficient, uniform, len(rows))
  return state, Info(jnp.asarray(sum(terms)), terms)


def write(
  state: State, number: Array, x: Array, coefficient: Array, uniform: Array, num_rows: int
) -> State:
  """Adds `coefficient` K(`x`, .) to the buffer, where `x` [D] is training row `number`.

  The slots come in sets, like a processor's cache, and a row may only sit in the set that its
  number picks, so a write costs the same whatever the budget. When the row is new and its set is
  full, it merges with the set's smallest centre. One of the two survives, with probability in
  proportion to its |coefficient|, and takes both magnitudes. On average, that leaves F exactly as
  if both had been kept.
  """
  centers, coefficients = map(jnp.asarray, state.buffer)
  ways = 1 if len(centers) >= num_rows else min(WAYS, len(centers))
  first = number % (len(centers) // ways) * ways
  holders, held = (jax.lax.dynamic_slice(x, [first], [ways]) for x in (state.rows, coefficients))
  way = jnp.argmin(jnp.where(holders == number, -1, jnp.abs(held)))
  slot, holder, held = first + way, holders[way], held[way]

  total = jnp.abs(held) + jnp.abs(coefficient)
  replaces = uniform * total < jnp.abs(coefficient)
  merged = jnp.sign(jnp.where(replaces, coefficient, held)) * total
  buffer = Machine(
    centers.at[slot].set(jnp.where(replaces, x, centers[slot])),
    coefficients.at[slot].set(jnp.where(holder == number, held + coefficient, merged)),
  )
  return state._replace(
    buffer=buffer,
    rows=state.rows.at[slot].set(jnp.where(replaces, number, holder)),
    tables=state.tables and tables.add(state.tables, x, coefficient),
  )


def machine(state: State) -> Machine:
  """The machine that `state` stands for."""
  centers, coefficients = state.buffer
  return Machine(centers, jnp.exp(state.log_scale)[..., None] * coefficients)


def _stored_score(state: State, x: jax.Array, kernel: KernelFunction) -> jax.Array:
  if state.tables is not None:
    return tables.score(state.tables, x)
  centers, coefficients = map(jnp.asarray, state.buffer)
  # A free slot's centre is all zeros, on which a kernel such as the cosine is NaN.
  products = coefficients * jax.vmap(kernel, (0, None))(centers, x)
  return jnp.where(coefficients != 0, products, 0).sum()


def _at(distribution: Array, quantiles: jax.Array) -> jax.Array:
  """The places at `quantiles` of a `distribution`. An all-zero one gives place 0."""
  cumulative = jnp.cumsum(distribution)
  places = jnp.searchsorted(cumulative, quantiles * cumulative[-1], "right")
  # Rounding may land on a place that has no chance, so take the last one before it that has.
  allowed = jnp.where(distribution > 0, jnp.arange(len(distribution)), jnp.argmax(distribution > 0))
  return jax.lax.cummax(allowed)[jnp.minimum(places, len(distribution) - 1)]
