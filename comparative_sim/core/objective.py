"""Eq. 2 and Eq. 3 of the paper, for one category."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from comparative_sim.core.kernels import Array, KernelFunction, Scalar, dot, namespace
from comparative_sim.core.machine import Machine, score

MarginLoss = Callable[[jax.Array], jax.Array]  # L, applied to each element.


class Terms(NamedTuple):
  """One number for each term of Eq. 2: its weight, or its loss. A method is a choice of weights."""

  own: Scalar = 0.0  # examples, with y = +1
  others: Scalar = 0.0  # negatives, with y = -1
  pairs: Scalar = 0.0  # (similar, dissimilar) pairs; the weight is alpha
  similar: Scalar = 0.0  # similar rows with y = +1, for baseline 2
  dissimilar: Scalar = 0.0  # dissimilar rows with y = -1, for baseline 2
  regularization: Scalar = 0.0  # |F|^2 / 2; the weight is lambda


class Weighted(NamedTuple):
  """Rows that do not all count the same, or that already have a score."""

  rows: Array  # [N, D]
  shares: Array | None = None  # [N] weights in the term's mean, 0 for padding. None: each 1 / N.
  prior: Scalar = 0.0  # [N] The loss sees prior + F, while the regulariser pulls F to 0.


class Roles(NamedTuple):
  """The rows that play each part for a category. None leaves out the terms that need that part.

  In a batch, each is an array [N, D], a `Weighted`, or a tuple of those whose shares sum to 1.
  """

  own: Any = None  # its examples
  similar: Any = None
  others: Any = None  # its negatives, which include the similar names
  dissimilar: Any = None


class Info(NamedTuple):
  """The objective on one step's rows, before the update."""

  loss: jax.Array  # []
  terms: Terms  # Weighted, so that they sum to `loss`.


def alpha(examples: Scalar, a: Scalar, b: Scalar, c: Scalar) -> Array:
  """Eq. 3: the weight of similarity, which falls as a category's `examples` grow in number."""
  xp = namespace(examples, a, b, c)
  return a * xp.exp(-xp.logaddexp(0, xp.minimum(b * (examples - c), 80)))


def hinge(margin: Array) -> jax.Array:
  """L(m) = max(0, 1 - m), with the paper's slope of 0 at the margin."""
  return jnp.where(margin < 1, 1 - margin, 0)


def loss(
  machine: Machine,
  batch: Roles,
  weights: Terms,
  kernel: KernelFunction,
  margin_loss: MarginLoss = hinge,
) -> jax.Array:
  """Eq. 2 [] of one machine, with coefficients [B]."""
  f = functools.partial(score, machine, kernel=kernel)
  squared_norm = dot(machine.coefficients, f(machine.centers))
  return evaluate(f, squared_norm, batch, weights, margin_loss).loss


def evaluate(
  f: Callable[[Array], jax.Array],
  squared_norm: Scalar,
  batch: Roles,
  weights: Terms,
  margin_loss: MarginLoss = hinge,
) -> Info:
  """Eq. 2, term by term, of any function `f` from rows [N, D] to scores [N]."""
  own, similar, others, dissimilar = (_scored(f, role) for role in batch)

  def examples(parts: list[tuple[jax.Array, Array]], y: int) -> Any:
    return sum(jnp.sum(shares * margin_loss(y * scores)) for scores, shares in parts)

  pairs = sum(
    jnp.sum(s_shares[:, None] * margin_loss(s[:, None] - d) * d_shares)
    for s, s_shares in similar
    for d, d_shares in dissimilar
  )
  means = Terms(
    own=examples(own, +1),
    others=examples(others, -1),
    pairs=pairs,
    similar=examples(similar, +1),
    dissimilar=examples(dissimilar, -1),
    regularization=squared_norm / 2,
  )
  terms = Terms(*map(jnp.multiply, weights, means))
  return Info(jnp.asarray(sum(terms)), terms)


def _scored(f: Callable[[Array], jax.Array], role: Any) -> list[tuple[jax.Array, Array]]:
  """Returns the scores [N] and shares [N] of each part of a role."""
  leaves = jax.tree.leaves(role, is_leaf=lambda part: isinstance(part, Weighted))
  parts = [part if isinstance(part, Weighted) else Weighted(part) for part in leaves]
  even = 1 / max(1, sum(len(part.rows) for part in parts))
  return [
    (f(rows) + prior, jnp.full(len(rows), even) if shares is None else shares)
    for rows, shares, prior in parts
  ]
