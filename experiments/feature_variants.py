"""Other ways to describe a region with DINOv2, for `feature_ablation.py`. None is in the product.

Each function takes a picture, and returns the rows [N, D] of its regions.
"""

import cv2
import numpy as np

from comparative_sim.features import dinov2
from comparative_sim.features.picture import Picture, resized
from comparative_sim.photos.regions import Box, Photo, Region

_DEFAULT = dinov2.Dinov2()
_CROP_PATCHES = 9


def pooled(
  picture: Picture, pixels: int = _DEFAULT.pixels, layers: int | None = None
) -> np.ndarray:
  tokens = _tokens(picture, pixels, layers)
  return picture.means(tokens, picture.photo.regions)


def mirrored(picture: Picture) -> np.ndarray:
  tokens = _tokens(picture, direction=-1)
  return picture.means(tokens, picture.photo.regions)


def surroundings(picture: Picture) -> np.ndarray:
  photo = picture.photo
  boxes = [
    _widened(photo, r.box, max(2 * r.box[2], 96), max(2 * r.box[3], 96)) for r in photo.regions
  ]
  return picture.means(_tokens(picture), [Region("", box) for box in boxes])


def second_crop(picture: Picture) -> np.ndarray:
  """Encodes a square round each region by itself, and pools its tokens under the mask."""
  network, rows = dinov2.load(_DEFAULT.model), []
  for region in picture.photo.regions:
    side = max(1.3 * max(region.box[2:]), 48)
    square = _widened(picture.photo, region.box, side, side)
    pixels = resized(_cut(picture.pixels, square), *[_CROP_PATCHES * network.patch] * 2)
    mask = np.zeros(picture.pixels.shape[:2], np.float32)
    _cut(mask, region.box)[:] = region.mask()
    shares = cv2.resize(_cut(mask, square), [_CROP_PATCHES] * 2, interpolation=cv2.INTER_AREA)
    rows.append(np.tensordot(shares / shares.sum(), dinov2.encode(network, pixels)[1], 2))
  return np.array(rows)


def _tokens(
  picture: Picture, pixels: int = _DEFAULT.pixels, layers: int | None = None, direction: int = 1
) -> np.ndarray:
  network = dinov2.load(_DEFAULT.model)
  network = network._replace(
    encoder=network.encoder._replace(blocks=network.encoder.blocks[:layers])
  )
  return dinov2.patch_tokens(network, picture.pixels[:, ::direction], pixels)[:, ::direction]


def _widened(photo: Photo, box: Box, width: float, height: float) -> Box:
  middle, half = np.add(box[:2], np.divide(box[2:], 2)), np.array([width, height]) / 2
  near, far = np.clip([middle - half, middle + half], 0, (photo.width, photo.height)).round()
  return tuple(int(value) for value in (*near, *(far - near)))


def _cut(image: np.ndarray, box: Box) -> np.ndarray:
  x, y, width, height = box
  return image[y : y + height, x : x + width]
