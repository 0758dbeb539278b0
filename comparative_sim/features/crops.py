"""Which of a photograph's boxes get a look of their own, and how they are cut out. W: boxes."""

import numpy as np
from PIL import Image

from comparative_sim.evaluation import boxes as geometry

# Things that come in many kinds, which only a close look tells apart.
KINDS = (
  "animal", "bird", "insect", "fish", "reptile", "plant", "flower", "fungus", "fruit",
  "clothing", "shoe", "bag", "vehicle", "tool", "toy",
)  # fmt: skip

_MARGIN = 0.1  # On each side, as a share of the box's longer side.
_MOST_AREA = 0.4  # Of the photograph. A larger box is seen well enough in the whole.
_LEAST_SIDE = 0.05  # Of the photograph's longer side.


def chosen(
  boxes: np.ndarray, objectness: np.ndarray, interest: np.ndarray, size: tuple[int, int], count: int
) -> list[int]:
  """Returns the numbers of at most `count` of `boxes` [W, 4], in a photograph of that `size`.

  `interest` [W] is the log-sum-exp of the proposer's logits for KINDS.
  """
  is_small = boxes[:, 2:].prod(1) < _MOST_AREA * size[0] * size[1]
  return geometry.suppressed(boxes, np.where(is_small, interest, -np.inf), count, 0.2)


def cut(image: Image.Image, size: tuple[int, int], box: np.ndarray) -> Image.Image:
  """Returns a square round the box, which is stated in a frame of that `size`.

  A square is not distorted on its way into a network. It is cut off at the picture's edges.
  """
  side = max((1 + 2 * _MARGIN) * max(box[2:]), _LEAST_SIDE * max(size))
  centre, scale = np.add(box[:2], np.divide(box[2:], 2)), np.divide(image.size, size)
  near = np.clip(np.floor((centre - side / 2) * scale), 0, np.subtract(image.size, 1))
  far = np.clip(np.ceil((centre + side / 2) * scale), near + 1, image.size)
  return image.crop((*near.astype(int).tolist(), *far.astype(int).tolist()))
