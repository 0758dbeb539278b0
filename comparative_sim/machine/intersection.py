"""The intersection kernel for sparse histograms, on a CPU.

An empty bin adds min(0, z) = 0 to the kernel, so only a row's filled bins are visited.
"""

import jax
import jax.numpy as jnp
import numpy as np

_ROWS = 128  # Rows in one call.
_UNROLL = 16  # Bins in one pass over the sums. XLA fuses them into a single vector loop.


def suits(rows: np.ndarray, centers: np.ndarray) -> bool:
  """Whether skipping the empty bins of `rows` [N, D] is both right and faster."""
  return (
    jax.default_backend() == "cpu"
    and np.count_nonzero(rows[::16]) < 0.9 * rows[::16].size
    and centers.min(initial=0) >= 0
  )


def matrix(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
  """K [N, B] of `rows` [N, D] and non-negative `centers` [B, D]."""
  columns = jax.device_put(np.ascontiguousarray(centers.T))
  filled = rows != 0
  counts = filled.sum(1, dtype=np.int32)
  order = np.argsort(counts)
  depth = -(-rows.shape[1] // _UNROLL) * _UNROLL
  blocks = []
  for start in range(0, len(rows), _ROWS):
    members = order[start : start + _ROWS]
    row, bins = np.divmod(np.flatnonzero(filled[members]), rows.shape[1])
    slot = np.arange(len(row)) - (np.cumsum(counts[members]) - counts[members])[row]
    index = np.zeros((depth, _ROWS), np.int32)
    values = np.zeros((depth, _ROWS), np.float32)
    index[slot, row] = bins
    values[slot, row] = rows[members[row], bins]
    blocks.append((members, _block(index, values, -(-counts[members[-1]] // _UNROLL), columns)))
  result = np.empty((len(rows), len(centers)), np.float32)
  for members, block in blocks:
    result[members] = np.asarray(block)[: len(members)]
  return result


@jax.jit
def _block(index: jax.Array, values: jax.Array, passes: jax.Array, columns: jax.Array) -> jax.Array:
  index, values = index.reshape(-1, _UNROLL, _ROWS), values.reshape(-1, _UNROLL, _ROWS)

  def add(i: jax.Array, sums: jax.Array) -> jax.Array:
    for bins, heights in zip(index[i], values[i], strict=True):
      sums += jnp.minimum(columns.at[bins].get(mode="promise_in_bounds"), heights[:, None])
    return sums

  return jax.lax.fori_loop(0, passes, add, jnp.zeros((_ROWS, columns.shape[1])))
