"""Describes every region of some photographs. N: regions, D: a descriptor's size."""

from collections.abc import Mapping, Sequence

import numpy as np

from comparative_sim import progress
from comparative_sim.datasets.regions import Photo
from comparative_sim.features import cache, parallel
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture

Rows = np.ndarray


def describe(photos: Sequence[Photo], descriptors: Mapping[str, Descriptor]) -> dict[str, Rows]:
  """Returns each descriptor's float32 rows [N, D], in the order of `PhotoSet.index`.

  Each image is decoded once at most. Its rows are cached as soon as they are known, so an
  interrupted call resumes. A costly descriptor's rows are computed only when they are indexed.
  """
  photos = [photo for photo in photos if photo.regions]
  starts = np.cumsum([0, *(len(photo.regions) for photo in photos)])
  rows = {name: np.empty((starts[-1], d.size), np.float32) for name, d in descriptors.items()}

  def fill(number: int) -> None:
    picture = Picture(photos[number])
    for name, array in rows.items():
      array[starts[number] : starts[number + 1]] = _region_rows(picture, descriptors[name])

  for _ in progress.track(
    parallel.imap(fill, range(len(photos))), "Describing images", len(photos)
  ):
    pass
  return rows


def _region_rows(picture: Picture, descriptor: Descriptor) -> np.ndarray:
  regions = picture.photo.regions
  if not descriptor.reads_pixels:
    return descriptor.describe(picture, regions)
  key = cache.key(descriptor.fingerprint, picture.key(regions))
  return cache.remember(key, lambda: descriptor.describe(picture, regions))
