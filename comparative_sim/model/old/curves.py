"""An intersection machine as one curve a bin (SIKMA: Wang, Hoiem and Forsyth, ICCV 2009).

With that kernel F(x) = sum_j h_j(x_j), where h_j(t) = sum_i a_i min(z_ij, t) is piecewise linear.
`Curves` holds each h_j at L + 1 knots and interpolates between them, so nothing here costs more
with more centres. Most of a histogram's values are small, so the knots crowd towards 0: knot l is
at (l / L)^2 of the bin's top. No value may be negative.

Axis letter: L levels.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from comparative_sim.model.old import histograms


class Curves(NamedTuple):
  """The tables of one machine, or of several that share their centres."""

  tops: jax.Array  # [D] the last knot. No centre passes it, so h_j is constant from there on.
  values: jax.Array  # [L + 1, D, ...] h_j at each knot

  @property
  def levels(self) -> int:
    return len(self.values) - 1

  @property
  def knots(self) -> jax.Array:
    """[L + 1, D]."""
    return jnp.linspace(0, 1, self.levels + 1)[:, None] ** 2 * self.tops


def empty(rows: jax.Array, levels: int) -> Curves:
  """F = 0, with knots that cover `rows` [N, D]."""
  tops = jnp.max(rows, axis=0, initial=0)
  return Curves(jnp.where(tops > 0, tops, 1), jnp.zeros((levels + 1, len(tops)), jnp.float32))


def add(curves: Curves, center: jax.Array, coefficient: jax.Array) -> Curves:
  """Adds `coefficient` K(`center`, .) to one machine."""
  minimum = histograms.TERMS["intersection"](center, curves.knots)
  return curves._replace(values=curves.values + coefficient * minimum)


def evaluate(curves: Curves, x: jax.Array) -> jax.Array:
  """F(x) of one machine, for `x` [D]. With few levels, selecting is quicker than gathering."""
  level, fraction = _locate(x / curves.tops, curves.levels)
  below, above = curves.values[0], curves.values[1]
  for candidate in range(1, curves.levels):
    below = jnp.where(level >= candidate, curves.values[candidate], below)
    above = jnp.where(level >= candidate, curves.values[candidate + 1], above)
  # XLA's CPU back end runs this product twice as fast as the equivalent `sum`.
  return jnp.dot(below + fraction * (above - below), jnp.ones_like(x), precision="highest")


def look_up(curves: Curves, bins: jax.Array, heights: jax.Array) -> jax.Array:
  """h_j(t) [N, C] of C machines, for `bins` j [N] and `heights` t [N]."""
  level, fraction = _locate(heights / curves.tops[bins], curves.levels)
  below = curves.values.at[level, bins].get(mode="promise_in_bounds")
  above = curves.values.at[level + 1, bins].get(mode="promise_in_bounds")
  return below + fraction[:, None] * (above - below)


def _locate(share_of_top: jax.Array, levels: int) -> tuple[jax.Array, jax.Array]:
  """The knot below each value, and the value's fraction of the way to the next knot."""
  position = jnp.clip(share_of_top, 0, 1) * levels**2
  level = jnp.minimum(jnp.sqrt(position).astype(jnp.int32), levels - 1)
  return level, (position - level**2) / (2 * level + 1)
