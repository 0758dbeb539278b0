"""Kernels, and the scores of a machine.

Call `matrix`, `diagonal` and `apply` outside `jit`. They send the rows to the device in blocks of
a fixed height, so the rows may be a memory map, a new N compiles no kernel again, and a row's
result does not depend on the other rows in the call.
"""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.model.old import histograms
from comparative_sim.model.old.buffer import Array, Machine
from comparative_sim.model.old.histograms import Block

NAMES = ("intersection", "chi2", "rbf", "linear", "custom")

_CPU_ROWS, _ACCELERATOR_ROWS = 256, 4096  # The height of a block.
_CUSTOM_ROWS = 8  # Bounds the [rows, B, D] arrays that a CPU may build for a user's function.
_IN_FLIGHT = 4  # Blocks that the device works on while the host prepares the next.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Kernel:
  """K(x, z) of two rows [D]. It is a pytree whose only leaf is `gamma`.

  intersection  sum_j min(x_j, z_j)
  chi2          sum_j 2 x_j z_j / (x_j + z_j)
  rbf           exp(-gamma |x - z|^2)
  linear        x . z
  custom        function(x, z), a scalar computed with `jax.numpy`
  """

  name: str = dataclasses.field(metadata={"static": True})
  gamma: float = 1.0
  function: Callable[[jax.Array, jax.Array], jax.Array] | None = dataclasses.field(
    default=None, metadata={"static": True}
  )

  def __post_init__(self) -> None:
    if self.name not in NAMES:
      raise ValueError(f"There is no kernel {self.name!r}. Choose one of {', '.join(NAMES)}.")
    if (self.name == "custom") != (self.function is not None):
      raise ValueError("The kernel 'custom' needs a function, and no other kernel takes one.")

  def __call__(self, x: jax.Array, z: jax.Array) -> jax.Array:
    if self.function is not None:
      return self.function(x, z)
    if self.name in histograms.TERMS:
      return histograms.TERMS[self.name](x, z).sum()
    dot = functools.partial(jnp.dot, precision="highest")
    if self.name == "linear":
      return dot(x, z)
    # Expanded, so that `vmap` makes it a matrix product.
    return jnp.exp(-self.gamma * jnp.maximum(dot(x, x) + dot(z, z) - 2 * dot(x, z), 0))


def matrix(kernel: Kernel, rows: Array, centers: Array) -> jax.Array:
  """K [N, B] of `rows` [N, D] and `centers` [B, D]."""
  return _join(_kernel_blocks(kernel, rows, centers), (len(rows), len(centers)))


def diagonal(kernel: Kernel, rows: Array) -> jax.Array:
  """K(x, x) [N] of `rows` [N, D]."""
  return _join(_map_blocks(functools.partial(_diagonal, kernel), rows), (len(rows),))


def apply(kernel: Kernel, machine: Machine, rows: Array) -> np.ndarray:
  """F [N, ...] of `rows` [N, D], for coefficients [..., B]. K is never held whole."""
  *leading, budget = machine.coefficients.shape
  flat = np.asarray(machine.coefficients, np.float32).reshape(math.prod(leading), budget)
  columns = jax.device_put(np.ascontiguousarray(flat.T))
  scores = (
    (members, jnp.matmul(block, columns, precision="highest"))
    for members, block in _kernel_blocks(kernel, rows, machine.centers)
  )
  return collect(scores, (len(rows), len(flat))).reshape(len(rows), *leading)


def collect(blocks: Iterable[Block], shape: tuple[int, ...]) -> np.ndarray:
  """Gathers blocks on the host. It reads a few blocks behind, so that the device never waits."""
  result = np.empty(shape, np.float32)
  pending: collections.deque[Block] = collections.deque()

  def read_until(remaining: int) -> None:
    while len(pending) > remaining:
      members, values = pending.popleft()
      result[members] = np.asarray(values)[: len(members)]

  for block in blocks:
    pending.append(block)
    read_until(_IN_FLIGHT)
  read_until(0)
  return result


def _on_cpu() -> bool:
  return jax.default_backend() == "cpu"


def _map_blocks(function: Callable[[np.ndarray], jax.Array], rows: Array) -> Iterator[Block]:
  """Calls `function` on consecutive float32 blocks of `rows` [N, D], the last padded with zeros."""
  rows = np.asarray(rows)
  height = _CPU_ROWS if _on_cpu() else _ACCELERATOR_ROWS
  for start in range(0, len(rows), height):
    part = rows[start : start + height]
    padded = np.zeros((height, rows.shape[1]), np.float32)
    padded[: len(part)] = part
    yield start + np.arange(len(part)), function(padded)


def _join(blocks: Iterable[Block], shape: tuple[int, ...]) -> jax.Array:
  """One device array. An accelerator's blocks come in order, and never leave it."""
  if _on_cpu() or shape[0] == 0:
    return jax.device_put(collect(blocks, shape))
  return jnp.concatenate([values for _, values in blocks])[: shape[0]]


def _kernel_blocks(kernel: Kernel, rows: Array, centers: Array) -> Iterator[Block]:
  """Blocks of K, by the path that suits the device. The choice never depends on the rows."""
  rows, centers = np.asarray(rows), np.asarray(centers, np.float32)
  if rows.shape[1:] != centers.shape[1:]:
    raise ValueError(f"Rows {rows.shape} and centres {centers.shape} must have the same width.")
  if _on_cpu() and kernel.name in histograms.TERMS and centers.min(initial=0) >= 0:
    return histograms.kernel_blocks(histograms.TERMS[kernel.name], rows, centers)
  return _map_blocks(functools.partial(_dense, kernel, jax.device_put(centers)), rows)


@jax.jit
def _dense(kernel: Kernel, centers: jax.Array, rows: jax.Array) -> jax.Array:
  against_centers = functools.partial(jax.vmap(kernel, (0, None)), centers)
  if _on_cpu() and kernel.name not in ("rbf", "linear"):
    return jax.lax.map(against_centers, rows, batch_size=_CUSTOM_ROWS)
  return jax.vmap(against_centers)(rows)


@jax.jit
def _diagonal(kernel: Kernel, rows: jax.Array) -> jax.Array:
  return jax.vmap(kernel)(rows, rows)
