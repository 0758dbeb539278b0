"""The crop that is kept of each marked box, so that the mark can teach after its file has gone."""

import io
import json
import math

import numpy as np
from PIL import Image

from comparative_sim.index import catalogue, frames
from comparative_sim.index.catalogue import Database
from comparative_sim.index.frames import Frame
from comparative_sim.index.marks import Crop
from comparative_sim.index.pictures import Source
from comparative_sim.photos import images
from comparative_sim.photos.regions import Box

_MARGIN = 0.25  # On each side, as a share of the box's longer side.
_SIDE = 384  # Pixels along a crop's longer side.
_PICTURE_SIDES = (1024, 2048)  # Likewise for a dropped picture: at least, and at most.
_THUMBNAIL = (256, 256)
_QUALITY = 88


def cut(source: Source, size: tuple[int, int], box: Box, keeps_all: bool = False) -> Crop:
  """Returns the box with its surroundings or, with `keeps_all`, the whole picture."""
  margin = max(size) if keeps_all else math.ceil(_MARGIN * max(box[2:]))
  near = np.maximum(np.subtract(box[:2], margin), 0)
  far = np.minimum(np.add(box[:2], box[2:]) + margin, size)
  side = np.clip(_SIDE * max(size) / max(box[2:]), *_PICTURE_SIDES) if keeps_all else _SIDE
  scale = min(1, side / max(far - near))
  picture = source.decode(_scaled(size, scale)).picture
  region: Box = (*near.tolist(), *(far - near).tolist())
  return Crop(_jpeg(_part(picture, (0, 0, *size), region, scale)), region)


def scene(crop: Crop, size: tuple[int, int]) -> Image.Image:
  """Returns a picture of the whole frame of that `size`, which is grey outside the crop.

  A detector describes a thing by its place and size in the picture too.
  """
  picture = _opened(crop)
  scale = min(max(picture.size) / max(crop.region[2:]), _PICTURE_SIDES[1] / max(size))
  canvas = Image.new("RGB", _scaled(size, scale), (128, 128, 128))
  x, y = (round(value * scale) for value in crop.region[:2])
  canvas.paste(picture.resize(_scaled(crop.region[2:], scale)), (x, y))
  return canvas


def thumbnail(crop: Crop, box: Box) -> bytes:
  """Returns a small JPEG of the box alone."""
  picture = _opened(crop)
  scale = min(max(picture.size) / max(crop.region[2:]), _THUMBNAIL[0] / max(box[2:]))
  return _jpeg(_part(picture, crop.region, box, scale))


def moved(crop: Crop, source: Frame, target: Frame) -> Crop:
  """Returns the crop for another frame of its photograph."""
  jpeg = crop.jpeg
  if source.orientation and target.orientation and source.orientation != target.orientation:
    stored = images.unturned(_opened(crop), source.orientation)
    jpeg = _jpeg(images.turned(stored, target.orientation))
  return Crop(jpeg, frames.moved(crop.region, source, target))


def check(crop: Crop) -> None:
  """Refuses a crop that cannot be decoded."""
  _opened(crop)


def shows(crop: Crop, box: Box) -> bool:
  x, y, width, height = crop.region
  return x <= box[0] <= x + width - box[2] and y <= box[1] <= y + height - box[3]


def stored(database: Database, photograph: int, box: Box) -> Crop | None:
  """Returns the box's own crop, or else another of its photograph that shows all of it."""
  rows = database.execute(
    "SELECT jpeg, region FROM crops WHERE photograph = ? ORDER BY box = ? DESC, number",
    [photograph, json.dumps(box)],
  )
  found = (Crop(jpeg, tuple(json.loads(region))) for jpeg, region in rows.fetchall())
  return next((crop for crop in found if shows(crop, box)), None)


def has_own(database: Database, photograph: int, box: Box) -> bool:
  found = database.execute(
    "SELECT 1 FROM crops WHERE photograph = ? AND box = ?", [photograph, json.dumps(box)]
  )
  return bool(found.fetchone())


def store(database: Database, photograph: int, box: Box, crop: Crop) -> None:
  box_text, region = json.dumps(box), json.dumps(crop.region)
  catalogue.insert(
    database, "crops", photograph=photograph, box=box_text, region=region, jpeg=crop.jpeg
  )


def _part(picture: Image.Image, shown: Box, box: Box, scale: float) -> Image.Image:
  """Cuts `box` out of a picture of the region `shown`, at `scale` pixels for one of the frame."""
  factors = np.divide(picture.size, shown[2:])
  near = np.subtract(box[:2], shown[:2]) * factors
  far = np.minimum(near + box[2:] * factors, picture.size)
  return picture.resize(_scaled(box[2:], scale), box=(*near.tolist(), *far.tolist()))


def _scaled(size: tuple[int, ...], scale: float) -> tuple[int, int]:
  return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _opened(crop: Crop) -> Image.Image:
  return Source.of(crop.jpeg).decode((_PICTURE_SIDES[1],) * 2).picture


def _jpeg(picture: Image.Image) -> bytes:
  picture.save(stream := io.BytesIO(), "JPEG", quality=_QUALITY)
  return stream.getvalue()
