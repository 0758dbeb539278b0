"""SigLIP: a crop round the region, as a unit vector that can be compared with `text.embed`."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from comparative_sim.datasets.regions import Box, Region
from comparative_sim.features import base, pretrained, siglip_network
from comparative_sim.features.picture import Picture, resized

MODEL = "google/siglip-base-patch16-224"


@dataclasses.dataclass(frozen=True, eq=False)
class Siglip(pretrained.Pretrained):
  """Looks at the region's box and its surroundings, and takes no notice of its outline."""

  costly = True

  model: str = MODEL
  margin: float = base.setting(0.15, 0, 2)  # On each side, as a share of the box.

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
    across, down = round(self.margin * width), round(self.margin * height)
    return pixels[max(y - down, 0) : y + height + down, max(x - across, 0) : x + width + across]
