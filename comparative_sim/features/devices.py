"""How the networks use the hardware: which device, and how many inputs at once."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from comparative_sim.features import weights

T = TypeVar("T")


def batch_size() -> int:
  """Returns how many photographs are best described together."""
  return 4 if jax.default_backend() == "cpu" else 32


def batches(count: int, tokens: int) -> Iterator[slice]:
  """Splits `count` inputs of so many tokens each. Sizes are powers of two, so few are compiled."""
  most = max(1, (800 if jax.default_backend() == "cpu" else 20_000) // tokens)
  start = 0
  while start < count:
    size = 1 << min(count - start, most).bit_length() - 1
    yield slice(start, start + size)
    start += size


def each(
  tower: Callable[[np.ndarray], Any], images: Sequence[np.ndarray], patch: int
) -> list[tuple[np.ndarray, ...]]:
  """Returns each image's share of the arrays that `tower` gives for a batch of equal shapes."""
  found = {}
  for shape in {image.shape for image in images}:
    numbers = [number for number, image in enumerate(images) if image.shape == shape]
    for batch in batches(len(numbers), shape[0] * shape[1] // patch**2):
      arrays = tower(np.stack([images[number] for number in numbers[batch]]))
      found |= dict(zip(numbers[batch], zip(*arrays, strict=True), strict=True))
  return [found[number] for number in range(len(images))]


def placed(load: Callable[[str], T], model: str) -> T:
  """Returns a network with its weights on the next of the local devices, so that it runs there."""
  local = jax.local_devices()
  if len(local) == 1:
    return load(model)
  return _copy_on(load, model, weights.revision(model), local[next(_calls_of(load)) % len(local)])


@functools.cache
def _calls_of(load: Any) -> Iterator[int]:
  return itertools.count()


@functools.lru_cache(maxsize=32)
def _copy_on(load: Any, model: str, revision: str, device: Any) -> Any:
  def place(leaf: Any) -> Any:
    return jax.device_put(leaf, device) if isinstance(leaf, jax.Array) else leaf

  return jax.tree.map(place, load(model))
