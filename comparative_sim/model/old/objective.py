"""Eq. 2 and Eq. 3 of the paper, for one category.

Training rows come in G groups, usually one a name. A category gives each group a part to play
(`Roles`), and a method says how much each part counts (`Weights`).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.model.old.buffer import Array


class Groups(NamedTuple):
  """Runs of consecutive training rows. All categories share them."""

  starts: Array  # [G] first row
  sizes: Array  # [G] number of rows
  mass: Array  # [G] probability of the group when any row will do; 0 for padding

  def at(self, distribution: Array, quantiles: jax.Array) -> "Draw":
    """The rows at `quantiles` of a `distribution` [G] over the groups, and evenly within each.

    Uniform quantiles give a draw from that distribution. An all-zero one gives arbitrary rows.
    """
    cumulative = jnp.cumsum(distribution)
    positions = quantiles * cumulative[-1]
    last = jnp.argmax(cumulative)  # Rounding must not reach past the last group that has mass.
    groups = jnp.minimum(jnp.searchsorted(cumulative, positions, "right"), last)
    remaining = (cumulative[groups] - positions) / jnp.maximum(distribution[groups], 1e-30)
    sizes = self.sizes[groups]
    offsets = jnp.minimum(((1 - remaining) * sizes).astype(jnp.int32), sizes - 1)
    return Draw(groups, self.starts[groups] + jnp.maximum(offsets, 0))


class Draw(NamedTuple):
  """Sampled training rows."""

  groups: jax.Array
  rows: jax.Array


class Roles(NamedTuple):
  """Four distributions over the groups [G]. One that a category lacks is all zeros."""

  own: Array  # its examples
  similar: Array
  others: Array  # its negatives, which include the similar names
  dissimilar: Array


class Weights(NamedTuple):
  """The scalar weight of each term. Every method is one choice of these."""

  own: Array  # examples, with y = +1
  others: Array  # negatives, with y = -1
  pairs: Array  # (similar, dissimilar) pairs: alpha in Eq. 2
  similar: Array  # similar rows with y = +1, for baseline 2
  dissimilar: Array  # dissimilar rows with y = -1, for baseline 2
  regularization: Array  # lambda


def alpha(examples: np.ndarray, a: float, b: float, c: float) -> np.ndarray:
  """Eq. 3: the weight of similarity, which falls as a category's `examples` grow in number."""
  return a / (1 + np.exp(np.minimum(b * (examples - c), 80)))


def hinge(margin: Array) -> jax.Array:
  """L(m) = max(0, 1 - m), with the paper's slope of 0 at the margin."""
  return jnp.where(margin < 1, 1 - margin, 0)


def loss(weights: Weights, scores: Roles, shares: Roles) -> jax.Array:
  """Eq. 2 without its regulariser, on weighted rows.

  Args:
    weights: how much each term counts.
    scores: for each role, F of some rows.
    shares: for each role, those rows' weights in its mean.
  """
  pair_margins = scores.similar[:, None] - scores.dissimilar[None, :]
  return (
    weights.own * (shares.own @ hinge(scores.own))
    + weights.others * (shares.others @ hinge(-scores.others))
    + weights.pairs * (shares.similar @ hinge(pair_margins) @ shares.dissimilar)
    + weights.similar * (shares.similar @ hinge(scores.similar))
    + weights.dissimilar * (shares.dissimilar @ hinge(-scores.dissimilar))
  )
