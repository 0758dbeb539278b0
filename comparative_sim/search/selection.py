"""From scored boxes to the few that are listed, for `search` and `rank` alike.

A caller offers photographs in falling order of their best score, and only as many are taken as
are needed. An object gives one hit, copies of a photograph show once, and what a person has judged
does not come back. W: a photograph's boxes.
"""

import functools
import heapq
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.evaluation.boxes import Peak
from comparative_sim.photos.regions import Box, Photo

HITS_PER_PHOTO = 3  # More would let one crowded photograph fill the page.


class Scored(NamedTuple):
  """One photograph's candidate boxes, with their scores for one category."""

  photo: Photo
  identity: Hashable  # Equal only for the same pixels: a burst's frames look alike, but differ.
  boxes: np.ndarray  # [W, (x, y, width, height)]
  scores: np.ndarray  # [W]
  details: Any = None  # Whatever the caller needs to explain a hit.


class Chosen(NamedTuple):
  """A thing that is to be listed."""

  score: float
  scored: Scored
  number: int  # Which of the photograph's boxes has that score.
  box: Box


class Selection(NamedTuple):
  chosen: list[Chosen]  # Best first.
  copies: int  # Photographs that were passed over because a copy of each had come before.


class Suppression(NamedTuple):
  """How boxes of one kind are told to show the same thing."""

  peaks: Callable[[np.ndarray, np.ndarray], list[Peak]]  # boxes [W, 4], scores [W]
  covered: Callable[[np.ndarray, np.ndarray], np.ndarray]  # boxes [W, 4], a box [4] -> [W] bool


def _every_box(boxes: np.ndarray, scores: np.ndarray) -> list[Peak]:
  return [Peak(float(scores[n]), n, boxes[n]) for n in np.flatnonzero(scores > -np.inf).tolist()]


BEST_BOX = Suppression(functools.partial(geometry.peaks, count=1), geometry.overlapping)
DETECTIONS = Suppression(
  functools.partial(geometry.peaks, count=HITS_PER_PHOTO), geometry.overlapping
)
# No one window fits a thing, so those around a peak vote on its box.
WINDOWS = Suppression(
  functools.partial(geometry.peaks, count=HITS_PER_PHOTO, votes=True),
  functools.partial(geometry.overlapping, inside=geometry.MOST_INSIDE_VOTED),
)
# Regions that a person outlined are distinct things.
REGIONS = Suppression(_every_box, lambda boxes, box: (boxes == box).all(1))


def best(
  photographs: Iterable[Scored],
  top: int,
  suppression: Suppression,
  marked: Mapping[Any, Sequence[Box]] | None = None,
  confirmed: Collection[Hashable] = (),
) -> Selection:
  """Returns the `top` things. Of equal scores, that of the earlier photograph comes first.

  Args:
    photographs: in falling order of their best score.
    top: how many things.
    suppression: BEST_BOX, DETECTIONS, WINDOWS or REGIONS.
    marked: the boxes that have a mark, by their photograph's identity. They are left out.
    confirmed: the identities of photographs that are left out whole.
  """
  seen: set[Hashable] = set()
  copies = 0
  heap: list[tuple[float, int, int, Chosen]] = []
  for place, each in enumerate(photographs):
    if len(heap) == top and each.scores.max() < heap[0][0]:
      break
    if each.identity in confirmed:
      continue
    if each.identity in seen:
      copies += 1
      continue
    if len(heap) == top and each.scores.max() == heap[0][0]:
      break  # A tie loses to what is there, but a copy of the last hit had to be counted.
    seen.add(each.identity)
    scores = each.scores.copy()
    for box in (marked or {}).get(each.identity, ()):
      scores[suppression.covered(each.boxes, np.array(box))] = -np.inf
    for score, number, found in suppression.peaks(each.boxes, scores):
      push = heapq.heappushpop if len(heap) == top else heapq.heappush
      push(heap, (score, -place, -number, Chosen(score, each, number, tuple(found.tolist()))))
  return Selection([entry[-1] for entry in sorted(heap, reverse=True)], copies)


def notes(marked: int, confirmed: int, copies: int) -> list[str]:
  """Says what `best` left out: so many marked hits, confirmed photographs and copies."""
  parts = [
    f"{names.counted(count, noun)}{rest}"
    for count, noun, rest in (
      (marked, "marked hit", ""),
      (confirmed, "photograph", " with a confirmed hit"),
      (copies, "exact copy", " of another photograph"),
    )
    if count
  ]
  return [f"Left out: {', and '.join(parts)}."] if parts else []
