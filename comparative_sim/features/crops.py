"""Which of a photograph's boxes get a look of their own, and how they are cut out. W: boxes."""

import numpy as np
from PIL import Image

from comparative_sim.evaluation import boxes as geometry

# Things that come in many kinds, which only a close look tells apart, with the log odds that each
# is what a photograph was kept for. Greenery and made things are mostly its background.
_LOG_ODDS = {
  **dict.fromkeys(("animal", "bird", "insect", "fish", "reptile", "flower", "fungus", "fruit"), 0),
  **dict.fromkeys(("plant", "clothing", "shoe", "bag", "vehicle", "tool", "toy"), -2),
}
KINDS = tuple(_LOG_ODDS)

_MARGIN = 0.1  # On each side, as a share of the box's longer side.
_MOST_AREA = 0.25  # Of the photograph. A larger box is seen well enough in the whole.
_LEAST_SIDE = 0.05  # Of the photograph's longer side.
_AREA_POWER = 0.3  # Favours a thing over its parts.
_MOST_LAG = 2  # In log odds, by which a thing beside a close-up's subject may be less likely.
# What moves is often only a part of the animal, so its crop is wider.
_MOVING_MARGIN, _MOVING_LEAST_SIDE = 0.2, 0.18
_LEAST_PIXELS = 168  # Along a crop's side. Decoding twice as many costs more than it shows.


def chosen(boxes: np.ndarray, logits: np.ndarray, size: tuple[int, int], count: int) -> list[int]:
  """Returns the numbers of at most `count` of `boxes` [W, 4], in a photograph of that `size`.

  `logits` [kinds, W] are the proposer's for KINDS.
  """
  areas = boxes[:, 2:].prod(1) / (size[0] * size[1])
  interest = np.logaddexp.reduce(logits + np.array([*_LOG_ODDS.values()])[:, None])
  is_open = areas < _MOST_AREA
  if not is_open[best := interest.argmax()]:  # A close-up, whose parts need no look.
    is_open &= ~geometry.overlapping(boxes, boxes[best]) & (interest > interest[best] - _MOST_LAG)
  scores = np.where(is_open, interest + _AREA_POWER * np.log(areas), -np.inf)
  return geometry.suppressed(boxes, scores, count, 0.2)


def cut(image: Image.Image, size: tuple[int, int], box: np.ndarray) -> Image.Image:
  """Returns a square round the box, which is stated in a frame of that `size`.

  A square is not distorted on its way into a network. It is cut off at the picture's edges.
  """
  side = max((1 + 2 * _MARGIN) * max(box[2:]), _LEAST_SIDE * max(size))
  centre, scale = np.add(box[:2], np.divide(box[2:], 2)), np.divide(image.size, size)
  near = np.clip(np.floor((centre - side / 2) * scale), 0, np.subtract(image.size, 1))
  far = np.clip(np.ceil((centre + side / 2) * scale), near + 1, image.size)
  return image.crop((*near.astype(int).tolist(), *far.astype(int).tolist()))


def cut_moving(image: Image.Image, size: tuple[int, int], box: np.ndarray) -> Image.Image:
  """As `cut`, for what moved. At the picture's edge, where animals come in, the square shifts."""
  sides = _moving_sides(box, size)
  near = np.clip(box[:2] + (box[2:] - sides) / 2, 0, size - sides)
  scale = np.divide(image.size, size)
  corners = np.append(np.floor(near * scale), np.ceil((near + sides) * scale))
  return image.crop(tuple(np.minimum(corners, image.size * 2).astype(int).tolist()))


def least_size(boxes: np.ndarray, size: tuple[int, int]) -> tuple[int, int]:
  """Returns the size at which to decode a photograph for its whole and these `cut_moving` boxes."""
  side = min([min(size) / 2, *(_moving_sides(box, size).max() for box in boxes)])
  width, height = np.ceil(np.multiply(size, _LEAST_PIXELS / side)).astype(int).tolist()
  return width, height


def _moving_sides(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
  return np.minimum(
    max((1 + 2 * _MOVING_MARGIN) * max(box[2:]), _MOVING_LEAST_SIDE * max(size)), size
  )
