"""A search's hits on one self-contained page, where a person marks them and saves the marks.

It is made for sending, so it names no folder of this computer.
"""

import contextlib
import dataclasses
import functools
import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index import marks, whereabouts
from comparative_sim.index.marks import Mark
from comparative_sim.photos import images
from comparative_sim.photos.regions import Box, Photo
from comparative_sim.reports import crops, rendering
from comparative_sim.search.hits import Hit, Ranking

MAX_HITS = 1000  # On one page, shared equally among its rankings.
MAX_PICTURED_MARKS = 100  # Earlier marks past these are listed by name.
PLACEHOLDER = "MARKS.json"  # In the command that learns, for the name of the saved file.
_CROP_SIZE = 320
_PHOTO_SIZES = (640, 1400)  # The largest for up to 100 photographs, then less, to bound the page.
_WHOLE = (0, 0, 0, 0)  # In place of a box: the whole photograph.
_HEAT_COLOURS = np.array([[10, 10, 50, 100], [200, 40, 90, 100], [255, 215, 40, 140]])  # RGBA


class _Card(NamedTuple):
  """A hit or an earlier mark."""

  mark: Mark  # Of a hit, its verdict is WITHDRAWN.
  photo: Photo | None  # None: it is shown with no picture.
  hit: Hit | None = None


def write(
  path: Path, rankings: Sequence[Ranking], learn: str = "", marked: Sequence[Mark] = ()
) -> None:
  """Writes the page. It saves marks as a file that `marks.read` reads.

  Args:
    path: the HTML file.
    rankings: a section each.
    learn: the command that learns from the saved marks, with PLACEHOLDER for their file.
    marked: the marks learned so far, oldest first. The page lets them be changed or taken back.
  """
  digest = functools.cache(_digest)
  room, mark_room = (max(n // max(len(rankings), 1), 1) for n in (MAX_HITS, MAX_PICTURED_MARKS))
  sections = []
  for ranking in rankings:
    found = [_hit_card(ranking.category, hit, digest) for hit in ranking.hits[:room]]
    earlier = [
      dataclasses.replace(mark, category=ranking.category)
      for mark in reversed(marked)
      if mark.image and names.fold(mark.category) == names.fold(ranking.category)
    ]
    old = [_Card(m, _photo(m, digest) if n < mark_room else None) for n, m in enumerate(earlier)]
    sections.append((ranking, [*map(_for_sending, found)], [*map(_for_sending, old)]))

  cards = [card for _, found, old in sections for card in (*found, *old)]
  boxes = list(dict.fromkeys((card.photo, card.mark.box) for card in cards if card.photo))
  photos = list(dict.fromkeys(photo for photo, _ in boxes))
  boxes += [(photo, _WHOLE) for photo in photos]
  size = int(np.clip(_PHOTO_SIZES[1] * math.sqrt(100 / max(len(photos), 1)), *_PHOTO_SIZES))
  pictures = crops.from_photos(boxes, functools.partial(_picture, size))
  file_name = _file_name(rankings)
  rendering.write(
    Path(path),
    "gallery.html",
    sections=sections,
    photo_numbers={photo: number for number, photo in enumerate(photos)},
    pictures=dict(zip(boxes, pictures, strict=True)),
    whole=_WHOLE,
    heat_map=_heat_map,
    heat_legend=any(card.hit and card.hit.heat is not None for card in cards)
    and _heat_map(np.arange(32.0)[None]),
    learn=learn.replace(PLACEHOLDER, file_name),
    marking={
      "header": {"format": marks.FORMAT, "format_version": marks.FORMAT_VERSION},
      "fileName": file_name,
      "entries": [marks.entry(card.mark) for card in cards],
    },
  )


def _for_sending(card: _Card) -> _Card:
  """Without its path, the mark finds its photograph again by the digest."""
  mark = card.mark
  if mark.path and mark.digest:
    whereabouts.remember(mark.digest, mark.path)
  image = mark.path.name if mark.path and Path(mark.image).is_absolute() else mark.image
  return card._replace(mark=dataclasses.replace(mark, image=image, path=None))


def _file_name(rankings: Sequence[Ranking]) -> str:
  """Never "marks.json", which in a workdir is the history of all that was learned."""
  words = re.findall(r"\w+", rankings[0].category[:40]) if len(rankings) == 1 else []
  return f"{'-'.join(words) or 'new'}-marks.json"


def _digest(path: Path, frame: int | None) -> str | None:
  with contextlib.suppress(InputError):  # The photograph is then shown blank, with a warning.
    return marks.digest(path, frame)
  return None


def _hit_card(category: str, hit: Hit, digest: Callable[..., str | None]) -> _Card:
  photo = dataclasses.replace(hit.photo, regions=())
  mark = Mark(
    category, photo.id, None, hit.box, marks.WITHDRAWN, digest=hit.digest, frame=photo.frame
  )
  if photo.path is None:
    return _Card(mark, None, hit)
  mark = dataclasses.replace(
    mark,
    path=photo.path.absolute(),
    size=(photo.width, photo.height),
    upright=photo.upright,
    digest=hit.digest or digest(photo.path, photo.frame),
  )
  return _Card(mark, photo, hit)


def _photo(mark: Mark, digest: Callable[..., str | None]) -> Photo | None:
  """Returns the photograph of an earlier mark, unless it is gone or has changed."""
  found = mark.path and digest(mark.path, mark.frame)
  if not mark.path or not found or mark.digest not in (None, found):
    return None
  with contextlib.suppress(InputError):
    width, height = mark.size or images.header(mark.path).upright_size
    if mark.box[0] + mark.box[2] <= width and mark.box[1] + mark.box[3] <= height:
      return Photo(mark.image, mark.path, width, height, upright=mark.upright, frame=mark.frame)
  return None


def _picture(photo_size: int, picture: Image.Image, box: Box) -> bytes:
  if box == _WHOLE:
    return crops.crop(picture, (0, 0, *picture.size), min(photo_size, max(picture.size)))
  return crops.crop(picture, box, _CROP_SIZE)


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
