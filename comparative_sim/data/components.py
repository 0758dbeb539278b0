"""Cuts a label map into instances and 8-connected components.

All classes are cut at once, on the map's runs of equal pixels, which are far fewer than its
pixels. R: runs.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from comparative_sim.data.shapes import Bitmap, Shape


class Component(NamedTuple):
  """An instance, or connected pixels of one value that belong to no instance."""

  value: int
  area: int
  is_instance: bool
  shape: Shape


def find(classes: np.ndarray, instances: np.ndarray | None = None) -> Iterator[Component]:
  """Yields the components of a map [height, width], by value. Instance 0 is no instance."""
  begins = np.ones(classes.shape, bool)
  begins[:, 1:] = classes[:, 1:] != classes[:, :-1]
  if instances is not None:
    begins[:, 1:] |= instances[:, 1:] != instances[:, :-1]
  starts = np.flatnonzero(begins)
  lengths = np.diff(starts, append=classes.size)
  values = classes.ravel()[starts]
  owners = np.zeros_like(starts) if instances is None else instances.ravel()[starts]
  groups = np.where(owners, 0, _connect(starts, values, owners, classes.shape))

  order = np.lexsort((groups, owners, values))
  keys = np.stack([values, owners, groups])[:, order]
  firsts = np.flatnonzero(np.r_[True, np.diff(keys).any(axis=0)])
  shapes = _shapes(starts[order], lengths[order], firsts, classes.shape[1])
  areas = np.add.reduceat(lengths[order], firsts)
  value, owner, _ = keys[:, firsts]
  return map(Component, value.tolist(), areas.tolist(), (owner != 0).tolist(), shapes)


def _connect(
  starts: np.ndarray, values: np.ndarray, owners: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
  """Returns a number [R] that runs share if a chain of equal, touching runs joins them."""
  height, width = shape
  rows, columns = np.divmod(starts, width)
  # Where two runs touch, the one that starts later does so with its first pixel.
  probes = [
    (rows + down).clip(0, height - 1) * width + (columns - back).clip(0)
    for down, back in itertools.product((-1, 1), (0, 1))
  ]
  near = np.searchsorted(starts, probes, "right").T - 1  # [R, 4]
  equal = (values[near] == values[:, None]) & (owners[near] == owners[:, None])
  near = np.where(equal, near, np.arange(len(starts))[:, None]).ravel()
  graph = csr_array((np.ones(len(near)), near, np.arange(0, len(near) + 1, 4)), (len(starts),) * 2)
  return csgraph.connected_components(graph, directed=False)[1]


def _shapes(
  starts: np.ndarray, lengths: np.ndarray, firsts: np.ndarray, width: int
) -> Iterator[Shape]:
  """Yields the shape of each stretch of runs. `firsts` are the runs at which one begins."""
  rows, columns = np.divmod(starts, width)
  counts = np.diff(firsts, append=len(starts))
  lefts, tops = np.minimum.reduceat(columns, firsts), rows[firsts]
  rights, bottoms = np.maximum.reduceat(columns + lengths, firsts), rows[firsts + counts - 1] + 1
  left, top, own_width = np.repeat([lefts, tops, rights - lefts], counts, axis=1)
  offsets = (rows - top) * own_width + columns - left
  edges = np.stack([offsets, offsets + lengths], axis=1).astype(np.int32)
  is_box = np.add.reduceat(lengths, firsts) == (rights - lefts) * (bottoms - tops)
  facts = np.stack([lefts, tops, rights, bottoms, firsts, firsts + counts, is_box], axis=1)
  for *bounds, first, end, fills_box in facts.tolist():
    yield Shape(tuple(bounds), None if fills_box else Bitmap(edges[first:end].tobytes()))
