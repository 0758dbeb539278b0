"""The descriptors that learn nothing: colour, shape and geometry. N: regions, D: a row's size."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from comparative_sim.features import base
from comparative_sim.features.picture import Picture, unit_sum
from comparative_sim.photos.regions import Region

_CHROMA_SCALE = 20  # Half of the a and b bins lie within this distance of grey.
_OCTAVES = 6  # Sides from 1/64 of the image's to all of it are told apart.


@dataclasses.dataclass(frozen=True, eq=False)
class Colour(base.Descriptor):
  """A joint histogram of CIELAB values under the region's mask.

  The a and b bins are narrowest around grey, where most of a photograph's pixels are.
  """

  lightness_bins: int = base.setting(5, 1, 16)
  chroma_bins: int = base.setting(9, 1, 25)  # For each of a and b. If odd, grey has its own.
  pixels: int = base.setting(320 * 240, 32 * 32, 4_000_000)  # Larger images are shrunk to this.

  @property
  def size(self) -> int:
    return self.lightness_bins * self.chroma_bins**2

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    import cv2

    lab = cv2.cvtColor(picture.within(self.pixels), cv2.COLOR_RGB2Lab)
    lightness, a, b = lab.astype(np.uint8).transpose(2, 0, 1)
    values = np.arange(256)  # OpenCV stores L * 2.55, a + 128 and b + 128.
    lightness_bin = values * self.lightness_bins // 256
    chroma = 0.5 + np.arctan((values - 128) / _CHROMA_SCALE) / np.pi
    chroma_bin = (chroma * self.chroma_bins).astype(int)
    labels = (
      lightness_bin[lightness] * self.chroma_bins + chroma_bin[a]
    ) * self.chroma_bins + chroma_bin[b]
    return picture.histograms(labels, self.size, regions)


@dataclasses.dataclass(frozen=True, eq=False)
class Phog(base.Descriptor):
  """A pyramid of histograms of oriented gradients (Bosch, Zisserman and Munoz, CIVR 2007).

  Gradients under the mask vote by their strength, in ever finer grids over the region's box.
  """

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
      cells, weights = picture.coverage(region, strengths.shape)
      ys, xs = ((2 * np.arange(n) + 1) * side // (2 * n) for n in weights.shape)
      slots = (ys * side * self.bins)[:, None] + xs * self.bins + orientations[cells]
      row[:] = np.bincount(slots.ravel(), (weights * strengths[cells]).ravel(), len(row))
    pyramid = [
      finest.reshape(-1, n, side // n, n, side // n, self.bins).sum((2, 4))
      for n in 2 ** np.arange(self.levels + 1)
    ]
    return unit_sum(np.hstack([level.reshape(len(regions), -1) for level in pyramid]))

  def _gradients(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pixel's orientation bin and gradient strength, both [height, width]."""
    import cv2

    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    strengths, angles = cv2.cartToPolar(dx, dy)
    # Rounding puts upright edges, which are common, in the middle of a bin.
    return np.rint(angles * (self.bins / np.pi)).astype(np.int32) % self.bins, strengths


@dataclasses.dataclass(frozen=True, eq=False)
class Geometry(base.Descriptor):
  """A soft joint histogram of log width, log height and the height of the box's centre.

  As a histogram it suits the same kernels as the other descriptors, with no scaling to learn.
  """

  reads_pixels = False

  size_bins: int = base.setting(7, 2, 16)
  place_bins: int = base.setting(5, 2, 16)

  @property
  def size(self) -> int:
    return self.size_bins**2 * self.place_bins

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    boxes = np.array([region.box for region in regions])
    return self.of_boxes(boxes, picture.photo.width, picture.photo.height)

  def of_boxes(self, boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """Returns the rows [N, D] of `boxes` [N, (x, y, width, height)] in an image of that size."""
    sides = np.maximum(boxes[:, 2:] / max(width, height), 2.0**-_OCTAVES)
    widths, heights = (_soft_bins(1 + np.log2(side) / _OCTAVES, self.size_bins) for side in sides.T)
    places = _soft_bins((boxes[:, 1] + boxes[:, 3] / 2) / height, self.place_bins)
    joint = widths[:, :, None, None] * heights[:, None, :, None] * places[:, None, None, :]
    return joint.reshape(len(boxes), self.size)


def from_boxes(boxes: np.ndarray) -> np.ndarray:
  """Returns the geometry [N, D] of `boxes` [N, 4] whose images' sizes are unknown.

  All images are taken to reach as far as the boxes do, so pass every box in one call.
  """
  boxes = np.asarray(boxes, float)
  width, height = (boxes[:, :2] + boxes[:, 2:]).max(0) if boxes.any() else (1, 1)
  return Geometry().of_boxes(boxes, width, height)


def _soft_bins(values: np.ndarray, bins: int) -> np.ndarray:
  """Spreads each of `values` [N], from 0 to 1, over the bins near it: [N, bins]."""
  distances = np.clip(values, 0, 1)[:, None] * (bins - 1) - np.arange(bins)
  return unit_sum(np.maximum(1 - np.abs(distances) / 1.5, 0))
