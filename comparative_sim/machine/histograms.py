"""Kernels that are a sum over the bins of two histograms, and their fast path on a CPU.

An empty bin adds nothing to such a kernel, so only a row's filled bins are visited. They are added
in order, one at a time, so a row's sum does not depend on the rows beside it.
"""

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

Term = Callable[[jax.Array, jax.Array], jax.Array]

# What one bin adds to each kernel. It is 0 when the row's bin is 0 and the centre's is not negative.
TERMS: dict[str, Term] = {
  "intersection": jnp.minimum,
  "chi2": lambda x, z: 2 * x * z / jnp.where(x + z > 0, x + z, 1),
}

_SORTED_ROWS = 4096  # Rows sorted together by their count of filled bins.
_BLOCK_ROWS = 128  # Rows in one call. The fullest of them sets its cost.
_UNROLL = 16  # Bins in one pass over the sums. XLA fuses them into a single vector loop.


def blocks(
  term: Term, rows: np.ndarray, centers: np.ndarray
) -> Iterator[tuple[np.ndarray, jax.Array]]:
  """Yields row numbers, and those rows of K padded to a fixed height.

  Args:
    term: one of `TERMS`.
    rows: [N, D], read a part at a time.
    centers: [B, D], none of them negative.
  """
  columns = jax.device_put(np.ascontiguousarray(centers.T))
  for first in range(0, len(rows), _SORTED_ROWS):
    part = np.asarray(rows[first : first + _SORTED_ROWS], np.float32)
    filled = part != 0
    counts = filled.sum(axis=1, dtype=np.int32)
    order = np.argsort(counts)
    for start in range(0, len(part), _BLOCK_ROWS):
      members = order[start : start + _BLOCK_ROWS]
      bins, heights = _pack(part[members], filled[members], counts[members])
      passes = -(-counts[members[-1]] // _UNROLL)
      yield first + members, _block(term, bins, heights, passes, columns)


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


@functools.partial(jax.jit, static_argnames="term")
def _block(
  term: Term, bins: jax.Array, heights: jax.Array, passes: jax.Array, columns: jax.Array
) -> jax.Array:
  """K of packed rows against `columns` [D, B], from their first `passes` x `_UNROLL` bins."""
  bins, heights = (packed.T.reshape(-1, _UNROLL, _BLOCK_ROWS) for packed in (bins, heights))

  def add(i: jax.Array, sums: jax.Array) -> jax.Array:
    for bin_, height in zip(bins[i], heights[i], strict=True):
      sums += term(height[:, None], columns.at[bin_].get(mode="promise_in_bounds"))
    return sums

  return jax.lax.fori_loop(0, passes, add, jnp.zeros((_BLOCK_ROWS, columns.shape[1]), jnp.float32))
