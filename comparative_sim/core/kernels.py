"""Kernels. Any function of two rows [D] that returns a number will do; `Kernel` has the usual."""

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Array = np.ndarray | jax.Array
Scalar = float | Array
KernelFunction = Callable[[jax.Array, jax.Array], jax.Array]

NAMES = ("intersection", "chi2", "rbf", "linear", "custom")

# What one bin adds to the kernels that are a sum over bins.
ADDITIVE: dict[str, KernelFunction] = {
  "intersection": lambda x, z: jnp.where(z < x, z, x),  # One instruction, unlike `jnp.minimum`.
  "chi2": lambda x, z: 2 * x * z / jnp.where(x + z > 0, x + z, 1),
}
UNROLL = 8  # Bins in one pass over the sums. XLA fuses them into a single vector loop.
_CUSTOM_ROWS = 8  # Bounds the [rows, B, D] arrays that a CPU may build for a user's function.

dot = functools.partial(jnp.dot, precision="highest")  # A GPU would round to TF32.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Kernel:
  """K(x, z) + `bias`, of two rows [D]. It is a pytree whose leaves are `gamma` and `bias`.

    intersection  sum_j min(x_j, z_j)
    chi2          sum_j 2 x_j z_j / (x_j + z_j)
    rbf           exp(-gamma |x - z|^2)
    linear        x . z
    custom        function(x, z), computed with `jax.numpy`

  A constant in the kernel gives F a bias: `bias` times the sum of its coefficients.
  """

  name: str = dataclasses.field(metadata={"static": True})
  gamma: Scalar = 1.0
  bias: Scalar = 0.0
  function: KernelFunction | None = dataclasses.field(default=None, metadata={"static": True})

  def __post_init__(self) -> None:
    if self.name not in NAMES:
      raise ValueError(f"There is no kernel {self.name!r}. Choose one of {', '.join(NAMES)}.")
    if (self.name == "custom") != (self.function is not None):
      raise ValueError("The kernel 'custom' needs a function, and no other kernel takes one.")

  def __call__(self, x: jax.Array, z: jax.Array) -> jax.Array:
    if self.function is not None:
      value = self.function(x, z)
    elif self.name in ADDITIVE:
      value = ADDITIVE[self.name](x, z).sum()
    elif self.name == "linear":
      value = dot(x, z)
    else:  # Expanded, so that `vmap` makes it a matrix product.
      value = jnp.exp(-self.gamma * jnp.maximum(dot(x, x) + dot(z, z) - 2 * dot(x, z), 0))
    return value + self.bias


def gram(kernel: KernelFunction, rows: Array, centers: Array) -> jax.Array:
  """K [N, B] of `rows` [N, D] and `centers` [B, D]."""
  rows, centers = (jnp.asarray(x, jnp.result_type(x, jnp.float32)) for x in (rows, centers))
  if rows.ndim != 2 or rows.shape[1:] != centers.shape[1:]:
    raise ValueError(f"Rows {rows.shape} and centres {centers.shape} must have the same width.")
  against_centers = functools.partial(jax.vmap(kernel, (0, None)), centers)
  name = kernel.name if isinstance(kernel, Kernel) else "custom"
  if name in ("rbf", "linear") or jax.default_backend() != "cpu" or not len(rows):
    return jax.vmap(against_centers)(rows)
  if isinstance(kernel, Kernel) and name in ADDITIVE:
    return _sum_bins(ADDITIVE[name], rows, centers) + kernel.bias
  return jax.lax.map(against_centers, rows, batch_size=_CUSTOM_ROWS)


def namespace(*values: Any) -> ModuleType:
  """Returns `jax.numpy` if any of the values holds a JAX array, and else NumPy."""
  return jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values)) else np


def _sum_bins(term: KernelFunction, rows: jax.Array, centers: jax.Array) -> jax.Array:
  """Sums over bins in an outer loop, where a CPU would otherwise build an [N, B, D] array."""

  def in_passes(values: jax.Array) -> jax.Array:
    padded = jnp.pad(values.T, ((0, -values.shape[1] % UNROLL), (0, 0)))
    return padded.reshape(-1, UNROLL, len(values))

  def add(sums: jax.Array, bins: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
    for x, z in zip(*bins, strict=True):
      sums += term(x[:, None], z)
    return sums, None

  zeros = jnp.zeros((len(rows), len(centers)), jnp.result_type(rows, centers))
  return jax.lax.scan(add, zeros, (in_passes(rows), in_passes(centers)))[0]
