"""Finds what differs from a fixed camera's background, from pixels alone.

A frame is compared with the rest of its burst, and with the camera's other frames in similar
light. A pixel has changed if it differs from all of them but one. Boxes are in the thumbnail's
pixels until `scaled` states them in a photograph's.

S: the side of a thumbnail.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import thumbnails
from comparative_sim.features.thumbnails import MARGIN, blurred
from comparative_sim.features.thumbnails import SIDE as SIDE
from comparative_sim.features.thumbnails import Thumbnail as Thumbnail

_LEAST_REFERENCES = 2  # With one, nothing says in which of the two frames a thing is.
_LEAST_NOISE = 0.012
_FAINT, _CLEAR = 4.0, 6.0  # Peaks, as multiples of the noise.
_MOST_THINGS = 3
_GAP = 7  # Pixels, across which two patches are one thing.
_MOST_UNMOVED = 30  # How many times heavier an animal may be than the part of it that moves.
_GHOST = 0.3  # The share of an outline below which a frame only shows where a thing was.


class Thing(NamedTuple):
  """A connected region that differs from the background."""

  box: tuple[int, int, int, int]
  mass: float  # Its difference from the background, summed as a share of the frame.
  peak: float  # As a multiple of the noise.
  colour: np.ndarray  # [3]
  has_moved: bool  # Within its burst. If not, it differs only from frames of other times.

  @property
  def area(self) -> float:
    """Of its box, as a share of the frame."""
    return self.box[2] * self.box[3] / SIDE**2

  @property
  def presence(self) -> float:
    """The log odds that it is an animal, and not noise or a change of light.

    They were fitted to single frames. Light changes less within a burst, so that counts for more.
    """
    odds = 1.35 * np.log(self.peak) + 0.8 * np.log(self.mass / self.area) - 0.4
    return float(odds) + (1.5 if self.has_moved else 0)

  @property
  def is_clear(self) -> bool:
    return self.peak >= _CLEAR


class Sighting(NamedTuple):
  """What one frame shows against its fixed background."""

  things: list[Thing]  # The heaviest first.
  sees_still_things: bool  # The background is known from other bursts too.
  # If not, nothing ever changes here, as among copies of a hand-held picture. Those need boxes.
  is_trap: bool

  @property
  def is_blind(self) -> bool:
    """Nothing moves, and an animal that keeps still would be taken for the background."""
    return not (self.sees_still_things or any(thing.is_clear for thing in self.things))

  @property
  def presence(self) -> float:
    """The log odds that something is there."""
    least = -1.0 if self.is_blind else -3.5
    return max([least, *(thing.presence for thing in self.things)])

  @property
  def weight(self) -> float:
    """How well the frame shows a moving thing."""
    if not self.things:
      return 0.0
    (x, _, width, _), mass, peak, *_ = self.things[0]
    is_cut_off = x == 0 or x + width == SIDE
    return float(np.sqrt(mass * min(peak / (2 * _CLEAR), 1))) * (0.6 if is_cut_off else 1)


def sightings(
  burst: Sequence[Thumbnail], others: Sequence[Thumbnail] = ()
) -> list[Sighting | None]:
  """Returns what each frame of a burst shows, or None for one that has no fixed background.

  Args:
    burst: frames that were taken within moments of each other. One will do.
    others: frames of the same camera from other times, in any light.
  """
  near = {frame: thumbnails.references(frame, burst, is_burst=True) for frame in burst}
  moved = _moved({frame: own for frame, own in near.items() if len(own) >= _LEAST_REFERENCES})
  clear = [thing.mass for things in moved.values() for thing in things if thing.is_clear]
  found: list[Sighting | None] = []
  for frame in burst:
    far = thumbnails.references(frame, others, is_burst=False)
    if frame in moved:
      things = _with_still(frame, moved[frame], far, clear) if far else moved[frame]
    elif len(both := near[frame] + far) > _LEAST_REFERENCES:
      things = [
        thing for thing, _ in _regions(frame, thumbnails.changed(frame, both), has_moved=False)
      ]
    else:
      found.append(None)
      continue
    is_still = not (clear or any(thing.is_clear for thing in things))
    is_trap = not is_still or (
      bool(far or frame.has_strip) if frame in moved else thumbnails.is_watched(frame, others)
    )
    resting = _resting(frame, others) if is_still else []
    found.append(Sighting(resting or things, bool(far), is_trap))
  return found


def scaled(box: Sequence[int], size: tuple[int, int]) -> tuple[int, int, int, int]:
  """Returns a thing's box in a photograph of that size."""
  near = np.multiply(box[:2], size) // SIDE
  far = np.maximum(-(-np.add(box[:2], box[2:]) * size // SIDE), near + 1)
  return (*near.tolist(), *(far - near).tolist())


def _moved(references: Mapping[Thumbnail, Sequence[Thumbnail]]) -> dict[Thumbnail, list[Thing]]:
  """Returns what moved in each frame of a burst, given the others that each is compared with."""
  changed = {frame: thumbnails.changed(frame, own) for frame, own in references.items()}
  if len(changed) > _LEAST_REFERENCES:
    # Wind stirs a wide patch in every frame.
    restless = blurred(np.minimum.reduce([blurred(each, 2) for each in changed.values()]), 10)
    calm = 2 * _noise(restless)
    for each in changed.values():
      each /= np.sqrt(np.maximum(restless / calm, 1))
  regions = {frame: _regions(frame, each) for frame, each in changed.items()}
  # Where an animal stays for most of a burst, it is the frames without it that differ.
  ghosts = [
    (frame, region)
    for frame, own in references.items()
    for _, region in regions[frame]
    if _outline_share(frame, own, region) < _GHOST
  ]
  for frame, region in ghosts:
    changed[frame][_grown(region, _GAP)] = 0
  for frame, region in ghosts:
    for other in (each for each in references[frame] if each in changed):
      if _outline_share(other, [frame], region) > 1 - _GHOST:
        there = thumbnails.changed(other, [frame]) * _grown(region, _GAP)
        changed[other] = np.maximum(changed[other], there)
  if ghosts:
    regions = {frame: _regions(frame, each) for frame, each in changed.items()}
  return {frame: [thing for thing, _ in own] for frame, own in regions.items()}


def _with_still(
  frame: Thumbnail, moving: list[Thing], others: Sequence[Thumbnail], clear: list[float]
) -> list[Thing]:
  """Adds what other bursts show to be no part of the background.

  Their light differs and leaves have fallen since, so it ranks below what has clearly moved in
  the burst, whose masses are `clear`.
  """
  found, least = list(moving), 2 * _CLEAR if clear else _CLEAR
  for thing, region in _regions(frame, thumbnails.changed(frame, others), has_moved=False):
    if thing.peak >= least and _outline_share(frame, others, region) > 0.5:
      boxes = np.reshape([each.box for each in found], (-1, 4))
      is_part = geometry.overlapping(boxes, np.array(thing.box))
      parts = [each for each, chosen in zip(found, is_part, strict=True) if chosen]
      if not parts:
        found.append(thing._replace(mass=min([thing.mass, *np.divide(clear, 2)])))
      elif 1 < thing.mass / sum(each.mass for each in parts) < _MOST_UNMOVED:
        rest = [each for each, chosen in zip(found, is_part, strict=True) if not chosen]
        found = [thing._replace(has_moved=parts[0].has_moved), *rest]
  return sorted(found, key=lambda each: -each.mass)[:_MOST_THINGS]


def _resting(frame: Thumbnail, others: Sequence[Thumbnail]) -> list[Thing]:
  """Finds an animal that lies through many bursts, so that the likest frames all show it too."""
  step = len(others) // (thumbnails.MOST_REFERENCES + 2) or 1
  spread = thumbnails.references(frame, others[::step], is_burst=False)
  if len(spread) <= _LEAST_REFERENCES + 1:
    return []
  changed = thumbnails.changed(frame, spread, spared=len(spread) // 2)
  return [
    thing
    for thing, region in _regions(frame, changed, has_moved=False)
    if thing.peak >= 3 * _CLEAR and _outline_share(frame, spread, region) > 1 - _GHOST
  ]


def _regions(
  frame: Thumbnail, changed: np.ndarray, has_moved: bool = True
) -> list[tuple[Thing, np.ndarray]]:
  """Returns the things that stand out of `changed` [S, S], each with its mask."""
  noise, top = _noise(changed), changed[MARGIN:-MARGIN].max()
  mask = changed > max(min(top / 3, max(top / 6, 4 * noise)), 2 * noise)
  count, labels = cv2.connectedComponents(_grown(mask, _GAP).astype(np.uint8))
  masses = np.bincount(labels[mask], changed[mask] - noise, count) / SIDE**2
  found: list[tuple[Thing, np.ndarray]] = []
  for label in 1 + np.argsort(-masses[1:])[: 2 * _MOST_THINGS]:
    region = (labels == label) & mask
    peak = float(changed[region].max() / noise)
    is_minor = found and (peak < _CLEAR or masses[label] < 0.2 * found[0][0].mass)
    is_print = not region[MARGIN:-MARGIN].any()
    if peak >= max(_FAINT, 0.4 * top / noise) and not (is_minor or is_print):
      colour = np.average(frame.levels[region], 0, changed[region] ** 2)
      x, y, width, height = cv2.boundingRect(region.astype(np.uint8))
      box = x, y, width, height
      found.append((Thing(box, float(masses[label]), peak, colour, has_moved), region))
  return found[:_MOST_THINGS]


def _outline_share(frame: Thumbnail, references: Sequence[Thumbnail], region: np.ndarray) -> float:
  """Returns how much of the edges of a region's change is in the frame, and not in the others."""
  x, y, width, height = cv2.boundingRect((grown := _grown(region, 5)).astype(np.uint8))
  window = np.s_[y : y + height, x : x + width]
  background = np.median([each.levels[window] for each in references], 0)
  own, other = (
    np.array(np.gradient(blurred(each, 1.2), axis=(0, 1)))[:, grown[window]]
    for each in (frame.levels[window], background)
  )
  return float((own * (own - other)).sum() / (np.square(own - other).sum() + 1e-9))


def _noise(changed: np.ndarray) -> float:
  sample = changed[::3, ::3].ravel()
  return max(float(np.partition(sample, rank := len(sample) * 3 // 5)[rank]), _LEAST_NOISE)


def _grown(region: np.ndarray, side: int) -> np.ndarray:
  return cv2.dilate(region.astype(np.uint8), np.ones((side, side), np.uint8)) > 0
