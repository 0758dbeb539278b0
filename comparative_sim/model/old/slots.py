"""The online solver's buffer: a fixed number of slots that hold row numbers.

The slots come in sets, like a processor's cache, and a row may only sit in the set that its number
picks. A write therefore costs the same whatever the budget.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

WAYS = 8  # Slots in a set.


class Slots(NamedTuple):
  """One category's centres. A coefficient of 0 marks a free slot."""

  rows: jax.Array  # [sets, ways] training row of each centre
  coefficients: jax.Array  # [sets, ways]


def empty(budget: int, num_rows: int) -> Slots:
  """At most `budget` free slots. If that allows a slot for every row, no write ever merges."""
  ways = min(WAYS, budget)
  shape = (num_rows, 1) if budget >= num_rows else (budget // ways, ways)
  return Slots(jnp.zeros(shape, jnp.int32), jnp.zeros(shape, jnp.float32))


def write(slots: Slots, row: jax.Array, amount: jax.Array, luck: jax.Array) -> Slots:
  """Adds `amount` K(row, .) to the machine.

  When the row is new and its set is full, it merges with the set's smallest centre. One of the
  two survives, with probability in proportion to its |coefficient|, and takes both magnitudes.
  On average, a merge leaves F exactly as if both had been kept.

  Args:
    slots: the buffer.
    row: the training row [].
    amount: its coefficient []. 0 changes nothing.
    luck: a uniform draw from [0, 1) [].
  """
  home = row % len(slots.rows)
  rows, coefficients = slots.rows[home], slots.coefficients[home]
  way = jnp.argmin(jnp.where(rows == row, -1, jnp.abs(coefficients)))
  holder, held = rows[way], coefficients[way]

  total = jnp.abs(held) + jnp.abs(amount)
  replaces = luck * total < jnp.abs(amount)
  merged = jnp.sign(jnp.where(replaces, amount, held)) * total
  return Slots(
    slots.rows.at[home, way].set(jnp.where(replaces, row, holder)),
    slots.coefficients.at[home, way].set(jnp.where(holder == row, held + amount, merged)),
  )


def scatter(slots: Slots, num_rows: int) -> jax.Array:
  """The coefficient of every training row [P]."""
  return jnp.zeros(num_rows, jnp.float32).at[slots.rows].add(slots.coefficients)
