"""Finds what differs from a fixed camera's background, from pixels alone.

A frame is compared with the rest of its burst, and with the camera's other frames in similar
light. A pixel has changed if it differs from all of them but one. Boxes are in the thumbnail's
pixels until `scaled` states them in a photograph's.

S: the side of a thumbnail, R: references.
"""

import functools
import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

SIDE = 160

_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 16)  # The offset quiets noise in the dark.
# From RGB to brightness and two differences of colour.
_OPPONENTS = np.array([[0.3, 0.5, 0.2], [1, -1, 0], [0.35, 0.35, -0.7]], np.float32)
_TILE = 16
_MOST_REFERENCES = 6
_LEAST_REFERENCES = 2  # With one, nothing says in which of the two frames a thing is.
_LEAST_AGREEMENT = 0.3
_MOST_SHADING = 0.3  # In log brightness, by which a change of light may vary over the frame.
_LEAST_NOISE = 0.012
_FAINT, _CLEAR = 3.0, 6.0  # Peaks, as multiples of the noise.
_MOST_THINGS = 3


class Thing(NamedTuple):
  """A connected region that differs from the background."""

  box: tuple[int, int, int, int]
  mass: float  # Its difference from the background, summed as a share of the frame.
  peak: float  # As a multiple of the noise.
  colour: np.ndarray  # [3]

  @property
  def presence(self) -> float:
    """The log odds that it is more than noise or a change of light."""
    return min(3 * float(np.log(self.peak / 5)), 5.0)

  @property
  def is_clear(self) -> bool:
    return self.peak >= _CLEAR


class Sighting(NamedTuple):
  """What one frame shows against its fixed background."""

  things: list[Thing]  # The heaviest first.
  sees_still_things: bool  # The background is known from other bursts too.

  @property
  def is_blind(self) -> bool:
    """Nothing moves, and an animal that keeps still would be taken for the background."""
    return not (self.sees_still_things or any(thing.presence > 0 for thing in self.things))

  @property
  def presence(self) -> float:
    """The log odds that something is there."""
    least = -1.0 if self.is_blind else -3.5
    return max([least, *(thing.presence for thing in self.things)])

  @property
  def weight(self) -> float:
    """How well the frame shows a moving thing."""
    return float(np.sqrt(self.things[0].mass)) if self.things else 0.0


class Thumbnail:
  """A frame as it is compared. Each of its forms is worked out when it is first needed."""

  def __init__(self, pixels: np.ndarray):
    self.pixels = pixels  # [S, S, 3] uint8 RGB

  @classmethod
  def of(cls, image: Image.Image) -> "Thumbnail":
    return cls(cv2.resize(np.asarray(image), (SIDE, SIDE), interpolation=cv2.INTER_AREA))

  @classmethod
  def unpacked(cls, packed: bytes) -> "Thumbnail":
    return cls(np.asarray(Image.open(io.BytesIO(packed))))

  def packed(self) -> bytes:
    """Returns it in about a fifth of the bytes."""
    Image.fromarray(self.pixels).save(stream := io.BytesIO(), "JPEG", quality=95)
    return stream.getvalue()

  @functools.cached_property
  def light(self) -> np.ndarray:
    """[20 * 20, 3] a rough copy, by which frames in similar light are found."""
    small = cv2.resize(self.pixels, (20, 20), interpolation=cv2.INTER_AREA)
    return _LOGARITHMS[small].reshape(-1, 3)

  @functools.cached_property
  def levels(self) -> np.ndarray:
    """[S, S, 3] log brightness and colour, in which a change of exposure is a constant."""
    return cv2.transform(_blurred(cv2.LUT(self.pixels, _LOGARITHMS), 0.7), _OPPONENTS)

  @functools.cached_property
  def detail(self) -> np.ndarray:
    """[tiles, pixels] the fine pattern of the frame, away from any strips."""
    brightness = np.ascontiguousarray(self.levels[..., 0])
    fine = (brightness - _blurred(brightness, 2))[_TILE:-_TILE]
    tiles = fine.reshape(-1, _TILE, SIDE // _TILE, _TILE).swapaxes(1, 2).reshape(-1, _TILE**2)
    return tiles - tiles.mean(1, keepdims=True)

  @functools.cached_property
  def is_writing(self) -> np.ndarray:
    """[S] which rows have print on a plain ground."""
    grey = self.pixels[..., 1].astype(np.int16)
    contrast = np.abs(grey - np.median(grey, 1, keepdims=True))
    return ((contrast <= 8).mean(1) > 0.4) & ((contrast > 50).mean(1) > 0.03)


def sightings(
  burst: Sequence[Thumbnail], others: Sequence[Thumbnail] = ()
) -> list[Sighting | None]:
  """Returns what each frame of a burst shows, or None for one that has no fixed background.

  Args:
    burst: frames that were taken within moments of each other. One will do.
    others: frames of the same camera from other times, in any light.
  """
  found: list[Sighting | None] = []
  for frame in burst:
    near = [each for each in _nearest(frame, burst) if _is_fixed(frame, each, is_burst=True)]
    far = [each for each in _nearest(frame, others) if _is_fixed(frame, each, is_burst=False)]
    if len(near) >= _LEAST_REFERENCES:
      things = _things(frame, near)
      if far and not (things and things[0].peak >= _CLEAR):
        things = max(things, _things(frame, far), key=_peak)
    elif len(near) + len(far) > _LEAST_REFERENCES:
      things = _things(frame, near + far)
    else:
      found.append(None)
      continue
    found.append(Sighting(things, bool(far)))
  return found


def scaled(box: Sequence[int], size: tuple[int, int]) -> tuple[int, int, int, int]:
  """Returns a thing's box in a photograph of that size."""
  near = np.multiply(box[:2], size) // SIDE
  far = np.maximum(-(-np.add(box[:2], box[2:]) * size // SIDE), near + 1)
  return (*near.tolist(), *(far - near).tolist())


def _peak(things: Sequence[Thing]) -> float:
  return things[0].peak if things else 0.0


def _nearest(frame: Thumbnail, others: Sequence[Thumbnail]) -> list[Thumbnail]:
  """Returns the few that look most like the frame."""
  others = [each for each in others if each is not frame]
  if len(others) <= _MOST_REFERENCES:
    return others
  changes = np.stack([each.light for each in others]) - frame.light
  exposure = changes.mean((1, 2), keepdims=True)
  distances = np.minimum(np.abs(changes - 0.7 * exposure), 0.3).mean((1, 2))
  return [others[number] for number in np.argsort(distances, kind="stable")[:_MOST_REFERENCES]]


def _agreement(frame: Thumbnail, other: Thumbnail) -> float:
  a, b = frame.detail, other.detail
  energies = np.sqrt(np.einsum("tp,tp->t", a, a) * np.einsum("tp,tp->t", b, b))
  return float((np.einsum("tp,tp->t", a, b) > 0.6 * energies + 1e-4).mean())


def _is_fixed(frame: Thumbnail, other: Thumbnail, is_burst: bool) -> bool:
  """Tells whether two frames show the same background, pixel for pixel."""
  if _agreement(frame, other) >= _LEAST_AGREEMENT:
    return True
  # Fog and darkness have no pattern to agree on, and no more has a studio's backdrop. So it takes
  # the clock as well to say that these are one scene.
  return is_burst and bool(np.quantile(_difference(frame, other)[::4, ::4], 0.8) < 0.03)


def _difference(frame: Thumbnail, other: Thumbnail) -> np.ndarray:
  """Returns how much each pixel differs [S, S], beyond what a change of light explains."""
  change = frame.levels - other.levels
  cells = cv2.resize(change, (10, 10), interpolation=cv2.INTER_AREA)
  overall = np.median(cells.reshape(-1, 3), 0)
  shading = np.clip(cv2.medianBlur(cells, 5), overall - _MOST_SHADING, overall + _MOST_SHADING)
  relit = change - cv2.resize(shading, (SIDE, SIDE))
  # A logo, or a glare that is pure white, does not follow the light.
  ones = np.ones((1, 3), np.float32)
  return np.sqrt(np.minimum(*(cv2.transform(each * each, ones) for each in (change, relit))))


def _things(frame: Thumbnail, references: Sequence[Thumbnail]) -> list[Thing]:
  least, second = np.full((2, SIDE, SIDE), np.inf, np.float32)
  for each in references:
    difference = _difference(frame, each)
    least, second = np.minimum(least, difference), np.clip(difference, least, second)
  changed = second if len(references) > 2 else least
  changed[_strips([frame, *references])] = 0
  changed = _blurred(changed, 1.5)
  noise = max(float(np.quantile(changed[::2, ::2], 0.6)), _LEAST_NOISE)
  threshold = max(changed.max() / 3, 2 * noise)
  mask = (changed > threshold).astype(np.uint8)
  joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
  count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
  masses = np.bincount(labels.ravel(), ((changed - noise) * mask).ravel(), count) / SIDE**2
  things: list[Thing] = []
  for label in 1 + np.argsort(-masses[1:])[:_MOST_THINGS]:
    inside = labels == label
    peak = float(changed[inside].max() / noise)
    if peak < _FAINT or (things and (peak < _CLEAR or masses[label] < 0.35 * things[0].mass)):
      break
    colour = np.average(frame.levels[inside], 0, changed[inside] ** 2)
    things.append(Thing(tuple(stats[label, :4].tolist()), float(masses[label]), peak, colour))
  return things


def _strips(frames: Sequence[Thumbnail]) -> np.ndarray:
  """Returns the rows [S] at the top and bottom in which the camera prints the time."""
  is_writing = np.mean([each.is_writing for each in frames], 0) > 0.6
  rows = np.zeros(SIDE, bool)
  for inwards in (slice(None), slice(None, None, -1)):
    written = np.flatnonzero(is_writing[inwards][: SIDE // 8])
    rows[inwards][: max(written.max(initial=0) + 3, SIDE // 25)] = True
  return rows


def _blurred(values: np.ndarray, deviation: float) -> np.ndarray:
  return cv2.GaussianBlur(values, (0, 0), deviation)
