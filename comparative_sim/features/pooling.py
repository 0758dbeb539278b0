"""From values on a grid that spans a photograph to one row a region.

A cell counts by the share of it that the region covers, so even a single pixel has a row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from comparative_sim.data.regions import Photo, Region


class Coverage(NamedTuple):
  """The part of a grid that a region touches."""

  cells: tuple[slice, slice]  # rows, columns
  weights: np.ndarray  # [rows, columns] the region's area in each cell, in pixels


def coverage(photo: Photo, region: Region, grid: tuple[int, ...]) -> Coverage:
  """Returns how the region covers a grid of (rows, columns) equal cells."""
  x, y, width, height = region.box
  rows, row_edges = _span(y, height, photo.height, grid[0])
  columns, column_edges = _span(x, width, photo.width, grid[1])
  if region.outline is None:
    return Coverage((rows, columns), np.outer(np.diff(row_edges), np.diff(column_edges)))
  # Between whole pixels, the integral image is exactly bilinear.
  integral = cv2.integral(region.mask().astype(np.uint8))
  weights = _differences(_differences(integral, row_edges).T, column_edges).T
  return Coverage((rows, columns), np.maximum(weights, 0))


def histograms(
  labels: np.ndarray, size: int, photo: Photo, regions: Sequence[Region]
) -> np.ndarray:
  """Returns each region's share [N, size] of each value in `labels` [rows, columns]."""
  counts = np.empty((len(regions), size))
  for row, region in zip(counts, regions, strict=True):
    cells, weights = coverage(photo, region, labels.shape)
    row[:] = np.bincount(labels[cells].ravel(), weights.ravel(), size)
  return unit_sum(counts)


def means(vectors: np.ndarray, photo: Photo, regions: Sequence[Region]) -> np.ndarray:
  """Returns each region's mean [N, D] of `vectors` [rows, columns, D]."""
  shares = np.zeros((len(regions), *vectors.shape[:2]), np.float32)
  for share, region in zip(shares, regions, strict=True):
    cells, weights = coverage(photo, region, vectors.shape)
    share[cells] = weights / weights.sum()
  return np.tensordot(shares, vectors, 2)


def unit_sum(counts: np.ndarray) -> np.ndarray:
  """Scales each row of `counts` [N, D] to sum to 1. A row of zeros stays as it is."""
  totals = counts.sum(1, keepdims=True)
  return (counts / np.where(totals > 0, totals, 1)).astype(np.float32)


def _span(start: int, length: int, extent: int, cells: int) -> tuple[slice, np.ndarray]:
  """Returns the cells that a run of pixels touches, and their edges in pixels along the run."""
  first, last = start * cells // extent, -(-(start + length) * cells // extent)
  edges = np.arange(first, last + 1) * extent / cells - start
  edges[0], edges[-1] = 0, length
  return slice(first, last), edges


def _differences(integral: np.ndarray, edges: np.ndarray) -> np.ndarray:
  """Returns the growth of `integral` along its first axis between fractional `edges`."""
  below = np.minimum(edges.astype(int), len(integral) - 2)
  low, high = integral[below], integral[below + 1]
  return np.diff(low + (edges - below)[:, None] * (high - low), axis=0)
