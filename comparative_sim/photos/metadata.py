"""What a camera records in a file: the orientation, the time and its own name.

A tag that is broken counts as missing, since the pixels may well be sound.
"""

import contextlib
import datetime
import errno
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from PIL import ExifTags, Image

from comparative_sim.photos import reconyx, sidecars, stamps

OF_CONTENT = (None, errno.EINVAL, errno.EOVERFLOW)  # A damaged file can ask for an impossible seek.

_Tag = ExifTags.Base
_TIMES = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized)
_SERIALS = (_Tag.BodySerialNumber, _Tag.CameraSerialNumber)  # EXIF's and DNG's.
_INNER = (*_TIMES, *_SERIALS, _Tag.MakerNote)
_WANTED = (
  _Tag.Orientation,
  _Tag.Make,
  _Tag.Model,
  _Tag.Software,
  _Tag.DateTime,
  *_TIMES,
  *_SERIALS,
)
_EDITORS = re.compile(r"adobe|photo|gimp|paint|picasa|digikam|darktable|view|acd|magick", re.I)
_OF_THE_RAW_FILE = "RAW tags"  # A key of `Image.info`.


class Recorded(NamedTuple):
  """What one file says, without its sidecar."""

  orientation: int
  turns_itself: bool  # The decoder applies the orientation.
  time: datetime.datetime | None
  camera: str


def read(image: Image.Image) -> Recorded:
  """Returns what is recorded, without decoding. A TIFF image must not be loaded yet."""
  tags = _tags(image) | image.info.get(_OF_THE_RAW_FILE, {})
  orientation = tags.get(_Tag.Orientation)
  if image.format == "HEIF":
    orientation = image.info.get("original_orientation")
  maker = tags.get(_Tag.MakerNote)
  note = reconyx.read(maker, _text(tags.get(_Tag.Make))) if isinstance(maker, bytes) else None
  times = (stamps.parse(_text(each)) for each in _times(image, tags, note))
  return Recorded(
    orientation=int(orientation or 1) if orientation in range(1, 9) else 1,
    turns_itself=image.format in ("TIFF", "HEIF"),
    time=next(filter(None, times), None),
    camera=_camera(tags, note),
  )


def adopt(image: Image.Image, raw: BinaryIO, orientation: int) -> None:
  """Gives a RAW file's preview or developed picture the file's orientation, and its TIFF tags."""
  exif = Image.Exif()
  with forgiving():
    raw.seek(0)
    exif.load_from_fp(raw)
  image.info[_OF_THE_RAW_FILE] = _wanted(exif) | {_Tag.Orientation: orientation}


def has_sound_exif(image: Image.Image) -> bool:
  """Tells whether a loader can ask Pillow for the orientation without an exception."""
  with forgiving():
    _exif(image).get(_Tag.Orientation)
    return True
  return False


@contextlib.contextmanager
def forgiving() -> Iterator[None]:
  """Suppresses whatever broken metadata makes Pillow raise, but not a failure of the machine."""
  try:
    yield
  except Exception as error:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) not in OF_CONTENT:
      raise


def _exif(image: Image.Image) -> Image.Exif:
  if image.format == "TIFF":
    return image.getexif()
  # An image's own `getexif` keeps its first answer, and PNG's decodes all the pixels.
  blank = Image.Image()
  blank.info = image.info
  return blank.getexif()


def _tags(image: Image.Image) -> dict[int, Any]:
  with forgiving():
    return _wanted(_exif(image))
  return {}


def _wanted(exif: Image.Exif) -> dict[int, Any]:
  tags: dict[int, Any] = {}
  with forgiving():
    inner = exif.get_ifd(ExifTags.IFD.Exif)
    tags |= {tag: inner[tag] for tag in _INNER if tag in inner}
  for tag in _WANTED:
    with forgiving():
      if tag not in tags and tag in exif:
        tags[tag] = exif[tag]
  return tags


def _text(value: object) -> str:
  """Returns a tag's text on one line. A NUL ends it: cameras leave old bytes after that."""
  if not isinstance(value, str | bytes):
    return ""
  stored = value if isinstance(value, bytes) else value.encode("latin-1", "replace")
  stored = stored.lstrip(b"\0").partition(b"\0")[0]
  try:
    text = stored.decode()
  except UnicodeError:
    text = stored.decode("latin-1")
  return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _times(image: Image.Image, tags: dict[int, Any], note: reconyx.Note | None) -> Iterator[object]:
  """Yields what may say when the shot was taken, the most trusted first."""
  yield from map(tags.get, _TIMES)
  yield note and note.time
  if isinstance(packet := image.info.get("xmp"), bytes):
    yield from sidecars.times_in(packet)
  # Some cameras write no time but this one, which an editor would have changed.
  if _text(tags.get(_Tag.Make)) and not _EDITORS.search(_text(tags.get(_Tag.Software))):
    yield tags.get(_Tag.DateTime)


def _camera(tags: dict[int, Any], note: reconyx.Note | None) -> str:
  make, model = _text(tags.get(_Tag.Make)), _text(tags.get(_Tag.Model))
  if note and "reconyx" not in make.casefold():
    make = "RECONYX"
  serials = map(_text, [*map(tags.get, _SERIALS), note and note.serial])
  return camera_name(make, model, next((each for each in serials if each.strip("0 ")), ""))


def camera_name(make: str, model: str, serial: str = "") -> str:
  brand = re.match(r"\w*", make.casefold())[0]  # type: ignore[index]
  if brand and re.search(rf"\b{brand}(?![a-z])", model.casefold()):
    make = ""  # "NIKON CORPORATION" makes the "NIKON D750".
  return " ".join(filter(None, [make, model, serial]))
