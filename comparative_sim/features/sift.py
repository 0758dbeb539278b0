"""Texture and scene: histograms of SIFT words, as in the paper."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from comparative_sim import progress
from comparative_sim.errors import InputError
from comparative_sim.features import base, cache
from comparative_sim.features.picture import Picture
from comparative_sim.photos import images, parallel
from comparative_sim.photos.regions import Photo, Region

_BINS_ACROSS = 4
_BIN_WIDTH = 1.5  # OpenCV's, in units of a keypoint's size.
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
    return picture.histograms(words, self.words, regions)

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
    grid = on_grid(picture.within(self.pixels), self.step, self.patch)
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
      with Picture.open(photos[number]) as picture:
        pixels = picture.within(self.pixels)
      points = np.random.default_rng([seed, number]).integers(pixels.shape[1::-1], size=(count, 2))
      return at(pixels, points, self.patch)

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


@dataclasses.dataclass(frozen=True, eq=False)
class Scene(Sift):
  """The words of the whole image, whichever region is asked for.

  It shares its codebook, and its pass over the image, with a `Sift` of the same settings.
  """

  whole_image = True

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    everything = Region("", (0, 0, picture.photo.width, picture.photo.height))
    return super().describe(picture, [everything]).repeat(len(regions), 0)


def at(pixels: np.ndarray, points: np.ndarray, patch: int) -> np.ndarray:
  """Returns upright SIFT [P, 128] of squares `patch` pixels wide, at `points` [P, (x, y)]."""
  import cv2

  size = patch / (_BINS_ACROSS * _BIN_WIDTH)
  keypoints = [cv2.KeyPoint(x, y, size, 0) for x, y in points.tolist()]
  _, histograms = cv2.SIFT.create().compute(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), keypoints)
  return histograms / np.maximum(np.linalg.norm(histograms, axis=1, keepdims=True), 1)


def on_grid(pixels: np.ndarray, step: int, patch: int) -> np.ndarray:
  """Returns SIFT [rows, columns, 128] at the centres of cells about `step` pixels wide."""
  ys, xs = (_centres(extent, step) for extent in pixels.shape[:2])
  points = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
  return at(pixels, points, patch).reshape(len(ys), len(xs), -1)


def _centres(extent: int, step: int) -> np.ndarray:
  cells = max(1, round(extent / step))
  return np.floor((np.arange(cells) + 0.5) * extent / cells)
