"""SigLIP: a crop round the region, as a unit vector that can be compared with `text.embed`."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from comparative_sim.data.regions import Box, Region
from comparative_sim.features import base, pretrained, siglip_network
from comparative_sim.features.picture import Picture, resized

MODEL = "google/siglip-base-patch16-224"


@dataclasses.dataclass(frozen=True, eq=False)
class Siglip(pretrained.Pretrained):
  """Looks at a square round the region's box, and takes no notice of its outline.

  A square is not distorted on its way in, and a tiny region is better known with its surroundings.
  """

  costly = True

  model: str = MODEL
  margin: float = base.setting(0.15, 0, 2)  # On each side, as a share of the box's longer side.
  smallest: float = base.setting(0.075, 0, 1)  # The square's least side, as a share of the image's.

  @functools.cached_property
  def size(self) -> int:
    return siglip_network.config(self.model, "vision")["hidden_size"]

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    tower = siglip_network.load_image_tower(self.model)
    crops = [self._crop(picture.pixels, region.box) for region in regions]
    squares = [resized(crop, tower.side, tower.side) for crop in crops]
    return siglip_network.embed_images(tower, np.stack(squares))

  def _crop(self, pixels: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box
    side = max((1 + 2 * self.margin) * max(width, height), self.smallest * max(pixels.shape[:2]))
    across, down = round((side - width) / 2), round((side - height) / 2)
    return pixels[max(y - down, 0) : y + height + down, max(x - across, 0) : x + width + across]
