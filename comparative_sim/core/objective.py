"""Eq. 2 and Eq. 3 of the paper, for one category."""

import functools
from collections.abc import Callable, Mapping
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

  rows: Array | tuple[Array, ...]  # [N, D], or blocks of rows that follow one another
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
  # Rows that play several parts are scored once, and so take one product in the gradient too.
  roles = [_parts(role) for role in batch]
  blocks = jax.tree.leaves([part.rows for parts in roles for part in parts])
  scores = {key: f(block) for key, block in {id(block): block for block in blocks}.items()}
  own, similar, others, dissimilar = (_joined(parts, scores) for parts in roles)

  def examples(role: _Scored, y: int) -> jax.Array:
    return jnp.sum(role.shares * margin_loss(y * role.scores))

  pair_losses = margin_loss(similar.scores[:, None] - dissimilar.scores)
  means = Terms(
    own=examples(own, +1),
    others=examples(others, -1),
    pairs=dot(dot(pair_losses, dissimilar.shares), similar.shares),
    similar=examples(similar, +1),
    dissimilar=examples(dissimilar, -1),
    regularization=squared_norm / 2,
  )
  terms = Terms(*map(jnp.multiply, weights, means))
  return Info(jnp.asarray(sum(terms)), terms)


class _Scored(NamedTuple):
  scores: jax.Array  # [N] with any prior
  shares: jax.Array  # [N]


def _parts(role: Any) -> list[Weighted]:
  leaves = jax.tree.leaves(role, is_leaf=lambda part: isinstance(part, Weighted))
  return [part if isinstance(part, Weighted) else Weighted(part) for part in leaves]


def _joined(parts: list[Weighted], scores: Mapping[int, jax.Array]) -> _Scored:
  """Joins the parts of a role, given the `scores` of each block of rows by its `id`."""
  if not parts:
    return _Scored(jnp.zeros(0), jnp.zeros(0))
  found = [
    jnp.concatenate([scores[id(block)] for block in jax.tree.leaves(part.rows)]) + part.prior
    for part in parts
  ]
  even = 1 / max(1, sum(map(len, found)))
  shares = [
    jnp.full(len(values), even) if part.shares is None else part.shares
    for part, values in zip(parts, found, strict=True)
  ]
  return _Scored(jnp.concatenate(found), jnp.concatenate(shares))
