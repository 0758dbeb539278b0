"""The default solver: minibatch SGD on Eq. 2, inside the span of B shared centres.

`Span` turns rows into coordinates in which F(x) = w . x and |F| = |w|. `step` is one update of
one category's w, and `train` maps it over categories and settings.

Axis letters: P training rows, S settings (choices of `Weights`).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from comparative_sim.model.old import objective
from comparative_sim.model.old.objective import Draw, Groups, Roles, Weights

HIGHEST = jax.lax.Precision.HIGHEST

# Rows in one step. All categories share the first kind, which makes them one matrix product.
SHARED_ROWS = 128
OWN_ROWS, SIMILAR_ROWS, DISSIMILAR_ROWS = 4, 8, 4

AVERAGING = 0.3  # How fast the regulariser's part of the curvature grows, a step.


class Span(NamedTuple):
  """The training rows, seen from the centres."""

  coordinates: jax.Array  # [P, B]
  to_coefficients: jax.Array  # [B, B]; coefficients = to_coefficients @ w
  mean_square: jax.Array  # [B] of each coordinate


class Batch(NamedTuple):
  """One category's rows for one step."""

  shared: jax.Array  # [SHARED_ROWS, B]
  private: jax.Array  # [OWN_ROWS + SIMILAR_ROWS + DISSIMILAR_ROWS, B], in that order
  shares: Roles  # each row's weight in its role's mean


class State(NamedTuple):
  w: jax.Array  # [B]
  optimizer: optax.OptState


@jax.jit
def span(
  kernel_rows: jax.Array,
  center_rows: jax.Array,
  used: jax.Array,
  mass: jax.Array,
  offset: float = 0.0,
) -> Span:
  """With K(Z, Z) = U diag(e) U', the coordinates are K(X, Z) U diag(e)^(-1/2).

  Args:
    kernel_rows: K(X, Z) [P, B].
    center_rows: the row of X that each centre is [B].
    used: False for the slots that are padding [B].
    mass: the probability of each row [P].
    offset: is added to K, which gives F a bias: `offset` times the sum of its coefficients.
  """
  kernel_rows += offset
  gram = kernel_rows[center_rows] * used[:, None] * used
  values, vectors = jnp.linalg.eigh(gram)
  # Directions below float32's resolution come from duplicate centres and padding.
  resolved = values > 1e-6 * jnp.maximum(values[-1], 1e-20)
  values = jnp.where(resolved, values, 1)
  to_coefficients = vectors * used[:, None] * resolved * jax.lax.rsqrt(values)
  coordinates = jnp.matmul(kernel_rows, to_coefficients, precision=HIGHEST)
  return Span(coordinates, to_coefficients, mass @ jnp.square(coordinates))


def optimizer(weights: Weights, mean_square: jax.Array, steps: int) -> optax.GradientTransformation:
  """SGD with a rate for each coordinate: the inverse of its curvature, falling linearly to 0.

  Most coordinates are so weak that only the regulariser curves them. Its part grows with time, as
  in Pegasos, so that they average all the gradients that they have seen.
  """
  total = weights.own + weights.others + weights.pairs + weights.similar + weights.dissimilar

  def rate(count: Any) -> jax.Array:
    curvature = weights.regularization * (1 + AVERAGING * count) + total * mean_square
    return (1 - count / steps) / curvature

  return optax.sgd(rate)


def step(
  state: State, weights: Weights, batch: Batch, *, mean_square: jax.Array, steps: int
) -> tuple[State, jax.Array]:
  """One SGD step on Eq. 2 for one category. Returns the new state and the minibatch objective."""

  def minibatch_objective(w: jax.Array) -> jax.Array:
    private = jnp.inner(w, batch.private, precision=HIGHEST)
    own, similar, dissimilar = jnp.split(private, [OWN_ROWS, OWN_ROWS + SIMILAR_ROWS])
    negatives = jnp.concatenate([jnp.inner(w, batch.shared, precision=HIGHEST), dissimilar])
    scores = Roles(own=own, similar=similar, others=negatives, dissimilar=negatives)
    regulariser = weights.regularization / 2 * jnp.sum(w**2)
    return objective.loss(weights, scores, batch.shares) + regulariser

  value, gradient = jax.value_and_grad(minibatch_objective)(state.w)
  update, memory = optimizer(weights, mean_square, steps).update(gradient, state.optimizer)
  return State(state.w + update, memory), value


def _lattice(phase: jax.Array, prime: int, steps: int, count: int) -> jax.Array:
  """Quantiles [steps, count] that are uniform, but evenly spread within a step and across steps.

  They visit the rows far more evenly than independent draws do, so fewer steps are needed. Each
  step shifts them by an irrational stride, and different `prime`s keep two lattices out of step.
  """
  shifts = np.arange(steps) * (1 + np.sqrt(prime)) / 2 % 1
  return (np.arange(count) + (phase + shifts[:, None]) % 1) / count


def _draw_private(
  key: jax.Array, groups: Groups, roles: Roles, shared: Draw
) -> tuple[jax.Array, Roles]:
  """Draws one category's own rows for every step, and weighs them and the shared rows.

  Negatives come from two sources. A category with few dissimilar names would seldom meet them
  among the shared rows, so it draws some itself, and importance weights keep the mean unbiased.
  """
  steps = len(shared.rows)
  counts = (OWN_ROWS, SIMILAR_ROWS, DISSIMILAR_ROWS)
  lattices = zip(jax.random.uniform(key, (3,)), (2, 5, 3), counts, strict=True)
  quantiles = jnp.hstack([_lattice(phase, prime, steps, count) for phase, prime, count in lattices])
  sources = jnp.stack([roles.own, roles.similar, roles.dissimilar])[np.repeat(range(3), counts)]
  private = jax.vmap(groups.at, (0, 1), 1)(sources, quantiles)

  negatives = jnp.hstack([shared.groups, private.groups[:, -DISSIMILAR_ROWS:]])
  expected = jnp.maximum(SHARED_ROWS * groups.mass + DISSIMILAR_ROWS * roles.dissimilar, 1e-30)
  shares = Roles(
    own=jnp.full((steps, OWN_ROWS), roles.own.sum() / OWN_ROWS),
    similar=jnp.full((steps, SIMILAR_ROWS), roles.similar.sum() / SIMILAR_ROWS),
    others=(roles.others / expected)[negatives],
    dissimilar=(roles.dissimilar / expected)[negatives],
  )
  return private.rows, shares


@functools.partial(jax.jit, static_argnames="steps")
def train(
  span: Span,
  groups: Groups,
  shared_key: jax.Array,
  roles: Roles,
  weights: Weights,
  keys: jax.Array,
  *,
  steps: int,
) -> jax.Array:
  """Minimises Eq. 2 for every category under every setting. Returns coefficients [C, S, B].

  Args:
    span: the training rows' coordinates.
    groups: their groups.
    shared_key: draws the shared rows.
    roles: fields of shape [C, G].
    weights: fields of shape [C, S]. A category's settings all see the same minibatches.
    keys: one random key a category [C].
    steps: the number of SGD steps.
  """
  shared = groups.at(groups.mass, _lattice(jax.random.uniform(shared_key), 7, steps, SHARED_ROWS))
  sgd_step = functools.partial(step, mean_square=span.mean_square, steps=steps)

  def init(weights: Weights) -> State:
    w = jnp.zeros_like(span.mean_square)
    return State(w, optimizer(weights, span.mean_square, steps).init(w))

  def train_category(key: jax.Array, roles: Roles, weights: Weights) -> jax.Array:
    def advance(states: State, drawn: tuple[jax.Array, jax.Array, Roles]) -> tuple[State, None]:
      shared_rows, private_rows, shares = drawn
      batch = Batch(span.coordinates[shared_rows], span.coordinates[private_rows], shares)
      states, _ = jax.vmap(sgd_step, in_axes=(0, 0, None))(states, weights, batch)
      return states, None

    drawn = (shared.rows, *_draw_private(key, groups, roles, shared))
    states, _ = jax.lax.scan(advance, jax.vmap(init)(weights), drawn)
    return states.w

  w = jax.vmap(train_category)(keys, roles, weights)
  return jnp.matmul(w, span.to_coefficients.T, precision=HIGHEST)
