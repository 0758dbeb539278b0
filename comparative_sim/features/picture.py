"""A photograph while it is being described."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import cv2
import numpy as np
from PIL import Image

from comparative_sim.data import images
from comparative_sim.data.regions import Photo, Region
from comparative_sim.features import cache

T = TypeVar("T")


class Picture:
  """Decodes a photograph when a descriptor first needs it, and holds work that several share."""

  def __init__(self, photo: Photo):
    self.photo = photo
    self._shared: dict[Hashable, Any] = {}

  def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
    """Returns `compute()`, which is called once for each `key`."""
    if key not in self._shared:
      self._shared[key] = compute()
    return self._shared[key]

  def key(self, regions: Sequence[Region]) -> str:
    """Returns a hash of the image file and the regions' shapes. Names play no part in it."""
    digest = self.shared("digest", lambda: images.digest(self.photo))
    shapes = [(*map(int, region.box), region.outline) for region in regions]
    return cache.key(digest, self.photo.width, self.photo.height, shapes)

  @property
  def pixels(self) -> np.ndarray:
    """[height, width, 3] uint8 RGB."""
    return self.shared("pixels", lambda: images.load(self.photo))

  def within(self, budget: int) -> np.ndarray:
    """Returns the pixels, shrunk to about `budget` of them if there are more."""
    height, width = self.pixels.shape[:2]
    scale = math.sqrt(budget / (height * width))
    if scale >= 1:
      return self.pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return self.shared(size, lambda: cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA))


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
  """Returns `pixels` at another size, resampled as the pretrained networks' images were."""
  return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))
