"""The built-in encoders, each of which gives a column of boxes or of views.

W: boxes, N: pictures, D: the size of a vector.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from PIL import Image

from comparative_sim.features import handcrafted, sift, texts
from comparative_sim.features.picture import Picture, resized
from comparative_sim.features.recipes import Decoded, Network, Pretrained
from comparative_sim.photos.regions import Photo, Region

_VIEW_SIDE = 224
_TEXTURE = sift.Sift(words=128, step=6)
_COLOUR = handcrafted.Colour(lightness_bins=3, chroma_bins=5)


class OfBoxes(Network):
  def embed_boxes(
    self, pictures: Sequence[Decoded], boxes: Sequence[np.ndarray]
  ) -> list[np.ndarray]:
    """Returns the vectors [W, D] of each photograph's boxes [W, 4]."""
    raise NotImplementedError


class OfViews(Network):
  least_size = (2 * _VIEW_SIDE, 2 * _VIEW_SIDE)  # Reduced decoding is a rough filter.

  def embed_views(self, images: Sequence[Image.Image]) -> np.ndarray:
    """Returns vectors [N, D] of any length."""
    raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False)
class PatchMeans(OfBoxes, Pretrained):
  """The mean of DINOv2's patch tokens under each box, from one pass over the photograph."""

  kind = "patches"
  family = "dinov2"
  least_size = (448, 448)

  pixels: int  # Of that pass. With 0, it is the pass of the whole view.

  def embed_boxes(
    self, pictures: Sequence[Decoded], boxes: Sequence[np.ndarray]
  ) -> list[np.ndarray]:
    found = _dinov2(self.checked(), [image for image, _ in pictures], self.pixels)
    return [
      Picture(Photo("", None, *size)).means(tokens, _regions(own))
      for (_, tokens), (_, size), own in zip(found, pictures, boxes, strict=True)
    ]


@dataclasses.dataclass(frozen=True, eq=False)
class Histograms(OfBoxes):
  """Each box's texture and colour. It needs no download."""

  kind = "histograms"
  least_size = (640, 480)

  codebook: np.ndarray  # [words, 128] of SIFT

  @classmethod
  def create(cls, photos: Sequence[Photo]) -> Self:
    return cls.of(_TEXTURE.prepared(photos, seed=0).codebook)

  @classmethod
  def of(cls, codebook: np.ndarray) -> Self:
    return cls(_TEXTURE.size + _COLOUR.size, codebook)

  def embed_boxes(
    self, pictures: Sequence[Decoded], boxes: Sequence[np.ndarray]
  ) -> list[np.ndarray]:
    return [self._embed(*each, own) for each, own in zip(pictures, boxes, strict=True)]

  def _embed(self, image: Image.Image, size: tuple[int, int], boxes: np.ndarray) -> np.ndarray:
    decoded = Picture(Photo("", None, *size))
    decoded.shared("pixels", lambda: np.asarray(image))
    both = dataclasses.replace(_TEXTURE, codebook=self.codebook), _COLOUR
    return np.sqrt(np.hstack([each.describe(decoded, _regions(boxes)) for each in both]))


@dataclasses.dataclass(frozen=True, eq=False)
class ClassToken(OfViews, Pretrained):
  """DINOv2's class token: what a view looks like."""

  kind = "appearance"
  family = "dinov2"

  def embed_views(self, images: Sequence[Image.Image]) -> np.ndarray:
    return np.array([token for token, _ in _dinov2(self.checked(), images, 0)])


@dataclasses.dataclass(frozen=True, eq=False)
class Meaning(OfViews, Pretrained):
  """SigLIP's vector of a view, in one space with words."""

  kind = "meaning"
  family = "siglip"

  calibration: Sequence[float]  # The scale and offset that turn a cosine into its log odds.

  @property
  def reads_text(self) -> bool:
    return True

  def embed_views(self, images: Sequence[Image.Image]) -> np.ndarray:
    from comparative_sim.features import devices, siglip

    tower = devices.placed(siglip.load_image_tower, self.checked())
    resample = tower.preprocessing.resample
    squares = [resized(image, tower.side, tower.side, resample) for image in images]
    found = devices.each(lambda batch: [siglip.embed_images(tower, batch)], squares, tower.patch)
    return np.array([vector for (vector,) in found])

  def fits(self, text: str) -> bool:
    from comparative_sim.features import siglip

    return siglip.fits(self.model, text)

  def read(self, names: Sequence[str], templates: Sequence[str]) -> np.ndarray:
    from comparative_sim.features import siglip

    tower = siglip.load_text_tower(self.checked())
    return texts.mean_over(templates, names, lambda prompts: siglip.embed_texts(tower, prompts))


def _dinov2(model: str, images: Sequence[Image.Image], pixels: int) -> list[tuple[np.ndarray, ...]]:
  """Returns each image's class token and patch tokens, at about `pixels` or else as a view."""
  from comparative_sim.features import devices, dinov2

  network = devices.placed(dinov2.load, model)
  side = _VIEW_SIDE // network.patch * network.patch
  sizes = [
    dinov2.size_for(network, each.size, pixels) if pixels else (side, side) for each in images
  ]
  resample = network.preprocessing.resample
  scaled = [resized(image, *size, resample) for image, size in zip(images, sizes, strict=True)]
  return devices.each(lambda batch: dinov2.encode(network, batch), scaled, network.patch)


def _regions(boxes: np.ndarray) -> list[Region]:
  return [Region("", tuple(box)) for box in boxes.tolist()]
