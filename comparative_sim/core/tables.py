"""The paper's fast evaluation of an intersection machine (Wang, Hoiem and Forsyth, ICCV 2009).

With that kernel F(x) = sum_j h_j(x_j), where h_j(t) = sum_i a_i min(z_ij, t) is piecewise linear.
`Tables` holds each h_j at L + 1 knots and interpolates between them, so a score costs the same
whatever the number of centres. Most of a histogram's values are small, so the knots crowd towards
0: knot l is at (l / L)^2 of the bin's top. No value may be negative.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from comparative_sim.core.kernels import ADDITIVE, Array, dot
from comparative_sim.core.machine import Machine

_FEW_LEVELS = 16


class Tables(NamedTuple):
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


def empty(rows: Array, levels: int) -> Tables:
  """F = 0, with knots that cover `rows` [N, D]."""
  if levels < 1:
    raise ValueError(f"Tables need at least 1 level, not {levels}.")
  tops = jnp.max(rows, axis=0, initial=0)
  return Tables(jnp.where(tops > 0, tops, 1), jnp.zeros((levels + 1, len(tops))))


def add(tables: Tables, center: Array, coefficient: Array) -> Tables:
  """Adds `coefficient` K(`center`, .) to one machine."""
  minimum = ADDITIVE["intersection"](jnp.asarray(center), tables.knots)
  return tables._replace(values=tables.values + coefficient * minimum)


def build(machine: Machine, levels: int = 64) -> Tables:
  """Tabulates a machine with coefficients [..., B], in 4 (`levels` + 1) D bytes a category."""
  blank, columns = empty(machine.centers, levels), _columns(machine)

  def tabulate(bin_: tuple[jax.Array, jax.Array]) -> jax.Array:
    heights, knots = bin_
    # A centre adds a z to the knots above it, and a t to the others.
    first_above = _locate(heights / knots[-1], levels)[0] + 1
    passed, passed_height = (
      jnp.cumsum(jax.ops.segment_sum(values, first_above, levels + 1), axis=0)
      for values in (columns, columns * heights[:, None])
    )
    return passed_height + knots[:, None] * (passed[-1] - passed)

  values = jax.lax.map(tabulate, (jnp.transpose(machine.centers), blank.knots.T)).swapaxes(0, 1)
  return blank._replace(values=values.reshape(*blank.values.shape, *_leading(machine)))


def score(tables: Tables, rows: Array) -> jax.Array:
  """F [N, ...] of `rows` [N, D], or F [...] of one row [D], to within `error_bound`."""
  if jnp.shape(rows)[-1] != len(tables.tops):
    raise ValueError(f"Rows {jnp.shape(rows)} must have the tables' width, {len(tables.tops)}.")
  if jnp.ndim(rows) > 1:
    return jax.lax.map(lambda row: score(tables, row), rows)
  if tables.values.ndim > 2 or tables.levels > _FEW_LEVELS:
    return look_up(tables, jnp.arange(len(rows)), jnp.asarray(rows)).sum(0)
  # With few levels, selecting is quicker than gathering.
  level, fraction = _locate(rows / tables.tops, tables.levels)
  below, above = tables.values[0], tables.values[1]
  for candidate in range(1, tables.levels):
    below = jnp.where(level >= candidate, tables.values[candidate], below)
    above = jnp.where(level >= candidate, tables.values[candidate + 1], above)
  # XLA's CPU back end runs this product twice as fast as the equivalent `sum`.
  return dot(below + fraction * (above - below), jnp.ones_like(fraction))


def look_up(tables: Tables, bins: jax.Array, heights: jax.Array) -> jax.Array:
  """h_j(t) [N, ...] for `bins` j [N] and `heights` t [N]."""
  level, fraction = _locate(heights / tables.tops[bins], tables.levels)
  below = tables.values.at[level, bins].get(mode="promise_in_bounds")
  above = tables.values.at[level + 1, bins].get(mode="promise_in_bounds")
  return below + jnp.expand_dims(fraction, range(1, below.ndim)) * (above - below)


def error_bound(machine: Machine, tables: Tables) -> jax.Array:
  """The largest |`score` - F| [...] that any row can have, apart from float32 rounding.

  The error in a bin is 0 at the knots and straight elsewhere, so its extremes are at the centres'
  own values. The row that has the worst value in every bin attains the bound. In a real row most
  bins are empty and the other errors largely cancel.
  """
  columns = _columns(machine)

  def extremes(bin_: jax.Array) -> jax.Array:
    heights = jnp.asarray(machine.centers)[:, bin_]
    exact = dot(jnp.minimum(heights[:, None], heights), columns)
    errors = look_up(tables, jnp.full(len(heights), bin_), heights).reshape(exact.shape) - exact
    return jnp.stack([errors, -errors]).max(axis=1, initial=0)

  worst = jax.lax.map(extremes, jnp.arange(len(tables.tops)))
  return worst.sum(0).max(0).reshape(_leading(machine))


def _leading(machine: Machine) -> tuple[int, ...]:
  return machine.coefficients.shape[:-1]


def _columns(machine: Machine) -> jax.Array:
  """The coefficients as [B, C], for C machines."""
  return jnp.reshape(machine.coefficients, (-1, len(machine.centers))).T


def _locate(share_of_top: Array, levels: int) -> tuple[jax.Array, jax.Array]:
  """The knot below each value, and the value's fraction of the way to the next knot."""
  position = jnp.clip(share_of_top, 0, 1) * levels**2
  level = jnp.minimum(jnp.sqrt(position).astype(jnp.int32), levels - 1)
  return level, (position - level**2) / (2 * level + 1)
