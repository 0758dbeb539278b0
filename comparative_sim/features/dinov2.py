"""DINOv2: patch tokens from one pass over the photograph, averaged under the region's mask."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from comparative_sim.data.regions import Photo, Region
from comparative_sim.features import base, dinov2_network, pooling, pretrained, weights
from comparative_sim.features.picture import Picture, resized


@dataclasses.dataclass(frozen=True, eq=False)
class Dinov2(pretrained.Pretrained):
  """Images are scaled up or down to a number of pixels, and keep their aspect ratio.

  An image whose only region is all of it is a crop. It gets fewer pixels, because more bring its
  row no nearer to that of the same object in a whole photograph.
  """

  model: str = "facebook/dinov2-small"
  pixels: int = base.setting(448 * 336, 28 * 28, 1036 * 1036)
  crop_pixels: int = base.setting(224 * 168, 28 * 28, 1036 * 1036)

  @functools.cached_property
  def size(self) -> int:
    return weights.config(self.model, "dinov2")["hidden_size"]

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    photo = picture.photo
    is_crop = [region.box for region in regions] == [(0, 0, photo.width, photo.height)]
    budget = self.crop_pixels if is_crop else self.pixels
    tokens = picture.shared((self.model, budget), lambda: self._tokens(picture, budget))
    return pooling.means(tokens, photo, regions)

  def _tokens(self, picture: Picture, budget: int) -> np.ndarray:
    network = dinov2_network.load(self.model)
    rows, columns = grid(picture.photo, max(1, budget // network.patch**2))
    pixels = resized(picture.pixels, columns * network.patch, rows * network.patch)
    return dinov2_network.encode(network, pixels)[1]


def grid(photo: Photo, patches: int) -> tuple[int, int]:
  """Returns rows and columns in about the photograph's proportions, with at most `patches`."""
  rows = min(max(round(math.sqrt(patches * photo.height / photo.width)), 1), patches)
  return rows, patches // rows
