"""Small JPEG pictures of regions and of photographs."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from PIL import Image

from comparative_sim import progress
from comparative_sim.errors import InputError
from comparative_sim.photos import images, parallel
from comparative_sim.photos.regions import Box, Photo, Region

T = TypeVar("T")

SAMPLE_SIZE = 72  # Of the thumbnails that a model keeps of its training regions.
_MARGIN = 0.08  # Of the box's longer side: a little of the setting makes a crop easier to read.
_QUALITY = 80
_BLANK = "#e7e5e0"


def thumbnails(regions: Sequence[tuple[Photo, Region]], size: int) -> list[bytes]:
  """Returns a JPEG of each region, `size` pixels on its longer side."""
  boxes = [(photo, region.box) for photo, region in regions]
  return from_photos(boxes, lambda picture, box: crop(picture, box, size))


def from_photos(
  boxes: Sequence[tuple[Photo, Box]], make: Callable[[Image.Image, Box], T]
) -> list[T]:
  """Returns `make(picture, box)` for each box, decoding each photograph once, on every core.

  A photograph that cannot be read is drawn blank, with a warning: it should not cost the results.
  """
  places: dict[tuple[object, ...], list[int]] = defaultdict(list)
  for place, (photo, _) in enumerate(boxes):
    places[photo.id, photo.path, photo.frame].append(place)
  faults = []

  def work(shared: list[int]) -> dict[int, T]:
    photo = boxes[shared[0]][0]
    with images.reserved(photo.width * photo.height):
      try:
        picture = Image.fromarray(images.load(photo))
      except InputError as error:
        faults.append(error)
        picture = Image.new("RGB", (photo.width, photo.height), _BLANK)
      part = {place: make(picture, boxes[place][1]) for place in shared}
      del picture  # Before the next thread takes its room.
    return part

  made: dict[int, T] = {}
  for part in progress.track(parallel.imap(work, places.values()), "Cropping", len(places)):
    made.update(part)
  if faults:
    progress.log.warning(f"Photographs shown blank: {len(faults)}. {faults[0]}")
  return [made[place] for place in range(len(boxes))]


def crop(picture: Image.Image, box: Box, size: int) -> bytes:
  """Returns a JPEG of the box and a margin around it, `size` pixels on its longer side."""
  x, y, width, height = box
  margin = _MARGIN * max(width, height)
  left, right = max(x - margin, 0), min(x + width + margin, picture.width)
  top, bottom = max(y - margin, 0), min(y + height + margin, picture.height)
  scale = size / max(right - left, bottom - top)
  shape = (max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1))
  small = picture.resize(shape, Image.Resampling.BILINEAR, (left, top, right, bottom), 2)
  file = io.BytesIO()
  small.save(file, "JPEG", quality=_QUALITY, optimize=True)
  return file.getvalue()
