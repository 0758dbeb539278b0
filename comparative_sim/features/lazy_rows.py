"""Rows that are too costly to compute unless they are needed. N: regions, D: a row's size."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from comparative_sim import progress
from comparative_sim.data.regions import Photo, Region
from comparative_sim.features import cache, parallel
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture

_BATCH = 4  # Regions in one pass through a network. More are no faster on a CPU.


class LazyRows:
  """Stands for the array [N, D] of all regions' rows. Indexing computes and caches them."""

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
    picture = Picture(photo)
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
