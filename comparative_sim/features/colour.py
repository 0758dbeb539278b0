"""Colour: a joint histogram of CIELAB values under the region's mask."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from comparative_sim.data.regions import Region
from comparative_sim.features import base, pooling
from comparative_sim.features.picture import Picture

_CHROMA_SCALE = 20  # Half of the a and b bins lie within this distance of grey.


@dataclasses.dataclass(frozen=True, eq=False)
class Colour(base.Descriptor):
  """The a and b bins are narrowest around grey, where most of a photograph's pixels are."""

  lightness_bins: int = base.setting(5, 1, 16)
  chroma_bins: int = base.setting(9, 1, 25)  # For each of a and b. If odd, grey has its own.
  pixels: int = base.setting(320 * 240, 32 * 32, 4_000_000)  # Larger images are shrunk to this.

  @property
  def size(self) -> int:
    return self.lightness_bins * self.chroma_bins**2

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    lab = cv2.cvtColor(picture.within(self.pixels), cv2.COLOR_RGB2Lab)
    lightness, a, b = lab.astype(np.uint8).transpose(2, 0, 1)
    values = np.arange(256)  # OpenCV stores L * 2.55, a + 128 and b + 128.
    lightness_bin = values * self.lightness_bins // 256
    chroma = 0.5 + np.arctan((values - 128) / _CHROMA_SCALE) / np.pi
    chroma_bin = (chroma * self.chroma_bins).astype(int)
    labels = (
      lightness_bin[lightness] * self.chroma_bins + chroma_bin[a]
    ) * self.chroma_bins + chroma_bin[b]
    return pooling.histograms(labels, self.size, picture.photo, regions)
