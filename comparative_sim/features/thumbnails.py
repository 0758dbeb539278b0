"""Small copies of a camera's frames: which share a background, and where they differ.

S: the side of a thumbnail.
"""

import functools
import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

SIDE = 160
MARGIN = 12  # Rows at the top and bottom, where some cameras print straight on the picture.
MOST_REFERENCES = 6

_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 20)  # The offset quiets noise in the dark.
# From RGB to brightness and two differences of colour.
_OPPONENTS = np.array([[0.3, 0.5, 0.2], [1, -1, 0], [0.35, 0.35, -0.7]], np.float32)
_MOST_STRIP = SIDE // 8  # Rows.
_TILE = 16
_LEAST_AGREEMENT = 0.25  # The share of tiles whose patterns are alike. Strangers reach 0.05.
_LEAST_WATCHED = 8  # Single frames of a scene, before one of them may be called empty.
_MOST_SHADING = 0.3  # In log brightness, by which a change of light may vary over the frame.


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
    return cv2.LUT(small, _LOGARITHMS).reshape(-1, 3)

  @functools.cached_property
  def levels(self) -> np.ndarray:
    """[S, S, 3] log brightness and colour, in which a change of exposure is a constant."""
    return cv2.transform(blurred(cv2.LUT(self.pixels, _LOGARITHMS), 0.7), _OPPONENTS)

  @functools.cached_property
  def pattern(self) -> np.ndarray:
    """[S, S] the fine part of the brightness, which a change of light leaves alone."""
    brightness = np.ascontiguousarray(self.levels[..., 0])
    return brightness - blurred(brightness, 2)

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
    return bool(self.is_writing[:MARGIN].any() or self.is_writing[-MARGIN:].any())


def references(frame: Thumbnail, others: Sequence[Thumbnail], is_burst: bool) -> list[Thumbnail]:
  """Returns the few that look most like the frame, as far as they share its background."""
  return [each for each in _nearest(frame, others) if _is_fixed(frame, each, is_burst)]


def is_watched(frame: Thumbnail, others: Sequence[Thumbnail]) -> bool:
  """Tells whether many frames show this background, and something changes among them."""
  same = [each for each in others if _agreement(frame, each) >= _LEAST_AGREEMENT]
  return len(same) >= _LEAST_WATCHED and any(
    np.abs(each.light - frame.light).max() > _MOST_SHADING for each in same
  )


def changed(frame: Thumbnail, others: Sequence[Thumbnail], spared: int = 1) -> np.ndarray:
  """Returns by how much each pixel [S, S] differs from all `others` but `spared` of them.

  At least two are heeded, if there are two.
  """
  least = [np.full((SIDE, SIDE), np.inf, np.float32)] * max(min(spared + 1, len(others) - 1), 1)
  for each in others:
    rest = _difference(frame, each)
    for rank, held in enumerate(least):  # Far quicker than sorting each pixel's few values.
      least[rank], rest = np.minimum(held, rest), np.maximum(held, rest)
  found = least[-1]
  found[_strips([frame, *others])] = 0
  return blurred(found, 1.5)


def blurred(values: np.ndarray, deviation: float) -> np.ndarray:
  return cv2.GaussianBlur(values, (0, 0), deviation)


def _nearest(frame: Thumbnail, others: Sequence[Thumbnail]) -> list[Thumbnail]:
  others = [each for each in others if each is not frame]
  if len(others) <= MOST_REFERENCES:
    return others
  changes = np.stack([each.light for each in others]) - frame.light
  exposure = changes.mean((1, 2), keepdims=True)
  distances = np.minimum(np.abs(changes - 0.7 * exposure), 0.3).mean((1, 2))
  return [others[number] for number in np.argsort(distances, kind="stable")[:MOST_REFERENCES]]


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
  # A logo or a white glare does not follow the light, and next to one the shading is misjudged.
  explained = relit, cv2.subtract(change, np.append(overall, 0.0)), change
  squares = np.minimum.reduce([cv2.transform(each * each, np.ones((1, 3))) for each in explained])
  # A shadow or a flickering lamp leaves the ground's pattern in place, and an animal hides it.
  a, b = frame.pattern, other.pattern
  kept = cv2.blur(2 * a * b, (7, 7)) / (cv2.blur(a * a + b * b, (7, 7)) + 4e-4)
  return np.sqrt(squares) * np.clip(2 * (1 - kept), 0.35, 1)


def _strips(frames: Sequence[Thumbnail]) -> np.ndarray:
  """Returns the rows [S] at the top and bottom in which the camera prints the time."""
  is_writing = np.mean([each.is_writing for each in frames], 0) > 0.6
  rows = np.zeros(SIDE, bool)
  for inwards in (slice(None), slice(None, None, -1)):
    written = np.flatnonzero(is_writing[inwards][:_MOST_STRIP])
    rows[inwards][: max(written.max(initial=0) + 3, SIDE // 25)] = True
  return rows
