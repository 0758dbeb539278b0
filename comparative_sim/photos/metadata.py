"""What a camera records in a file: the orientation, the time and its own name.

A tag that is broken counts as missing, since the pixels may well be sound.
"""

import contextlib
import datetime
import errno
import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from PIL import ExifTags, Image

OF_CONTENT = (None, errno.EINVAL, errno.EOVERFLOW)  # A damaged file can ask for an impossible seek.

_Tag = ExifTags.Base
_TIMES = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized)  # `DateTime` is that of the last edit.
_SERIALS = (_Tag.BodySerialNumber, _Tag.CameraSerialNumber)  # EXIF's and DNG's.
_WANTED = (_Tag.Orientation, _Tag.Make, _Tag.Model, *_TIMES, *_SERIALS)
_TIME = re.compile(r"(\d{4})\D(\d\d?)\D(\d\d?)\D+(\d\d?)\D(\d\d)(?:\D(\d\d))?(?!\d|.*[AP]M)")
_RESETS = {datetime.datetime(year, 1, 1) for year in (1900, 1904, 1970, 1980, 2000, 2001)}
# Reconyx's traps keep their serial number in the maker note: its start, and where and how it is.
_HYPERFIRE = b"\x01\xf1"
_RECONYX_SERIALS = {
  _HYPERFIRE: (slice(42, 72), "utf-16-le"),
  b"RECONYXUF\0": (slice(75, 90), "ascii"),
  b"RECONYXH2\0": (slice(126, 156), "utf-16-le"),
}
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
  return Recorded(
    orientation=int(orientation or 1) if orientation in range(1, 9) else 1,
    turns_itself=image.format in ("TIFF", "HEIF"),
    time=next(filter(None, (parse_time(_text(tags.get(tag))) for tag in _TIMES)), None),
    camera=_camera(tags),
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
    tags |= {tag: inner[tag] for tag in (*_TIMES, *_SERIALS) if tag in inner}
    tags = _of_reconyx(inner.get(_Tag.MakerNote, b"")) | tags
  for tag in _WANTED:
    with forgiving():
      if tag not in tags and tag in exif:
        tags[tag] = exif[tag]
  return tags


def _of_reconyx(note: bytes) -> dict[int, str]:
  """Returns what a camera trap's maker note says, under the tags in which others say it."""
  tags: dict[int, str] = {}
  for start, (place, encoding) in _RECONYX_SERIALS.items():
    if note.startswith(start):
      tags[_Tag.BodySerialNumber] = note[place].decode(encoding, "replace")
  if note.startswith(_HYPERFIRE):  # Some of these record their time nowhere else.
    second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 22)
    tags[_Tag.DateTimeOriginal] = f"{year}:{month}:{day} {hour}:{minute:02}:{second:02}"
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


def parse_time(text: str) -> datetime.datetime | None:
  if not (match := _TIME.match(text)):
    return None
  try:
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    time = datetime.datetime(year, month, day, hour, minute, second)
  except ValueError:
    return None
  latest = datetime.datetime.now() + datetime.timedelta(days=365)
  return time if year >= 1900 and time <= latest and time not in _RESETS else None


def _camera(tags: dict[int, Any]) -> str:
  make, model = _text(tags.get(_Tag.Make)), _text(tags.get(_Tag.Model))
  brand = re.match(r"\w*", make.casefold())[0]  # type: ignore[index]
  if brand and re.search(rf"\b{brand}(?![a-z])", model.casefold()):
    make = ""  # "NIKON CORPORATION" makes the "NIKON D750".
  serials = (_text(tags.get(tag)) for tag in _SERIALS)
  serial = next((each for each in serials if each.strip("0 ")), "")
  return " ".join(filter(None, [make, model, serial]))
