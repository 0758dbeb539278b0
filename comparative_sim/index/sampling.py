"""Chooses the few frames of a clip that stand for it, by what moves in it."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import motion
from comparative_sim.photos import videos

_SAMPLES_A_SECOND = 3
_LEAST_SAMPLES = 12
_STRETCH = 60  # Samples that are held in memory, and compared with each other.
_BURST = 6
_SECONDS_A_FRAME = 20  # A clip has three frames, and one more for each such span.
_MOST_FRAMES = 8
_COVERING = 0.1  # The weight of a frame without the background: a modest animal's.
_LEAST_CONTRAST = 8  # Grey levels. A lamp that is still off, or too bright, leaves less.
_STRIP = motion.SIDE // 8  # Rows in which a camera may print the time.


class SampledFrame(NamedTuple):
  """A frame, and what moves in it."""

  number: int
  pixels: np.ndarray  # Those of a `motion.Thumbnail`.
  is_sound: bool
  weight: float = 0
  box: tuple[int, int, int, int] = (0, 0, motion.SIDE, motion.SIDE)
  has_background: bool = True


def choose(clip: videos.Clip) -> tuple[list[SampledFrame], bool]:
  """Returns the frames that show the most and the emptiest one, and whether all were sound."""
  count = min(max(round(clip.seconds * _SAMPLES_A_SECOND), _LEAST_SAMPLES), clip.frame_count)
  most = min(3 + int(clip.seconds // _SECONDS_A_FRAME), _MOST_FRAMES)
  wanted, size = np.arange(count) * clip.frame_count // count, (motion.SIDE, motion.SIDE)
  samples = (
    SampledFrame(number, np.array(videos.upright(clip, frame, size)), not frame.is_corrupt)
    for number, frame in videos.frames(clip, wanted.tolist())
  )
  kept: list[SampledFrame] = []
  sound = 0
  for part in np.array_split(wanted, math.ceil(count / _STRETCH)):
    stretch = list(itertools.islice(samples, len(part)))
    sound += sum(each.is_sound for each in stretch)
    kept = [*_best(kept, 3 * most), *_weighed(stretch)]
    kept = [each for each in kept if each.is_sound] or kept
  return _best(kept, most), sound == count


def _weighed(stretch: list[SampledFrame]) -> Iterator[SampledFrame]:
  """Each is compared with others from all over its stretch, since an animal may be slow."""
  step = math.ceil(len(stretch) / _BURST)
  for burst in (stretch[first::step] for first in range(step)):
    found = motion.sightings([motion.Thumbnail(each.pixels) for each in burst])
    for each, seen in zip(burst, found, strict=True):
      if np.ptp(each.pixels[_STRIP:-_STRIP, :, 1]) < _LEAST_CONTRAST:
        yield each._replace(has_background=False)
      elif not seen:  # An animal may fill the view, or the camera may move.
        yield each._replace(weight=_COVERING, has_background=False)
      else:
        yield each._replace(weight=seen.weight, box=seen.things[0].box) if seen.things else each


def _best(samples: list[SampledFrame], most: int) -> list[SampledFrame]:
  """Returns the heaviest samples, and the lightest, which is the background of the others.

  Two that are close in time, or have the thing in one place, would tell the same twice.
  """
  samples = sorted(samples, key=lambda each: each.number)
  if len(samples) <= most:
    return samples
  numbers, boxes = np.array([s.number for s in samples]), np.array([s.box for s in samples])
  has_background = np.array([each.has_background for each in samples])
  # Where nothing moves, the frames are spread evenly over those that are not blank.
  weights = np.round([each.weight for each in samples], 3) + np.where(has_background, 1e-4, 1e-8)
  chosen, apart, novelty = [], np.ones(len(samples)), np.ones(len(samples))
  for _ in range(most - 1):
    worth = weights * novelty * np.minimum(2 * most * apart, 1)
    chosen.append(best := np.lexsort((-apart, -worth))[0])
    apart = np.minimum(apart, np.abs(numbers - numbers[best]) / np.ptp(numbers))
    pauses = np.cumsum(weights < weights[best] / 4)  # What comes after one may be another animal.
    share = np.where(pauses == pauses[best], 0.5, 1)
    novelty = np.minimum(novelty, share * (1 - 0.8 * geometry.iou(boxes, boxes[best])))
  lightest = np.where(has_background, weights, 2 - weights)
  chosen.append(np.lexsort((-apart, lightest, apart == 0))[0])
  return [samples[each] for each in sorted(chosen)]
