"""A photograph while it is being described: its pixels, and pooling under its regions.

Pooling takes values on a grid of equal cells that spans the photograph. A cell counts by the share
of it that the region covers, so even a single pixel has a row. N: regions.
"""

import contextlib
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from comparative_sim.features import cache
from comparative_sim.photos import images
from comparative_sim.photos.regions import Photo, Region

T = TypeVar("T")


class Coverage(NamedTuple):
  """The part of a grid that a region touches."""

  cells: tuple[slice, slice]  # rows, columns
  weights: np.ndarray  # [rows, columns] the region's area in each cell, in pixels


class Picture:
  """Decodes a photograph when a descriptor first needs it, and holds work that several share."""

  def __init__(self, photo: Photo):
    self.photo = photo
    self._shared: dict[Hashable, Any] = {}

  @classmethod
  @contextlib.contextmanager
  def open(cls, photo: Photo) -> Iterator["Picture"]:
    """For a worker thread: waits until there is memory for the photograph, and frees it after."""
    with images.reserved(photo.width * photo.height):
      picture = cls(photo)
      try:
        yield picture
      finally:
        picture._shared.clear()

  def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
    """Returns `compute()`, which is called once for each `key`."""
    if key not in self._shared:
      self._shared[key] = compute()
    return self._shared[key]

  def key(self, regions: Sequence[Region]) -> str:
    """Returns a hash of the image file and the regions' shapes. Names play no part in it."""
    digest = self.shared("digest", lambda: images.digest(self.photo))
    shapes = [(*map(int, region.box), region.outline) for region in regions]
    return cache.key(digest, self.photo.width, self.photo.height, shapes)

  @property
  def pixels(self) -> np.ndarray:
    """[height, width, 3] uint8 RGB."""
    return self.shared("pixels", lambda: images.load(self.photo, whole=True))

  def within(self, budget: int) -> np.ndarray:
    """Returns the pixels, shrunk to about `budget` of them if there are more."""
    import cv2

    height, width = self.pixels.shape[:2]
    scale = math.sqrt(budget / (height * width))
    if scale >= 1:
      return self.pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return self.shared(size, lambda: cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA))

  def coverage(self, region: Region, grid: tuple[int, ...]) -> Coverage:
    """Returns how the region covers a grid of (rows, columns) cells."""
    x, y, width, height = region.box
    rows, row_edges = _span(y, height, self.photo.height, grid[0])
    columns, column_edges = _span(x, width, self.photo.width, grid[1])
    if region.outline is None:
      return Coverage((rows, columns), np.outer(np.diff(row_edges), np.diff(column_edges)))
    import cv2

    # Between whole pixels, the integral image is exactly bilinear.
    strips = _differences(cv2.integral(region.mask().astype(np.uint8)), row_edges)
    return Coverage((rows, columns), np.maximum(_differences(strips.T, column_edges).T, 0))

  def histograms(self, labels: np.ndarray, size: int, regions: Sequence[Region]) -> np.ndarray:
    """Returns each region's share [N, size] of each value in `labels` [rows, columns]."""
    counts = np.empty((len(regions), size))
    for row, region in zip(counts, regions, strict=True):
      cells, weights = self.coverage(region, labels.shape)
      row[:] = np.bincount(labels[cells].ravel(), weights.ravel(), size)
    return unit_sum(counts)

  def means(self, vectors: np.ndarray, regions: Sequence[Region]) -> np.ndarray:
    """Returns each region's mean [N, D] of `vectors` [rows, columns, D]."""
    shares = np.zeros((len(regions), *vectors.shape[:2]), np.float32)
    for share, region in zip(shares, regions, strict=True):
      cells, weights = self.coverage(region, vectors.shape)
      share[cells] = weights / weights.sum()
    return np.tensordot(shares, vectors, 2)


def resized(
  image: Image.Image | np.ndarray, width: int, height: int, resample: int = 3
) -> np.ndarray:
  """Returns the pixels at another size, through Pillow as the pretrained networks' images went."""
  image = image if isinstance(image, Image.Image) else Image.fromarray(image)
  return np.asarray(image.resize((width, height), resample))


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
