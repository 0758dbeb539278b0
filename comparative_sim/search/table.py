"""Scores all rows of a table exactly, by texts or by a kernel machine, however many they are.

N: rows, T: texts, C: categories, B: centres.
"""

import threading
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim import core
from comparative_sim.search.space import Rows

_TILE = 4096  # Rows that meet a function at once, so that few shapes are compiled.
_FEW = 32  # So many centres' kernel columns are quicker to make again than to store.
_MOST_KEPT = 2**28  # Numbers in a large table's kernel columns.


class Table:
  """A large one keeps each centre's kernel column, so a new mark costs only one more."""

  def __init__(self, rows: Rows, is_large: bool = False):
    self.rows, self._is_large = rows, is_large
    self._lock = threading.Lock()
    self._kernel: core.Kernel | None = None
    self._slots: dict[bytes, int] = {}
    self._texts: dict[bytes, np.ndarray] = {}  # The latest. Most come again in the next search.
    self._columns = self._blank(0)

  def __len__(self) -> int:
    return len(self.rows.meaning)

  def texts(self, vectors: np.ndarray) -> np.ndarray:
    """Returns the scores [T, N] of texts with these `vectors` [T, E]."""
    if not self._is_large:
      return vectors @ self.rows.meaning.T
    keys, known = [vector.tobytes() for vector in vectors], self._texts
    if new := {key: vector for key, vector in zip(keys, vectors, strict=True) if key not in known}:
      placed = jnp.asarray(padded(np.array([*new.values()]), 8))
      found = _tiled(lambda tile: _products(placed, tile), self.rows.meaning, self._blank(len(new)))
      known = known | dict(zip(new, found, strict=True))
    self._texts = {key: known[key] for key in keys}
    return np.array([known[key] for key in keys])

  def outputs(self, machine: core.Machine, kernel: core.Kernel, keeps: bool = False) -> np.ndarray:
    """Returns F [C, N] of a machine with coefficients [C, B]."""
    centers, coefficients = map(np.asarray, machine)
    if not len(centers):
      return np.zeros((len(coefficients), len(self)), np.float32)
    if keeps and self._is_large and _FEW < len(centers) <= _MOST_KEPT // len(self):
      return self._by_columns(centers, coefficients, kernel)
    placed = jax.device_put(
      core.Machine(padded(centers, 32), padded(padded(coefficients.T, 32).T, 4))
    )
    out = self._blank(len(coefficients))
    return _tiled(lambda tile: _outputs(placed, tile, kernel), self.rows.appearance, out)

  def _blank(self, count: int) -> np.ndarray:
    return np.empty((count, len(self)), np.float32)

  def _by_columns(
    self, centers: np.ndarray, coefficients: np.ndarray, kernel: core.Kernel
  ) -> np.ndarray:
    keys = [center.astype(np.float16).tobytes() for center in centers]
    with self._lock:
      if kernel != self._kernel or len(self._slots.keys() | keys) > len(self._columns):
        # Memory that is never written to costs nothing.
        self._columns = self._blank(min(_MOST_KEPT // len(self), 2048))
        self._kernel, self._slots = kernel, {}
      new = {key: number for number, key in enumerate(keys) if key not in self._slots}
      if new:
        placed, first = jnp.asarray(padded(centers[list(new.values())], 8)), len(self._slots)
        out = self._columns[first : first + len(new)]
        _tiled(lambda tile: _columns(placed, tile, kernel), self.rows.appearance, out)
        self._slots |= {key: slot for slot, key in enumerate(new, first)}
      slots = np.array([self._slots[key] for key in keys])
      used = self._columns[slots.min() : slots.max() + 1]  # Other searches' lie around these.
      spread = np.zeros((len(used), len(coefficients)), np.float32)
      np.add.at(spread, slots - slots.min(), coefficients.T)
      return spread.T @ used


def padded(values: np.ndarray, least: int) -> np.ndarray:
  """Adds zeros along the first axis, up to a power of two, so that few shapes are compiled."""
  size = max(least, 1 << (len(values) - 1).bit_length())
  return np.pad(values, [(0, size - len(values))] + [(0, 0)] * (values.ndim - 1))


def _tiled(
  function: Callable[[np.ndarray], jax.Array], rows: np.ndarray, out: np.ndarray
) -> np.ndarray:
  """Fills `out` [n, N] with the first outputs of a function of some rows, and returns it."""
  starts, least = range(0, len(rows), _TILE), _TILE if len(rows) > _TILE else 512
  tiles = (rows[start : start + _TILE] for start in starts)
  found = [function(tile if len(tile) == _TILE else padded(tile, least)) for tile in tiles]
  for start, each in zip(starts, found, strict=True):
    out[:, start : start + _TILE] = np.asarray(each)[: len(out), : len(rows) - start]
  return out


@jax.jit
def _products(vectors: jax.Array, tile: jax.Array) -> jax.Array:
  return jnp.inner(vectors, tile.astype(jnp.float32), precision="highest")


@jax.jit
def _outputs(machine: core.Machine, tile: jax.Array, kernel: core.Kernel) -> jax.Array:
  return core.score(machine, tile, kernel).T


@jax.jit
def _columns(centers: jax.Array, tile: jax.Array, kernel: core.Kernel) -> jax.Array:
  return core.gram(kernel, tile, centers).T
