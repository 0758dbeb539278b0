"""Kernels that are a sum over the bins of two histograms, and their fast path on a CPU.

An empty bin adds nothing to such a kernel, so only a row's filled bins are visited. They are added
in order, one at a time, so a row's sum does not depend on the rows beside it.
"""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

Term = Callable[[jax.Array, jax.Array], jax.Array]
Block = tuple[np.ndarray, jax.Array]  # Row numbers, then those rows' results and some padding.

# What one bin adds to each kernel. An empty bin adds 0, unless the centre's is negative.
TERMS: dict[str, Term] = {
  "intersection": lambda x, z: jnp.where(z < x, z, x),  # One instruction, unlike `jnp.minimum`.
  "chi2": lambda x, z: 2 * x * z / jnp.where(x + z > 0, x + z, 1),
}

_SORTED_ROWS = 4096  # Rows sorted together by their count of filled bins.
_BLOCK_ROWS = 128  # Rows in one call. The fullest of them sets its cost.
_UNROLL = 16  # Bins in one pass over the sums. XLA fuses them into a single vector loop.


def kernel_blocks(term: Term, rows: np.ndarray, centers: np.ndarray) -> Iterator[Block]:
  """Blocks of K for one of `TERMS`, `rows` [N, D] and non-negative `centers` [B, D]."""
  columns = jax.device_put(np.ascontiguousarray(centers.T))
  return sum_bins(Partial(_against_columns, Partial(term), columns), rows)


def sum_bins(contribution: Partial, rows: np.ndarray) -> Iterator[Block]:
  """Sums a function over the filled bins of each row.

  Args:
    contribution: maps bin numbers [n] and their heights [n] to [n, width]. It must give 0 for a
      height of 0.
    rows: [N, D], read a part at a time.
  """
  for first in range(0, len(rows), _SORTED_ROWS):
    part = np.asarray(rows[first : first + _SORTED_ROWS], np.float32)
    filled = part != 0
    counts = filled.sum(axis=1, dtype=np.int32)
    order = np.argsort(counts)
    for start in range(0, len(part), _BLOCK_ROWS):
      members = order[start : start + _BLOCK_ROWS]
      bins, heights = _pack(part[members], filled[members], counts[members])
      passes = -(-counts[members[-1]] // _UNROLL)
      yield first + members, _sum_block(contribution, bins, heights, passes)


def _pack(rows: np.ndarray, filled: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
  """Moves each row's filled bins to its front. Returns their numbers and heights, zero-padded."""
  width = -(-rows.shape[1] // _UNROLL) * _UNROLL
  bins = np.zeros((_BLOCK_ROWS, width), np.int32)
  heights = np.zeros((_BLOCK_ROWS, width), np.float32)
  front = np.arange(width, dtype=np.int32) < counts[:, None]
  places = np.flatnonzero(filled)
  bins[: len(rows)][front] = places - np.repeat(np.arange(len(rows)) * rows.shape[1], counts)
  heights[: len(rows)][front] = rows.ravel()[places]
  return bins, heights


def _against_columns(
  term: Term, columns: jax.Array, bins: jax.Array, heights: jax.Array
) -> jax.Array:
  return term(heights[:, None], columns.at[bins].get(mode="promise_in_bounds"))


@jax.jit
def _sum_block(
  contribution: Partial, bins: jax.Array, heights: jax.Array, passes: jax.Array
) -> jax.Array:
  """Sums over the first `passes` x `_UNROLL` bins of packed rows."""
  bins, heights = (packed.T.reshape(-1, _UNROLL, _BLOCK_ROWS) for packed in (bins, heights))

  def add(i: jax.Array, sums: jax.Array) -> jax.Array:
    for bin_, height in zip(bins[i], heights[i], strict=True):
      sums += contribution(bin_, height)
    return sums

  zeros = jnp.zeros_like(contribution(bins[0, 0], heights[0, 0]))
  return jax.lax.fori_loop(0, passes, add, zeros)
