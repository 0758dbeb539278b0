"""Which views of a fixed camera's frames get a pass through the networks, and which share one.

A burst shows one scene and mostly one animal. So its best frames are looked at, and each other
frame carries a copy of their vectors, with its own box.
"""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.features.motion import Sighting, Thing, Thumbnail

_FRAMES_A_CROP = 2.5
_LEAST_WEIGHT = 0.25  # Of a frame that is worth a further crop, as a share of the best one's.
_SAME_COLOUR = 0.6  # The distance within which two things may be one animal.
_OTHER_RANK = 0.2  # Added to it, since one frame's heaviest thing is mostly the next one's too.
# In log brightness, within which most of two frames must agree: in one burst, and otherwise.
_SAME_SCENE, _SAME_BARE_SCENE = 0.25, 0.12
_SMALL = 0.02  # The share of a frame below which a thing is lost in the whole view.
_REMEMBERED = 16  # Bare scenes, whose vectors a later frame may carry.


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
  bare_scenes: collections.deque[Seen] = collections.deque(maxlen=_REMEMBERED)
  for burst in bursts:
    ranked = sorted(burst, key=lambda each: -each.sighting.weight)
    is_blind = all(each.sighting.is_blind for each in burst)
    is_bare = bool(burst) and not is_blind and _is_bare(ranked[0].sighting)
    crops = {} if is_blind else _crops(ranked)
    scenes: list[Seen] = []
    for frame in ranked:
      twin = _twin(frame, scenes, _SAME_SCENE)
      twin = twin or (_twin(frame, bare_scenes, _SAME_BARE_SCENE) if is_bare else None)
      if not twin:
        twin = frame
        bare_scenes += [frame] if is_bare else []
      if not any(each is twin for each in scenes):
        scenes.append(twin)
      found[frame.key] = Share(twin.key, crops.get(frame.key, []), is_blind)
  return found


def _is_bare(sighting: Sighting) -> bool:
  """Tells whether the whole view shows only the place, and the crops surely show all the rest."""
  things = sighting.things
  is_sure = not things or sighting.presence > 1
  return sighting.sees_still_things and is_sure and sum(each.area for each in things) < _SMALL


def _twin(frame: Seen, others: Iterable[Seen], tolerance: float) -> Seen | None:
  for other in others:
    change = frame.thumbnail.light - other.thumbnail.light
    exposure = np.clip(np.median(change), -tolerance, tolerance)
    if np.quantile(np.abs(change - exposure), 0.85) < tolerance:
      return other
  return None


def _crops(ranked: Sequence[Seen]) -> dict[int, list[tuple[int, int]]]:
  """Looks at the best frames' heaviest things, and at any thing that cannot be one of those."""
  looked: dict[tuple[int, int], Thing] = {}
  found: dict[int, list[tuple[int, int]]] = {}
  for rank, frame in enumerate(ranked):
    is_among_best = (
      rank < round(len(ranked) / _FRAMES_A_CROP)
      and frame.sighting.weight > _LEAST_WEIGHT * ranked[0].sighting.weight
    )
    taken = found[frame.key] = []
    for number, thing in enumerate(frame.sighting.things):
      distances = {
        key: float(np.linalg.norm(thing.colour - other.colour))
        for key, other in looked.items()
        if key not in taken
      }
      twin = min(
        distances, key=lambda k: distances[k] + _OTHER_RANK * (k[1] != number), default=None
      )
      is_one_more = all(number > other for _, other in looked)  # Than any frame has shown so far.
      is_unlike = twin is not None and distances[twin] > _SAME_COLOUR
      if (
        twin is None
        or is_one_more
        or (thing.is_clear and (is_unlike or (is_among_best and not number)))
      ):
        looked[twin := (frame.key, number)] = thing
      taken.append(twin)
  return found
