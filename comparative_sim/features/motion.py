"""Finds what differs from a fixed camera's background, from pixels alone.

A frame is compared with the rest of its burst, and with the camera's other frames in similar
light. A pixel has changed if it differs from all of them but one. Boxes are in the thumbnail's
pixels until `scaled` states them in a photograph's.

S: the side of a thumbnail, R: references.
"""

import functools
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from comparative_sim.evaluation import boxes as geometry

SIDE = 160

_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 20)  # The offset quiets noise in the dark.
# From RGB to brightness and two differences of colour.
_OPPONENTS = np.array([[0.3, 0.5, 0.2], [1, -1, 0], [0.35, 0.35, -0.7]], np.float32)
_TILE = 16
_MARGIN = 12  # Rows at the top and bottom, where some cameras print straight on the picture.
_MOST_STRIP = SIDE // 8  # Rows.
_MOST_REFERENCES = 6
_LEAST_REFERENCES = 2  # With one, nothing says in which of the two frames a thing is.
_LEAST_WATCHED = 8  # Single frames of a scene, before one of them may be called empty.
_LEAST_AGREEMENT = 0.25  # The share of tiles whose patterns are the same.
_MOST_SHADING = 0.3  # In log brightness, by which a change of light may vary over the frame.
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
  def pattern(self) -> np.ndarray:
    """[S, S] the fine part of the brightness, which a change of light leaves alone."""
    brightness = np.ascontiguousarray(self.levels[..., 0])
    return brightness - _blurred(brightness, 2)

  @functools.cached_property
  def detail(self) -> np.ndarray:
    """[tiles, pixels] the pattern, away from any strips."""
    fine = self.pattern[_TILE:-_TILE]
    tiles = fine.reshape(-1, _TILE, SIDE // _TILE, _TILE).swapaxes(1, 2)
    for axis in (2, 3):  # Unrelated pictures may share a border, which is only straight lines.
      tiles = tiles - tiles.mean(axis, keepdims=True)
    return tiles.reshape(-1, _TILE**2)

  @functools.cached_property
  def is_writing(self) -> np.ndarray:
    """[S] which rows have print on a black or white ground."""
    grey = self.pixels[..., 1].astype(np.int16)
    ground = np.sort(grey, 1)[:, SIDE // 2]
    contrast = np.abs(grey - ground[:, None])
    is_plain = ((contrast <= 8).mean(1) > 0.4) & (np.abs(ground - 128) > 100)
    return is_plain & (np.diff(contrast > 50).sum(1) >= 6)

  @property
  def has_strip(self) -> bool:
    """Whether there is print along the top or the bottom."""
    return bool(self.is_writing[:_MARGIN].any() or self.is_writing[-_MARGIN:].any())


def sightings(
  burst: Sequence[Thumbnail], others: Sequence[Thumbnail] = ()
) -> list[Sighting | None]:
  """Returns what each frame of a burst shows, or None for one that has no fixed background.

  Args:
    burst: frames that were taken within moments of each other. One will do.
    others: frames of the same camera from other times, in any light.
  """
  near = {frame: _references(frame, burst, is_burst=True) for frame in burst}
  moved = _moved({frame: own for frame, own in near.items() if len(own) >= _LEAST_REFERENCES})
  clear = [thing.mass for things in moved.values() for thing in things if thing.is_clear]
  found: list[Sighting | None] = []
  for frame in burst:
    far = _references(frame, others, is_burst=False)
    if frame in moved:
      things = _with_still(frame, moved[frame], far, clear) if far else moved[frame]
    elif len(both := near[frame] + far) > _LEAST_REFERENCES:
      things = [thing for thing, _ in _regions(frame, _changed(frame, both), has_moved=False)]
    else:
      found.append(None)
      continue
    if not (clear or any(thing.is_clear for thing in things)):
      things = _resting(frame, others) or things
      # Copies of a hand-held picture agree as well as a trap's frames do, and need their boxes.
      is_trap = (far or frame.has_strip) if frame in moved else _is_watched(frame, others)
      if not is_trap:
        found.append(None)
        continue
    found.append(Sighting(things, bool(far)))
  return found


def scaled(box: Sequence[int], size: tuple[int, int]) -> tuple[int, int, int, int]:
  """Returns a thing's box in a photograph of that size."""
  near = np.multiply(box[:2], size) // SIDE
  far = np.maximum(-(-np.add(box[:2], box[2:]) * size // SIDE), near + 1)
  return (*near.tolist(), *(far - near).tolist())


def _references(frame: Thumbnail, others: Sequence[Thumbnail], is_burst: bool) -> list[Thumbnail]:
  return [each for each in _nearest(frame, others) if _is_fixed(frame, each, is_burst)]


def _nearest(frame: Thumbnail, others: Sequence[Thumbnail]) -> list[Thumbnail]:
  """Returns the few that look most like the frame."""
  others = [each for each in others if each is not frame]
  if len(others) <= _MOST_REFERENCES:
    return others
  changes = np.stack([each.light for each in others]) - frame.light
  exposure = changes.mean((1, 2), keepdims=True)
  distances = np.minimum(np.abs(changes - 0.7 * exposure), 0.3).mean((1, 2))
  return [others[number] for number in np.argsort(distances, kind="stable")[:_MOST_REFERENCES]]


def _is_watched(frame: Thumbnail, others: Sequence[Thumbnail]) -> bool:
  """Tells whether many frames show this background, and something changes among them."""
  same = [each for each in others if _agreement(frame, each) >= _LEAST_AGREEMENT]
  return len(same) >= _LEAST_WATCHED and any(
    np.abs(each.light - frame.light).max() > _MOST_SHADING for each in same
  )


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
  # A flash that fades while the rows are read out leaves bands across the frame.
  bands = np.sort(relit[:, ::8, 0], 1)[:, SIDE // 16]
  relit[..., 0] -= np.clip(bands, -_MOST_SHADING, _MOST_SHADING)[:, None]
  # A logo, or a glare that is pure white, does not follow the light.
  as_it_is, as_lit = (cv2.transform(each * each, np.ones((1, 3))) for each in (change, relit))
  if abs(overall[0]) > _MOST_SHADING / 2:  # Its blurred rim follows halfway.
    as_it_is = cv2.erode(as_it_is, np.ones((3, 3), np.uint8))
  # A shadow or a flickering lamp leaves the ground's pattern in place, and an animal hides it.
  a, b = frame.pattern, other.pattern
  kept = cv2.blur(2 * a * b, (7, 7)) / (cv2.blur(a * a + b * b, (7, 7)) + 4e-4)
  return np.sqrt(np.minimum(as_it_is, as_lit)) * np.clip(2 * (1 - kept), 0.35, 1)


def _changed(frame: Thumbnail, references: Sequence[Thumbnail], spared: int = 1) -> np.ndarray:
  """Returns by how much each pixel [S, S] differs from all references but `spared`, or two."""
  least = [np.full((SIDE, SIDE), np.inf, np.float32)] * max(min(spared + 1, len(references) - 1), 1)
  for each in references:
    rest = _difference(frame, each)
    for rank, held in enumerate(least):  # Far quicker than sorting each pixel's few values.
      least[rank], rest = np.minimum(held, rest), np.maximum(held, rest)
  changed = least[-1]
  changed[_strips([frame, *references])] = 0
  return _blurred(changed, 1.5)


def _moved(references: Mapping[Thumbnail, Sequence[Thumbnail]]) -> dict[Thumbnail, list[Thing]]:
  """Returns what moved in each frame of a burst, given the others that each is compared with."""
  changed = {frame: _changed(frame, own) for frame, own in references.items()}
  if len(changed) > _LEAST_REFERENCES:
    # Wind stirs a wide patch in every frame.
    restless = _blurred(np.minimum.reduce([_blurred(each, 2) for each in changed.values()]), 10)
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
    changed[frame][_grown(region, 7)] = 0
  for frame, region in ghosts:
    for other in (each for each in references[frame] if each in changed):
      if _outline_share(other, [frame], region) > 1 - _GHOST:
        np.maximum(changed[other], _changed(other, [frame]) * _grown(region, 7), out=changed[other])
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
  for thing, region in _regions(frame, _changed(frame, others), has_moved=False):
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
  spread = _references(frame, others[:: len(others) // (_MOST_REFERENCES + 2) or 1], is_burst=False)
  if len(spread) <= _LEAST_REFERENCES + 1:
    return []
  return [
    thing
    for thing, region in _regions(frame, _changed(frame, spread, len(spread) // 2), has_moved=False)
    if thing.peak >= 3 * _CLEAR and _outline_share(frame, spread, region) > 1 - _GHOST
  ]


def _regions(
  frame: Thumbnail, changed: np.ndarray, has_moved: bool = True
) -> list[tuple[Thing, np.ndarray]]:
  """Returns the things that stand out of `changed` [S, S], each with its mask."""
  noise, top = _noise(changed), changed[_MARGIN:-_MARGIN].max()
  mask = changed > max(min(top / 3, max(top / 6, 4 * noise)), 2 * noise)
  count, labels = cv2.connectedComponents(_grown(mask, _GAP).astype(np.uint8))
  masses = np.bincount(labels[mask], changed[mask] - noise, count) / SIDE**2
  found: list[tuple[Thing, np.ndarray]] = []
  for label in 1 + np.argsort(-masses[1:])[: 2 * _MOST_THINGS]:
    region = (labels == label) & mask
    peak = float(changed[region].max() / noise)
    is_minor = found and (peak < _CLEAR or masses[label] < 0.2 * found[0][0].mass)
    is_print = not region[_MARGIN:-_MARGIN].any()
    if peak >= max(_FAINT, 0.4 * top / noise) and not (is_minor or is_print):
      colour = np.average(frame.levels[region], 0, changed[region] ** 2)
      box = cv2.boundingRect(region.astype(np.uint8))
      found.append((Thing(box, float(masses[label]), peak, colour, has_moved), region))
  return found[:_MOST_THINGS]


def _outline_share(frame: Thumbnail, references: Sequence[Thumbnail], region: np.ndarray) -> float:
  """Returns how much of the edges of a region's change is in the frame, and not in the others."""
  x, y, width, height = cv2.boundingRect((grown := _grown(region, 5)).astype(np.uint8))
  window = np.s_[y : y + height, x : x + width]
  background = np.median([each.levels[window] for each in references], 0)
  own, other = (
    np.array(np.gradient(_blurred(each, 1.2), axis=(0, 1)))[:, grown[window]]
    for each in (frame.levels[window], background)
  )
  return float((own * (own - other)).sum() / (np.square(own - other).sum() + 1e-9))


def _noise(changed: np.ndarray) -> float:
  sample = changed[::3, ::3].ravel()
  return max(float(np.partition(sample, rank := len(sample) * 3 // 5)[rank]), _LEAST_NOISE)


def _grown(region: np.ndarray, side: int) -> np.ndarray:
  return cv2.dilate(region.astype(np.uint8), np.ones((side, side), np.uint8)) > 0


def _strips(frames: Sequence[Thumbnail]) -> np.ndarray:
  """Returns the rows [S] at the top and bottom in which the camera prints the time."""
  is_writing = np.mean([each.is_writing for each in frames], 0) > 0.6
  rows = np.zeros(SIDE, bool)
  for inwards in (slice(None), slice(None, None, -1)):
    written = np.flatnonzero(is_writing[inwards][:_MOST_STRIP])
    rows[inwards][: max(written.max(initial=0) + 3, SIDE // 25)] = True
  return rows


def _blurred(values: np.ndarray, deviation: float) -> np.ndarray:
  return cv2.GaussianBlur(values, (0, 0), deviation)
