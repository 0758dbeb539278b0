"""How work reaches the devices: categories in chunks, and rows in blocks.

Both have a fixed size. So their number never causes a compilation, the rows may be a memory map,
and a result does not depend on what was computed beside it.

Axis letters: N rows, D features, B centres, C machines.
"""

import collections
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from comparative_sim import core
from comparative_sim.core import Kernel, Machine, tables
from comparative_sim.core.kernels import ADDITIVE, dot

T = TypeVar("T")

_CPU_ROWS, _ACCELERATOR_ROWS = 256, 4096  # The height of a block.
_MACHINES = 128  # In one matrix product.
_RUN = 16  # Histograms that are summed together. The fullest of them sets the cost.
_UNROLL = 16  # Bins in one pass. Starting a pass costs as much as summing several bins.
_MOST_THREADS = 8  # That hand work to a CPU.
_IN_FLIGHT = 2  # Calls that the device works on while the host prepares the next.


def chunks(count: int) -> list[np.ndarray]:
  """Splits `range(count)` into runs of one length. The last repeats its final number."""
  per_device = 32 if _on_cpu() else 256  # A CPU's share fits in its cache.
  size = per_device * jax.device_count()
  return [np.minimum(np.arange(start, start + size), count - 1) for start in range(0, count, size)]


def bucket(length: int) -> int:
  """Returns the next power of two from 256 on; past 8,192, the next multiple of that."""
  return min(max(256, 1 << (length - 1).bit_length()), -(-length // 8192) * 8192)


def padded(array: np.ndarray, length: int | None = None) -> np.ndarray:
  """Appends zeros to the last axis, up to `length` or else to its `bucket`."""
  result = np.zeros((*array.shape[:-1], length or bucket(array.shape[-1])), array.dtype)
  result[..., : array.shape[-1]] = array
  return result


def replicate(arrays: T) -> T:
  """Gives every device, of every process, a copy of a tree of arrays that all processes hold."""
  return jax.device_put(arrays) if jax.device_count() == 1 else _place(arrays, PartitionSpec())


def over_categories(function: Callable[..., Any], arguments: Iterable[tuple]) -> Iterator[Any]:
  """Calls a jitted function on each chunk's `arguments`, split over the devices by first axis.

  Every process gets the whole of each result, as NumPy arrays.
  """
  if jax.device_count() > 1:
    arguments = (_place(each, PartitionSpec("category")) for each in arguments)
  if jax.process_count() == 1:
    return _results(function, arguments)
  from jax.experimental import multihost_utils

  results = _behind((function(*each) for each in arguments), _IN_FLIGHT)
  return (multihost_utils.process_allgather(result, tiled=True) for result in results)


def gram(kernel: Kernel, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
  """K [N, B] of prepared `rows` [N, D] and `centers` [B, D]."""
  return gram_with(kernel, centers)(rows)


def gram_with(kernel: Kernel, centers: np.ndarray) -> Callable[..., np.ndarray]:
  """Returns `gram` as a function of the rows, and optionally of which of them [N] to take."""
  function = functools.partial(_gram, kernel, _on_device(kernel, centers))
  return functools.partial(_in_blocks, function, len(centers))


def diagonal(kernel: Kernel, rows: np.ndarray) -> np.ndarray:
  """K(x, x) [N] of `rows` [N, D]."""
  return _in_blocks(functools.partial(_diagonal, kernel), 1, rows)[:, 0]


def scorer(kernel: Kernel, machine: Machine, levels: int = 0) -> Callable[[np.ndarray], np.ndarray]:
  """Returns the function from prepared rows [N, D] to F [N, ...], for coefficients [..., B].

  With `levels` above 0, an intersection machine is tabulated now, and scored from the tables.
  """
  *leading, budget = machine.coefficients.shape
  flat = np.asarray(machine.coefficients, np.float32).reshape(-1, budget)
  if levels and kernel.name == "intersection":
    built = _build(Machine(machine.centers, flat), levels)

    def function(block: np.ndarray) -> jax.Array:
      return _look_up(built, _pack(block))
  else:
    tiles = np.pad(flat, ((0, -len(flat) % _MACHINES), (0, 0))).reshape(-1, _MACHINES, budget)
    centers = _on_device(kernel, np.asarray(machine.centers))
    function = functools.partial(_score, kernel, centers, jax.device_put(tiles.swapaxes(1, 2)))
  return lambda rows: _in_blocks(function, len(flat), rows).reshape(len(rows), *leading)


class _Histograms(NamedTuple):
  """The filled bins of N rows. An empty bin adds nothing to an additive kernel, or to a table.

  The rows are sorted by their number of filled bins, in R runs, each summed in several passes.
  """

  bins: np.ndarray  # [R, passes, _UNROLL, _RUN]
  heights: np.ndarray  # The same shape; 0 for padding.
  passes: np.ndarray  # [R] that hold anything
  places: np.ndarray  # [N] where each row went


def _pack(rows: np.ndarray) -> _Histograms:
  filled = rows != 0
  counts = filled.sum(1)
  places = np.argsort(np.argsort(counts))
  height, width = -(-len(rows) // _RUN) * _RUN, -(-rows.shape[1] // _UNROLL) * _UNROLL
  row, column = np.nonzero(filled)
  rank = np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
  where = (places // _RUN * width * _RUN + places % _RUN)[row] + rank * _RUN
  bins, heights = np.zeros(height * width, np.int32), np.zeros(height * width, np.float32)
  bins[where], heights[where] = column, rows[filled]
  most = padded(np.sort(counts), height).reshape(-1, _RUN).max(1)
  shape = (height // _RUN, -1, _UNROLL, _RUN)
  passes = -(-most // _UNROLL)
  return _Histograms(bins.reshape(shape), heights.reshape(shape), *map(np.int32, (passes, places)))  # type: ignore[arg-type]


def _sum_bins(
  term: Callable[[jax.Array, jax.Array], jax.Array], histograms: _Histograms, width: int
) -> jax.Array:
  """Sums `term`(bins [n], heights [n]) [n, `width`] over each row's bins, in order."""

  def sum_run(run: tuple[jax.Array, ...]) -> jax.Array:
    bins, heights, passes = run

    def add(i: jax.Array, sums: jax.Array) -> jax.Array:
      for pair in zip(bins[i], heights[i], strict=True):
        sums += term(*pair)
      return sums

    return jax.lax.fori_loop(0, passes, add, jnp.zeros((_RUN, width), jnp.float32))

  return jax.lax.map(sum_run, histograms[:3]).reshape(-1, width)[histograms.places]


def _on_device(kernel: Kernel, centers: np.ndarray) -> _Histograms | jax.Array:
  is_sparse = _on_cpu() and kernel.name in ADDITIVE  # Prepared rows then hold no negative value.
  return jax.device_put(_pack(centers) if is_sparse else centers)


@jax.jit
def _gram(kernel: Kernel, centers: _Histograms | jax.Array, rows: jax.Array) -> jax.Array:
  if not isinstance(centers, _Histograms):
    return core.gram(kernel, rows, centers)
  columns = jax.lax.optimization_barrier(rows.T)  # Or XLA may transpose it again at every use.

  def term(bins: jax.Array, heights: jax.Array) -> jax.Array:
    return ADDITIVE[kernel.name](heights[:, None], columns.at[bins].get(mode="promise_in_bounds"))

  return _sum_bins(term, centers, len(rows)).T


@jax.jit
def _score(
  kernel: Kernel, centers: _Histograms | jax.Array, tiles: jax.Array, rows: jax.Array
) -> jax.Array:
  similarities = _gram(kernel, centers, rows)
  scores = jax.lax.map(functools.partial(dot, similarities), tiles)
  return scores.swapaxes(0, 1).reshape(len(rows), -1)


@jax.jit
def _look_up(built: tables.Tables, rows: _Histograms) -> jax.Array:
  return _sum_bins(functools.partial(tables.look_up, built), rows, built.values.shape[-1])


@jax.jit
def _diagonal(kernel: Kernel, rows: jax.Array) -> jax.Array:
  return jax.vmap(kernel)(rows, rows)[:, None]


_build = jax.jit(tables.build, static_argnames="levels")


def _in_blocks(
  function: Callable[[np.ndarray], jax.Array],
  width: int,
  rows: np.ndarray,
  which: np.ndarray | None = None,
) -> np.ndarray:
  """Returns `function`'s first `width` columns for `rows[which]`. The last block is padded."""
  height = _CPU_ROWS if _on_cpu() else _ACCELERATOR_ROWS
  count = len(rows if which is None else which)

  def on_block(start: int) -> jax.Array:
    span = slice(start, start + height)
    part = np.asarray(rows[span if which is None else which[span]], np.float32)
    missing = height - len(part)
    return function(np.pad(part, ((0, missing), (0, 0)), "edge") if missing else part)

  starts = range(0, count, height)
  result = np.empty((count, width), np.float32)
  for start, values in zip(starts, _results(on_block, zip(starts)), strict=True):
    result[start : start + height] = values[: count - start, :width]
  return result


def _results(function: Callable[..., Any], arguments: Iterable[tuple]) -> Iterator[Any]:
  """Yields the results of a function that runs on the devices, in order and as NumPy arrays.

  A CPU runs one thread's calls one after another, and gains little by dividing their many small
  operations among its cores. So each core gets whole calls, from a thread of its own.
  """
  if not _on_cpu() or jax.device_count() > 1:
    yield from map(jax.device_get, _behind((function(*each) for each in arguments), _IN_FLIGHT))
    return
  cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
  threads = min(cores or 1, _MOST_THREADS)

  def started(number: int, each: tuple) -> Future:
    if number == 0:  # Here, so that it is compiled only once.
      return pool.submit(jax.device_get, function(*each))
    return pool.submit(lambda: jax.device_get(function(*each)))

  with ThreadPoolExecutor(threads) as pool:
    futures = (started(*pair) for pair in enumerate(arguments))
    yield from (future.result() for future in _behind(futures, _IN_FLIGHT * threads))


def _behind(results: Iterable[T], count: int) -> Iterator[T]:
  """Yields each result only once `count` more have been asked for, so that no device waits."""
  pending: collections.deque[T] = collections.deque()
  for result in results:
    pending.append(result)
    if len(pending) > count:
      yield pending.popleft()
  yield from pending


def _on_cpu() -> bool:
  return jax.default_backend() == "cpu"


def _place(arrays: T, spec: PartitionSpec) -> T:
  sharding = NamedSharding(Mesh(np.array(jax.devices()), ("category",)), spec)
  if jax.process_count() == 1:
    return jax.device_put(arrays, sharding)
  return jax.tree.map(
    lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__),
    jax.device_get(arrays),
  )
