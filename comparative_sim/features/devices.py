"""How the networks use the hardware: which device, which arithmetic, and how much at once."""

import collections
import functools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.features import weights

T = TypeVar("T")

_CPU_INFO = Path("/proc/cpuinfo")
_lock = threading.Lock()
_calls: collections.Counter[Callable] = collections.Counter()  # By tower.


def batch_size() -> int:
  """Returns how many photographs are best described together."""
  return 4 if jax.default_backend() == "cpu" else 32


def batches(count: int, tokens: int) -> Iterator[slice]:
  """Splits `count` inputs of so many tokens each. Sizes are powers of two, so few are compiled."""
  most = max(1, (1100 if jax.default_backend() == "cpu" else 10_000) // tokens)
  start = 0
  while start < count:
    size = 1 << min(count - start, most).bit_length() - 1
    yield slice(start, start + size)
    start += size


def each(
  tower: Callable[[np.ndarray], Any], images: Sequence[np.ndarray], patch: int
) -> list[tuple[np.ndarray, ...]]:
  """Returns each image's share of the arrays that `tower` gives for a batch of equal shapes."""
  found: dict[int, tuple[np.ndarray, ...]] = {}
  for shape in {image.shape for image in images}:
    numbers = [number for number, image in enumerate(images) if image.shape == shape]
    for batch in batches(len(numbers), shape[0] * shape[1] // patch**2):
      arrays = tower(np.stack([images[number] for number in numbers[batch]]))
      found |= dict(zip(numbers[batch], zip(*arrays, strict=True), strict=True))
  return [found[number] for number in range(len(images))]


@functools.cache
def arithmetic() -> np.dtype:
  """Returns bfloat16 where the device multiplies in it natively, and otherwise float32.

  Sums are float32 either way. The two give vectors that differ about as much as storing one in
  eight bits changes it, so they can share an index.
  """
  device = jax.local_devices()[0]
  if device.platform == "cpu":
    flags = _CPU_INFO.read_text().split() if _CPU_INFO.exists() else []
    is_native = "amx_bf16" in flags or "avx512_bf16" in flags
  else:  # NVIDIA's have had it since compute capability 8.
    is_native = not re.match(r"[1-7]\.", str(getattr(device, "compute_capability", "")))
  return np.dtype(jnp.bfloat16 if is_native else jnp.float32)


def placed(load: Callable[[str], T], model: str) -> T:
  """Returns an image tower in the fastest arithmetic, on the next of the local devices."""
  local = jax.local_devices()
  with _lock:  # Threads that start together share one copy.
    _calls[load] += 1
    device = local[_calls[load] % len(local)]
    return _copy_on(load, model, weights.revision(model), device, arithmetic())


@functools.lru_cache(maxsize=32)
def _copy_on(load: Any, model: str, revision: str, device: Any, dtype: np.dtype) -> Any:
  def place(leaf: Any) -> Any:
    return jax.device_put(leaf, device) if isinstance(leaf, jax.Array) else leaf

  # The first and last layers are a few percent of the work, and stay in float32.
  tower = load(model)
  return jax.tree.map(place, tower._replace(encoder=tower.encoder.astype(dtype)))
