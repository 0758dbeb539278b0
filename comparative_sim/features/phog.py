"""Shape: a pyramid of histograms of oriented gradients (Bosch, Zisserman and Munoz, CIVR 2007)."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from comparative_sim.data.regions import Region
from comparative_sim.features import base, pooling
from comparative_sim.features.picture import Picture


@dataclasses.dataclass(frozen=True, eq=False)
class Phog(base.Descriptor):
  """Gradients under the mask vote by their strength, in ever finer grids over the region's box."""

  levels: int = base.setting(3, 0, 4)  # The finest grid has 2 ** levels cells a side.
  bins: int = base.setting(8, 2, 40)  # Orientations in 180 degrees.
  pixels: int = base.setting(640 * 480, 32 * 32, 4_000_000)  # Larger images are shrunk to this.

  @property
  def size(self) -> int:
    return self.bins * sum(4**level for level in range(self.levels + 1))

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    orientations, strengths = self._gradients(picture.within(self.pixels))
    side = 2**self.levels
    finest = np.empty((len(regions), side * side * self.bins))
    for row, region in zip(finest, regions, strict=True):
      cells, weights = pooling.coverage(picture.photo, region, strengths.shape)
      ys, xs = ((2 * np.arange(n) + 1) * side // (2 * n) for n in weights.shape)
      slots = (ys * side * self.bins)[:, None] + xs * self.bins + orientations[cells]
      row[:] = np.bincount(slots.ravel(), (weights * strengths[cells]).ravel(), len(row))
    pyramid = [
      finest.reshape(-1, n, side // n, n, side // n, self.bins).sum((2, 4))
      for n in 2 ** np.arange(self.levels + 1)
    ]
    return pooling.unit_sum(np.hstack([level.reshape(len(regions), -1) for level in pyramid]))

  def _gradients(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pixel's orientation bin and gradient strength, both [height, width]."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    strengths, angles = cv2.cartToPolar(dx, dy)
    # Rounding puts upright edges, which are common, in the middle of a bin.
    return np.rint(angles * (self.bins / np.pi)).astype(np.int32) % self.bins, strengths
