"""Kernels, and the scores of a machine. Call these outside `jit`: they choose their own path."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.machine import intersection
from comparative_sim.machine.buffer import Machine

NAMES = ("intersection", "chi2", "rbf", "linear", "custom")
Array = np.ndarray | jax.Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Kernel:
  name: str = dataclasses.field(metadata={"static": True})
  gamma: float = 1.0
  function: Callable[[jax.Array, jax.Array], jax.Array] | None = dataclasses.field(
    default=None, metadata={"static": True}
  )

  def __call__(self, x: jax.Array, z: jax.Array) -> jax.Array:
    if self.function is not None:
      return self.function(x, z)
    if self.name == "intersection":
      return jnp.minimum(x, z).sum()
    if self.name == "chi2":
      return (2 * x * z / jnp.where(x + z > 0, x + z, 1)).sum()
    dot = functools.partial(jnp.dot, precision="highest")
    if self.name == "linear":
      return dot(x, z)
    return jnp.exp(-self.gamma * jnp.maximum(dot(x, x) + dot(z, z) - 2 * dot(x, z), 0))


@jax.jit
def _block(kernel: Kernel, rows: jax.Array, centers: jax.Array) -> jax.Array:
  return jax.vmap(jax.vmap(kernel, (None, 0)), (0, None))(rows, centers)


def _blocks(function: Callable, rows: Array, size: int, shape: tuple[int, ...]) -> np.ndarray:
  result = np.empty((len(rows), *shape), np.float32)
  for start in range(0, len(rows), size):
    part = np.asarray(rows[start : start + size], np.float32)
    result[start : start + size] = np.asarray(
      function(np.pad(part, ((0, size - len(part)), (0, 0))))
    )[: len(part)]
  return result


def matrix(kernel: Kernel, rows: Array, centers: Array) -> jax.Array:
  rows, centers = np.asarray(rows, np.float32), np.asarray(centers, np.float32)
  if kernel.name == "intersection" and intersection.suits(rows, centers):
    return jax.device_put(intersection.matrix(rows, centers))
  on_device = jax.device_put(centers)
  return jax.device_put(
    _blocks(lambda part: _block(kernel, part, on_device), rows, 256, (len(centers),))
  )


def diagonal(kernel: Kernel, rows: Array) -> jax.Array:
  return jax.device_put(
    _blocks(lambda part: jax.vmap(kernel)(part, part), np.asarray(rows), 1024, ())
  )


def apply(kernel: Kernel, machine: Machine, rows: Array) -> np.ndarray:
  coefficients = np.asarray(machine.coefficients, np.float32)
  result = np.empty((len(rows), *coefficients.shape[:-1]), np.float32)
  for start in range(0, len(rows), 2048):
    result[start : start + 2048] = np.inner(
      matrix(kernel, rows[start : start + 2048], machine.centers), coefficients
    )
  return result
