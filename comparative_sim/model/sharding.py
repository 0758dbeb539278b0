"""Spreads the category axis over every device, of every process."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")


def chunk_size() -> int:
  """Categories in one call. It is fixed, so that their number never causes a compilation."""
  per_device = 32 if jax.default_backend() == "cpu" else 256  # A CPU's share fits in its cache.
  return per_device * jax.device_count()


def chunks(count: int) -> list[np.ndarray]:
  """Splits `range(count)` into runs of `chunk_size`. The last repeats its final number."""
  size = chunk_size()
  return [np.minimum(np.arange(start, start + size), count - 1) for start in range(0, count, size)]


def replicate(arrays: T) -> T:
  """Gives every device a copy of a tree of arrays, which all processes hold."""
  return _place(arrays, PartitionSpec())


def over_categories(function: Callable[..., Any], *arrays: Any) -> Any:
  """Calls a jitted function on trees of arrays [chunk_size, ...], split along their first axis.

  Every process gets the whole result, as NumPy arrays.
  """
  result = function(*_place(arrays, PartitionSpec("category")))
  if jax.process_count() > 1:
    return multihost_utils.process_allgather(result, tiled=True)
  return jax.device_get(result)


def _place(arrays: T, spec: PartitionSpec) -> T:
  sharding = NamedSharding(_mesh(), spec)
  if jax.process_count() == 1:
    return jax.device_put(arrays, sharding)
  return jax.tree.map(
    lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__),
    jax.device_get(arrays),
  )


@functools.cache
def _mesh() -> Mesh:
  return Mesh(np.array(jax.devices()), ("category",))
