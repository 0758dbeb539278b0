"""Describes photographs that nobody has outlined, through a fixed set of windows.

W: windows, D: a descriptor's size.
"""

import dataclasses
import functools
import itertools
import math

import numpy as np

from comparative_sim.features import cache
from comparative_sim.features.base import Descriptor
from comparative_sim.features.picture import Picture
from comparative_sim.photos.regions import Region

# Side as a share of the image's mean side, aspect ratios, and stride as a share of the window.
_SCALES = (
  (0.09, (1.0,), 1.0),
  (0.16, (1.0,), 0.7),
  (0.2, (0.4, 2.5), 0.8),
  (0.28, (1.0,), 0.55),
  (0.36, (0.5, 2.0), 0.6),
  (0.48, (1.0,), 0.5),
  (0.65, (0.6, 1.7), 0.5),
)
_MIN_SIDE = 8  # pixels


@dataclasses.dataclass(frozen=True, slots=True)
class Window(Region):
  """A region that is one of the boxes of `propose`, and so shares their cached rows."""

  number: int = dataclasses.field(kw_only=True)


@functools.lru_cache(maxsize=64)
def propose(width: int, height: int) -> np.ndarray:
  """Returns a few hundred distinct boxes [W, (x, y, width, height)], the whole image among them."""
  boxes = [(0, 0, width, height)]
  for share, aspects, stride in _SCALES:
    side = share * math.sqrt(width * height)
    for aspect in aspects:
      box_width, xs = _slide(side * math.sqrt(aspect), width, stride)
      box_height, ys = _slide(side / math.sqrt(aspect), height, stride)
      boxes += [(x, y, box_width, box_height) for y, x in itertools.product(ys, xs)]
  distinct = np.array(list(dict.fromkeys(boxes)))
  distinct.flags.writeable = False  # Every caller gets the same array.
  return distinct


def rows(picture: Picture, descriptor: Descriptor) -> np.ndarray:
  """Returns one descriptor's rows [W, D] for the windows that `propose` gives, from one pass.

  They are those of `extraction.describe` for the same boxes, rounded to half precision, in which
  they are cached.
  """
  boxes = propose(picture.photo.width, picture.photo.height)
  distinct = boxes[:1] if descriptor.whole_image else boxes

  def compute() -> np.ndarray:
    return descriptor.describe(picture, [Region("", tuple(box)) for box in distinct.tolist()])

  if not descriptor.reads_pixels:
    return compute()
  key = cache.key(descriptor.fingerprint, picture.key(()), distinct)
  found = cache.remember(key, lambda: compute().astype(np.float16)).astype(np.float32)
  return found.repeat(len(boxes), 0) if descriptor.whole_image else found


def _slide(side: float, extent: int, stride: float) -> tuple[int, list[int]]:
  """Returns a window's length along one axis, and evenly spaced starts that span the axis."""
  length = min(max(round(side), _MIN_SIDE), extent)
  steps = math.ceil((extent - length) / (stride * length))
  return length, [round(start) for start in np.linspace(0, extent - length, steps + 1)]
