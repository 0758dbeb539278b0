"""Describes examples from outside an index: crops, and the regions of annotated photographs."""

import collections
import io
import os
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from comparative_sim import names, progress
from comparative_sim.data import images, parallel, reading
from comparative_sim.data.regions import Box, FeatureSet, Photo, Region
from comparative_sim.errors import InputError
from comparative_sim.features import cache, weights
from comparative_sim.features.picture import Picture
from comparative_sim.search.proposals import OtherWeights, Proposer
from comparative_sim.search.query import MOST_EXAMPLES, MOST_OF_A_LIKE

_CROP_SHARE = 0.35  # Of the side of the grey photograph that a crop is laid on.
_THUMBNAIL = (256, 256)

Given: TypeAlias = Image.Image | bytes | str | os.PathLike


def read(
  proposer: Proposer, spec: reading.DataSpec, categories: Collection[str], others: Iterable[str]
) -> dict[str, np.ndarray]:
  """Returns rows by folded name: of `categories`, and of `others` that they are like or unlike.

  Of data with a split of its own, only the training side is used.
  """
  dataset = reading.read(spec, need_images=False)
  if isinstance(dataset, FeatureSet):
    raise InputError(f"{spec.data} is a feature file. A search needs pictures as its examples.")
  if dataset.format == "photos":
    if len(categories) > 1:
      raise InputError(
        f"{spec.data} holds crops with no names, and several categories are searched. Put each "
        "category's crops in a folder of its name."
      )
    dataset = reading.read_crops(spec.data, *categories)
  photos = [photo for photo in dataset.photos if photo.split != "test" and photo.path]
  if not (found := of_names(proposer, photos, categories, others, spec.strict)):
    first = next(iter(categories))
    known = {region.name for photo in photos for region in photo.regions}
    raise InputError(
      f"{spec.data} has no training picture of {first!r}, or of anything that it is like. "
      f"{names.hint(first, known)}"
    )
  return found


def of_names(
  proposer: Proposer,
  photos: Iterable[Photo],
  categories: Iterable[str],
  others: Iterable[str],
  strict: bool = False,
) -> dict[str, np.ndarray]:
  """As `read`, from annotated photographs. A name's choice does not depend on the other names."""
  limits = dict.fromkeys(map(names.fold, others), MOST_OF_A_LIKE)
  limits |= dict.fromkeys(map(names.fold, categories), MOST_EXAMPLES)
  chosen: dict[str, list[tuple[Photo, int]]] = collections.defaultdict(list)
  for photo in sorted(photos, key=lambda photo: zlib.crc32(os.fsencode(photo.id))):
    for number, region in enumerate(photo.regions):
      if len(chosen[name := names.fold(region.name)]) < limits.get(name, 0):
        chosen[name].append((photo, number))
  needed = {photo.id: photo for places in chosen.values() for photo, _ in places}

  def describe(photo: Photo) -> np.ndarray | None:
    try:
      return of_photo(proposer, photo)
    except InputError as error:
      if strict or isinstance(error, weights.Unavailable | OtherWeights):
        raise
      progress.log.warning(f"Skipped the example {photo.id}: {error}")
      return None

  described = progress.track(parallel.imap(describe, needed.values()), "Examples", len(needed))
  rows = dict(zip(needed, described, strict=True))
  return {
    name: np.array(
      [found[n] for p, n in places if (found := rows[p.id]) is not None], proposer.row_type
    )
    for name, places in chosen.items()
    if places
  }


def of_photo(proposer: Proposer, photo: Photo) -> np.ndarray:
  """Returns a row for each of the photograph's regions. They are cached."""
  size = photo.width, photo.height
  boxes = np.array([region.box for region in photo.regions])
  with Picture.open(photo) as picture:
    key = cache.key(proposer.fingerprint, picture.key([Region("", r.box) for r in photo.regions]))
    return cache.remember(
      key, lambda: of_boxes(proposer, Image.fromarray(picture.pixels), size, boxes)
    )


def of_crops(proposer: Proposer, crops: Given | Iterable[Given]) -> np.ndarray:
  """Returns a row for each crop."""
  rows = [np.empty(0, proposer.row_type)]
  for crop in [crops] if isinstance(crops, Given) else crops:
    _, image, size = opened(proposer, crop)
    rows.append(of_boxes(proposer, image, size, np.array([[0, 0, *size]])))
  return np.concatenate(rows)


def of_boxes(
  proposer: Proposer, image: Image.Image, size: tuple[int, int], boxes: np.ndarray
) -> np.ndarray:
  """Returns the rows of `boxes` [W, 4]. If each is the whole picture, that is taken for a crop."""
  if not proposer.reads_text or (boxes != (0, 0, *size)).any():
    return proposer.describe(image, size, boxes)
  # The networks describe a thing that fills the picture quite unlike the same thing in a scene.
  canvas = Image.new("RGB", proposer.least_size, (128, 128, 128))
  scale = _CROP_SHARE * canvas.width / max(size)
  width, height = (max(1, round(side * scale)) for side in size)
  x, y = (canvas.width - width) // 2, (canvas.height - height) // 2
  canvas.paste(image.resize((width, height), Image.Resampling.BICUBIC), (x, y))
  return proposer.describe(canvas, canvas.size, np.array([[x, y, width, height]] * len(boxes)))


def opened(proposer: Proposer, given: Given) -> tuple[bytes, Image.Image, tuple[int, int]]:
  """Returns a picture's bytes, its upright pixels, which may be reduced, and its full size."""
  path = Path("The picture")
  if isinstance(given, Image.Image):
    given.convert("RGBA").save(
      stream := io.BytesIO(), "PNG", compress_level=1, exif=given.getexif()
    )
    content = stream.getvalue()
  elif isinstance(given, bytes):
    content = given
  elif isinstance(given, str | os.PathLike):
    try:
      content = (path := Path(given)).read_bytes()
    except OSError as error:
      raise InputError(f"Cannot read {given}: {error.strerror}. Check the path.") from error
  else:
    raise InputError(f"An example is a PIL image or a path; got a {type(given).__name__}.")
  return content, *images.load_reduced(path, proposer.least_size, content)


def thumbnail(image: Image.Image, size: tuple[int, int], box: Box) -> bytes:
  """Returns a JPEG of the box, which is stated in a frame of that `size`."""
  x, y, width, height = np.multiply(box, image.width / size[0])
  crop = image.crop((int(x), int(y), int(x + width) + (width < 1), int(y + height) + (height < 1)))
  crop.thumbnail(_THUMBNAIL)
  crop.save(stream := io.BytesIO(), "JPEG", quality=85)
  return stream.getvalue()
