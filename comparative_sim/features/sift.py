"""Texture: a histogram of SIFT words under the region's mask, as in the paper."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from comparative_sim import progress
from comparative_sim.data import images
from comparative_sim.data.regions import Photo, Region
from comparative_sim.errors import InputError
from comparative_sim.features import base, cache, dense_sift, parallel, pooling
from comparative_sim.features.picture import Picture

_CODEBOOK_PHOTOS = 200
_PATCHES_PER_WORD = 100
_BLOCK = 1024  # Patches compared with the codebook at once: their distances fit the CPU's cache.


@dataclasses.dataclass(frozen=True, eq=False)
class Sift(base.Descriptor):
  """Dense SIFT, with each patch replaced by the nearest word of a k-means codebook."""

  words: int = base.setting(800, 2, 10_000)
  step: int = base.setting(4, 2, 64)  # Pixels between patches.
  patch: int = base.setting(16, 4, 128)  # A patch's width in pixels.
  pixels: int = base.setting(640 * 480, 32 * 32, 4_000_000)  # Larger images are shrunk to this.
  codebook: np.ndarray = base.learned()  # [words, 128]  # noqa: RUF009

  @property
  def size(self) -> int:
    return self.words

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    words = picture.shared(self._pass_key, lambda: self._word_map(picture))
    return pooling.histograms(words, self.words, picture.photo, regions)

  def prepared(self, training_photos: Sequence[Photo], seed: int) -> Self:
    if not training_photos:
      raise InputError(
        "SIFT words are learned from training photographs, and there are none. "
        "Put some images in the training split."
      )
    # Choosing by content makes the codebook independent of the files' names and order.
    by_digest = {images.digest(photo): photo for photo in training_photos}
    chosen = sorted(by_digest, key=lambda digest: cache.key(digest, seed))[:_CODEBOOK_PHOTOS]
    key = cache.key("codebook", self.words, self.patch, self.pixels, seed, chosen)
    photos = [by_digest[digest] for digest in chosen]
    codebook = cache.remember(key, lambda: self._learn_codebook(photos, seed))
    return dataclasses.replace(self, codebook=codebook)

  @functools.cached_property
  def _pass_key(self) -> str:
    """Descriptors that agree in this share one word map."""
    return cache.key(self.step, self.patch, self.pixels, self.codebook)

  def _word_map(self, picture: Picture) -> np.ndarray:
    """Returns the nearest word [rows, columns] of each patch."""
    grid = dense_sift.on_grid(picture.within(self.pixels), self.step, self.patch)
    patches = grid.reshape(-1, grid.shape[-1])
    half_norms = np.square(self.codebook).sum(1) / 2
    blocks = np.split(patches, range(_BLOCK, len(patches), _BLOCK))
    nearest = [(block @ self.codebook.T - half_norms).argmax(1) for block in blocks]
    return np.concatenate(nearest).reshape(grid.shape[:2])

  def _learn_codebook(self, photos: Sequence[Photo], seed: int) -> np.ndarray:
    from sklearn.cluster import MiniBatchKMeans  # Slow to import, and seldom needed.

    progress.log.info(f"Learning {self.words} SIFT words from {len(photos)} training images.")
    count = -(-self.words * _PATCHES_PER_WORD // len(photos))

    def sample(number: int) -> np.ndarray:
      pixels = Picture(photos[number]).within(self.pixels)
      points = np.random.default_rng([seed, number]).integers(pixels.shape[1::-1], size=(count, 2))
      return dense_sift.at(pixels, points, self.patch)

    samples = parallel.imap(sample, range(len(photos)))
    patches = np.concatenate(list(progress.track(samples, "Sampling patches", len(photos))))
    kmeans = MiniBatchKMeans(
      self.words,
      init="random",
      n_init=1,
      batch_size=4096,
      max_iter=10,
      compute_labels=False,
      random_state=seed,
    )
    return kmeans.fit(patches).cluster_centers_
