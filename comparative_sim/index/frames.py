"""The frame in which a photograph's boxes are stated, and how a box gets into another."""

import math
from typing import NamedTuple

from comparative_sim.photos.regions import Box

# What each EXIF orientation does to stored pixels: swap the axes, then mirror across and down.
_TURNS = {
  1: (False, False, False), 2: (False, True, False), 3: (False, True, True),
  4: (False, False, True), 5: (True, False, False), 6: (True, True, False),
  7: (True, True, True), 8: (True, False, True),
}  # fmt: skip


class Frame(NamedTuple):
  """A photograph's upright size, and the turn from its stored pixels. None: it is not known."""

  size: tuple[int, int] | None
  orientation: int | None

  @classmethod
  def of(cls, width: int | None, height: int | None, orientation: int | None) -> "Frame":
    return cls((width, height) if width and height else None, orientation)

  def turned(self, orientation: int | None) -> "Frame":
    """Returns the frame of the same pixels under another orientation."""
    if self.size and self.orientation and orientation:
      is_swapped = _TURNS[self.orientation][0] != _TURNS[orientation][0]
      return Frame(self.size[::-1] if is_swapped else self.size, orientation)
    return Frame(self.size, orientation or self.orientation)

  def has_shape_of(self, other: "Frame") -> bool:
    """Tells whether both stand or lie alike, once they are turned alike."""
    if not (size := self.turned(other.orientation).size) or not other.size:
      return True
    own, others = math.log(size[0] / size[1]), math.log(other.size[0] / other.size[1])
    return abs(own - others) <= abs(own + others) + 0.02


def moved(box: Box, source: Frame, target: Frame) -> Box:
  """Returns the box that shows the same pixels in `target`, and lies inside it."""
  if not target.size:
    return box
  size = source.size or target.turned(source.orientation).size or target.size
  across, down = ((box[n] / size[n], (box[n] + box[n + 2]) / size[n]) for n in (0, 1))
  if source.orientation and target.orientation:
    swaps, *mirrors = _TURNS[source.orientation]
    across, down = _mirrored(across, mirrors[0]), _mirrored(down, mirrors[1])
    if swaps != _TURNS[target.orientation][0]:
      across, down = down, across
    _, *mirrors = _TURNS[target.orientation]
    across, down = _mirrored(across, mirrors[0]), _mirrored(down, mirrors[1])
  (x, width), (y, height) = map(_in_pixels, (across, down), target.size)
  return x, y, width, height


def _mirrored(span: tuple[float, float], is_mirrored: bool) -> tuple[float, float]:
  return (1 - span[1], 1 - span[0]) if is_mirrored else span


def _in_pixels(span: tuple[float, float], side: int) -> tuple[int, int]:
  start = min(max(round(span[0] * side), 0), side - 1)
  return start, max(min(round(span[1] * side), side) - start, 1)
