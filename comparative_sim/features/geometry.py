"""Geometry: the size and shape of the region's box, and how high it stands in the image."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from comparative_sim.data.regions import Region
from comparative_sim.features import base, pooling
from comparative_sim.features.picture import Picture

_OCTAVES = 6  # Sides from 1/64 of the image's to all of it are told apart.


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
  """Returns the rows [N, D] of `boxes` [N, 4] whose images' sizes are unknown.

  All images are taken to reach as far as the boxes do, so pass every box in one call.
  """
  boxes = np.asarray(boxes, float)
  width, height = (boxes[:, :2] + boxes[:, 2:]).max(0) if boxes.any() else (1, 1)
  return Geometry().of_boxes(boxes, width, height)


def _soft_bins(values: np.ndarray, bins: int) -> np.ndarray:
  """Spreads each of `values` [N], from 0 to 1, over the bins near it: [N, bins]."""
  distances = np.clip(values, 0, 1)[:, None] * (bins - 1) - np.arange(bins)
  return pooling.unit_sum(np.maximum(1 - np.abs(distances) / 1.5, 0))
