"""The page of a search's hits, where a person marks each right or wrong."""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from comparative_sim.data.regions import Box, Photo
from comparative_sim.reports import crops, rendering
from comparative_sim.search import hits, marks
from comparative_sim.search.hits import Ranking, Supporter  # noqa: F401  # SHIM

MAX_HITS = 1000  # On one page, shared equally among its searches; a hit takes about 35 kB.
_CROP_SIZE = 256
_PHOTO_SIZE = 400
_HEAT_COLOURS = np.array([[10, 10, 50, 100], [200, 40, 90, 100], [255, 215, 40, 140]])  # RGBA


Search = Ranking  # SHIM


def Hit(photo, box, score, heat=None, shares=(), supporters=()):  # SHIM
  return hits.Hit(photo, box, score, heat=heat, supporters=supporters)


class _Card(NamedTuple):
  """A hit with its pictures."""

  hit: Hit
  crop: bytes | None
  scene: bytes | None
  heat: bytes | None


def write(
  path: Path, searches: Sequence[Search], learn: str = "", marked: Sequence[marks.Mark] = ()
) -> None:
  """Writes one self-contained page. It saves marks as a file that `marks.read` reads."""
  room = max(MAX_HITS // max(len(searches), 1), 1)
  shown = [(search.category, hit) for search in searches for hit in search.hits[:room]]
  cards = iter(_cards([hit for _, hit in shown]))
  blanks = [_blank_mark(category, hit) for category, hit in shown]
  rendering.write(
    Path(path),
    "gallery.html",
    sections=[(search, [next(cards) for _ in search.hits[:room]]) for search in searches],
    has_heat=any(hit.heat is not None for _, hit in shown),
    marking={
      "header": {"format": marks.FORMAT, "format_version": marks.FORMAT_VERSION},
      "hits": blanks,
      # The browser keeps marks under this key, so a page of other hits starts unmarked.
      "key": hashlib.sha256(json.dumps(blanks).encode()).hexdigest(),
    },
  )


def _cards(hits: Sequence[Hit]) -> list[_Card]:
  pictures = iter(crops.from_photos([(h.photo, h.box) for h in hits if h.photo.path], _pictures))
  return [
    _Card(hit, *next(pictures), _heat_map(hit.heat))
    if hit.photo.path
    else _Card(hit, None, None, None)
    for hit in hits
  ]


def _pictures(picture: Image.Image, box: Box) -> tuple[bytes, bytes]:
  whole = (0, 0, *picture.size)
  return crops.crop(picture, box, _CROP_SIZE), crops.crop(picture, whole, _PHOTO_SIZE)


def _heat_map(heat: np.ndarray | None) -> bytes | None:
  """Returns a translucent PNG, a pixel a cell, from dark at the lowest score to yellow."""
  if heat is None or not np.isfinite(heat).any():
    return None
  known = heat[np.isfinite(heat)]
  level = np.nan_to_num((heat - known.min()) / (np.ptp(known) or 1)).clip(0, 1) ** 2
  stops = np.linspace(0, 1, len(_HEAT_COLOURS))
  pixels = np.stack([np.interp(level, stops, channel) for channel in _HEAT_COLOURS.T], axis=-1)
  file = io.BytesIO()
  Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG")
  return file.getvalue()


def _blank_mark(category: str, hit: Hit) -> dict[str, object]:
  """Returns the fields of a `marks.Mark`, all but `right`."""
  photo = hit.photo
  return {
    "category": category,
    "image": photo.id,
    "path": str(photo.path.absolute()) if photo.path else None,
    "box": [int(value) for value in hit.box],
    "size": [int(photo.width), int(photo.height)] if photo.path else None,
    "upright": photo.upright,
  }
