"""Describes every region of some photographs. N: regions, D: a descriptor's size."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from comparative_sim import progress
from comparative_sim.features import cache, windows
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.photos import parallel
from comparative_sim.photos.regions import Photo, Region

_BATCH = 4  # Regions in one pass through a network. More are no faster on a CPU.


class LazyRows:
  """Stands for a costly descriptor's rows [N, D]. Indexing computes and caches them."""

  def __init__(self, photos: Sequence[Photo], descriptor: Descriptor):
    self._descriptor = descriptor
    self._regions = [(photo, region) for photo in photos for region in photo.regions]
    self.shape = (len(self._regions), descriptor.size)

  def __len__(self) -> int:
    return self.shape[0]

  def __getitem__(self, index: ArrayLike | slice) -> np.ndarray:
    """Returns the float32 rows that `index` would select from an array."""
    wanted = np.arange(len(self))[index]  # type: ignore[index]
    distinct, places = np.unique(wanted, return_inverse=True)
    by_photo = itertools.groupby((self._regions[n] for n in distinct), lambda pair: pair[0])
    jobs = [(photo, [region for _, region in pairs]) for photo, pairs in by_photo]
    rows = itertools.chain.from_iterable(parallel.imap(lambda job: self._rows(*job), jobs))
    found = np.array(list(progress.track(rows, "Encoding regions", len(distinct))), np.float32)
    return found.reshape(-1, self.shape[1])[places.reshape(wanted.shape)]

  def _rows(self, photo: Photo, regions: Sequence[Region]) -> list[np.ndarray]:
    with Picture.open(photo) as picture:
      keys = [cache.key(self._descriptor.fingerprint, picture.key([region])) for region in regions]
      rows = {n: row for n, key in enumerate(keys) if (row := cache.read(key)) is not None}
      missing = [n for n in range(len(keys)) if n not in rows]
      for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        described = self._descriptor.describe(picture, [regions[n] for n in batch])
        for n, row in zip(batch, described, strict=True):
          cache.write(keys[n], row)
          rows[n] = row
    return [rows[n] for n in range(len(keys))]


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
    with Picture.open(photos[number]) as picture:
      for name, array in arrays.items():
        array[starts[number] : starts[number + 1]] = region_rows(picture, descriptors[name])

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
  numbers = [region.number for region in regions if isinstance(region, windows.Window)]
  if numbers and len(numbers) == len(regions):  # A search needs the same rows.
    return windows.rows(picture, descriptor)[numbers]
  key = cache.key(descriptor.fingerprint, picture.key(regions))
  return cache.remember(key, lambda: descriptor.describe(picture, regions))
