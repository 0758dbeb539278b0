"""Which views of a fixed camera's frames get a pass through the networks, and which share one.

A burst shows one scene and mostly one animal. So its best frames are looked at, and each other
frame carries a copy of their vectors, with its own box.
"""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.features.motion import Sighting, Thing, Thumbnail

_FRAMES_A_CROP = 2.5
_SAME_COLOUR = 0.45  # The distance within which two things may be one animal.
_SAME_SCENE = 0.2  # In log brightness, within which most of two frames of a burst must agree.
_SAME_EMPTY_SCENE = 0.08
_REMEMBERED = 8  # Empty scenes, whose vectors a later empty frame may carry.


class Seen(NamedTuple):
  """A frame with a fixed background."""

  key: int
  thumbnail: Thumbnail
  sighting: Sighting


class Share(NamedTuple):
  """Whose vectors a frame carries. Where it names the frame itself, that takes a pass."""

  whole: int  # The key of a frame.
  crops: list[tuple[int, int]]  # For each of its things, a frame's key and the number of a thing.
  # A burst in which nothing moves, with no other to compare it with, may show an animal that keeps
  # still. Then the detector chooses crops in the frame `whole`, and all the frames carry those.
  needs_detector: bool = False


def shares(bursts: Sequence[Sequence[Seen]]) -> dict[int, Share]:
  """Returns each frame's share by its key, for some bursts of one camera in their order."""
  found: dict[int, Share] = {}
  empty_scenes: collections.deque[Seen] = collections.deque(maxlen=_REMEMBERED)
  for burst in bursts:
    ranked = sorted(burst, key=lambda each: -each.sighting.weight)
    is_blind = all(each.sighting.is_blind for each in burst)
    is_empty = not (is_blind or any(each.sighting.things for each in burst))
    scenes, crops = [], {} if is_blind else _crops(ranked)
    for frame in ranked:
      twin = _twin(frame, scenes, _SAME_SCENE)
      twin = twin or (_twin(frame, empty_scenes, _SAME_EMPTY_SCENE) if is_empty else None)
      if not twin:
        scenes.append(twin := frame)
        empty_scenes += [frame] if is_empty else []
      found[frame.key] = Share(twin.key, crops.get(frame.key, []), is_blind)
  return found


def _twin(frame: Seen, others: Sequence[Seen], tolerance: float) -> Seen | None:
  for other in others:
    change = frame.thumbnail.light - other.thumbnail.light
    exposure = np.clip(np.median(change), -tolerance, tolerance)
    if np.quantile(np.abs(change - exposure), 0.85) < tolerance:
      return other
  return None


def _crops(ranked: Sequence[Seen]) -> dict[int, list[tuple[int, int]]]:
  """Looks at the heaviest things, and at any that cannot be one of those."""
  looked: dict[tuple[int, int], Thing] = {}
  found: dict[int, list[tuple[int, int]]] = {}
  budget = round(len(ranked) / _FRAMES_A_CROP)
  for frame in ranked:
    taken = found[frame.key] = []
    for number, thing in enumerate(frame.sighting.things):
      # Two things in one frame are two animals, and so cannot share a look.
      distances = {
        key: float(np.linalg.norm(thing.colour - other.colour))
        for key, other in looked.items()
        if key not in taken
      }
      twin = min(distances, key=distances.__getitem__, default=None)
      if twin is None or (
        thing.is_clear and (len(looked) < budget or distances[twin] > _SAME_COLOUR)
      ):
        looked[twin := (frame.key, number)] = thing
      taken.append(twin)
  return found
