"""Describes every region of some photographs. N: regions, D: a descriptor's size."""

from collections.abc import Mapping, Sequence

import numpy as np

from comparative_sim import progress
from comparative_sim.data.regions import Photo
from comparative_sim.features import cache, parallel, windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.lazy_rows import LazyRows
from comparative_sim.features.picture import Picture

Rows = np.ndarray | LazyRows  # Both have `len`, `.shape` and `rows[numbers] -> np.ndarray`.


def describe(photos: Sequence[Photo], descriptors: Mapping[str, Descriptor]) -> dict[str, Rows]:
  """Returns each descriptor's float32 rows [N, D], in the order of `PhotoSet.index`.

  Each image is decoded once at most. Its rows are cached as soon as they are known, so an
  interrupted call resumes. A costly descriptor's rows are computed only when they are indexed.
  """
  photos = [photo for photo in photos if photo.regions]
  starts = np.cumsum([0, *(len(photo.regions) for photo in photos)])
  arrays = {
    name: np.empty((starts[-1], descriptor.size), np.float32)
    for name, descriptor in descriptors.items()
    if not descriptor.costly
  }

  def fill(number: int) -> None:
    picture = Picture(photos[number])
    for name, array in arrays.items():
      array[starts[number] : starts[number + 1]] = region_rows(picture, descriptors[name])
      if not any(region.name for region in picture.photo.regions):  # It will be searched next.
        windows.rows(picture, descriptors[name])

  filled = parallel.imap(fill, range(len(photos)))
  for _ in progress.track(filled, "Describing images", len(photos)):
    pass
  return {
    name: LazyRows(photos, d) if d.costly else arrays[name] for name, d in descriptors.items()
  }


def region_rows(picture: Picture, descriptor: Descriptor) -> np.ndarray:
  """Returns the rows [N, D] of one photograph's regions, from the cache if they are there."""
  regions = picture.photo.regions
  if not descriptor.reads_pixels:
    return descriptor.describe(picture, regions)
  key = cache.key(descriptor.fingerprint, picture.key(regions))
  return cache.remember(key, lambda: descriptor.describe(picture, regions))
