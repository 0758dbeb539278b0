"""Scene: the SIFT words of the whole image, whichever region is asked for."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from comparative_sim.data.regions import Region
from comparative_sim.features.picture import Picture
from comparative_sim.features.sift import Sift


@dataclasses.dataclass(frozen=True, eq=False)
class Scene(Sift):
  """Shares its codebook, and its pass over the image, with a `Sift` of the same settings."""

  whole_image = True

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    everything = Region("", (0, 0, picture.photo.width, picture.photo.height))
    return super().describe(picture, [everything]).repeat(len(regions), 0)
