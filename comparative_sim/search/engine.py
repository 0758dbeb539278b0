"""From scored boxes to hits, for `search` and `rank` alike. W: a photograph's boxes.

A caller offers photographs in order of their best score. The engine takes only as many as it
needs, and sees to it that an object gives one hit, that copies of a picture show once, and that
what a person has judged does not come back.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from comparative_sim import names
from comparative_sim.data.regions import Box, Photo
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.evaluation.boxes import Peak
from comparative_sim.index.marks import RIGHT, Mark

HITS_PER_PHOTO = 3  # More would let one crowded photograph fill the page.
SIGNATURE_SIDE = 32

_COLOUR_SIDE = 8
_COPY_TOLERANCE = 6  # Grey levels. Saving again as a small or poor JPEG moves a cell by less.


class Scored(NamedTuple):
  """One photograph's candidate boxes, with their scores for one category."""

  photo: Photo
  digest: str | None
  signature: bytes | None
  boxes: np.ndarray  # [W, (x, y, width, height)]
  scores: np.ndarray  # [W]
  features: Any  # Whatever the caller needs to explain a hit.


class Found(NamedTuple):
  """A peak that is to be listed."""

  score: float
  scored: Scored
  number: int  # Which of its boxes has that score.
  box: Box


Suppression = Callable[[np.ndarray, np.ndarray], list[Peak]]


def best(
  photographs: Iterable[Scored],
  top: int,
  suppress: Suppression,
  marked: Sequence[Mark] = (),
  confirmed: Sequence[bytes | None] | None = (),
) -> list[Found]:
  """Returns the `top` peaks, best first.

  Args:
    photographs: in falling order of their best score.
    top: how many peaks.
    suppress: `best_box`, `of_detections`, `of_windows` or `of_regions`.
    marked: the category's marks. Their boxes are left out.
    confirmed: signatures of photographs with a right mark. Those photographs and their copies
      are left out whole. None keeps them.
  """
  copies = _Copies(confirmed or ())
  heap: list[tuple[float, int, int, Found]] = []
  for turn, each in enumerate(photographs):
    if len(heap) == top and each.scores.max() <= heap[0][0]:
      break
    own = [mark for mark in marked if mark.is_on(each.photo, each.digest)]
    is_done = confirmed is not None and any(mark.verdict == RIGHT for mark in own)
    if copies.seen(each.signature) or is_done:
      continue
    scores = each.scores.copy()
    for mark in own:
      scores[_covered(each.boxes, np.array(mark.box), suppress)] = -np.inf
    for score, number, box in suppress(each.boxes, scores):
      push = heapq.heappushpop if len(heap) == top else heapq.heappush
      found = Found(score, each, number, tuple(box.tolist()))
      push(heap, (score, -turn, -number, found))  # The earlier wins a tie.
  return [entry[-1] for entry in sorted(heap, reverse=True)]


def notes(marked: int, confirmed: int) -> list[str]:
  """Says what `best` left out, given how many marks and confirmed photographs there are."""
  whole = (
    f", and {names.counted(confirmed, 'photograph')} with a confirmed hit" if confirmed else ""
  )
  return [f"Left out: {names.counted(marked, 'marked hit')}{whole}."] if marked else []


def best_box(boxes: np.ndarray, scores: np.ndarray) -> list[Peak]:
  return geometry.peaks(boxes, scores, 1)


def of_detections(boxes: np.ndarray, scores: np.ndarray) -> list[Peak]:
  return geometry.peaks(boxes, scores, HITS_PER_PHOTO)


def of_windows(boxes: np.ndarray, scores: np.ndarray) -> list[Peak]:
  """No one window fits a thing, so those around a peak vote on its box."""
  return geometry.peaks(boxes, scores, HITS_PER_PHOTO, votes=True)


def of_regions(boxes: np.ndarray, scores: np.ndarray) -> list[Peak]:
  """Regions that a person outlined are distinct things."""
  return [Peak(float(scores[n]), n, boxes[n]) for n in np.flatnonzero(scores > -np.inf).tolist()]


def _covered(boxes: np.ndarray, marked: np.ndarray, suppress: Suppression) -> np.ndarray:
  """Tells which `boxes` show what is in a `marked` one."""
  if suppress is of_regions:
    return (boxes == marked).all(1)
  if suppress is of_windows:
    return geometry.overlapping(boxes, marked, geometry.MOST_INSIDE_VOTED)
  return geometry.overlapping(boxes, marked)


def signature(picture: Image.Image) -> bytes:
  """Returns a thumbnail, by which copies in another format or size are recognised."""
  small = picture.resize((SIGNATURE_SIDE, SIGNATURE_SIDE), Image.Resampling.BILINEAR)
  grey, *colours = small.convert("YCbCr").split()
  return grey.tobytes() + b"".join(
    colour.reduce(SIGNATURE_SIDE // _COLOUR_SIDE).tobytes() for colour in colours
  )


class _Copies:
  """Every cell of a copy must agree, so frames of a fixed camera stay apart when a thing enters."""

  def __init__(self, signatures: Iterable[bytes | None]):
    self._by_brightness: dict[int, list[np.ndarray]] = {}
    for each in signatures:
      self.seen(each)

  def seen(self, signature: bytes | None) -> bool:
    """Tells whether a copy came earlier, and remembers this one if not."""
    if signature is None:
      return False
    cells = np.frombuffer(signature, np.uint8).astype(np.int16)
    level = int(cells.mean())
    near = [other for step in (-1, 0, 1) for other in self._by_brightness.get(level + step, ())]
    if near and np.abs(np.array(near) - cells).max(1).min() <= _COPY_TOLERANCE:
      return True
    self._by_brightness.setdefault(level, []).append(cells)
    return False
