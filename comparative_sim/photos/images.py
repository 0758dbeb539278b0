"""Image files: their headers, and their pixels as a viewer shows them, in bounded memory."""

import contextlib
import datetime
import hashlib
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from comparative_sim.errors import InputError
from comparative_sim.photos import colours, metadata, repair, sidecars, videos
from comparative_sim.photos.memory import STRIP, replaced, reserved
from comparative_sim.photos.opening import Undecodable, check_size, opened, unreadable
from comparative_sim.photos.regions import Photo
from comparative_sim.photos.suffixes import RAW_SUFFIXES, SUFFIXES
from comparative_sim.photos.turns import turned, unturned

__all__ = [
  "RAW_SUFFIXES", "SUFFIXES", "Decoded", "Header", "Undecodable", "check_size", "decode", "digest",
  "header", "is_plain", "load", "load_reduced", "opened", "reserved", "turned", "unturned",
]  # fmt: skip

_JPEG = b"\xff\xd8"
_PLAIN_ENDS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_DECODING = b"decoding 3"  # Change it whenever a TIFF or a deep picture gets other pixels.


class Header(NamedTuple):
  """An image's size as it is stored, and the EXIF orientation that turns it upright.

  TIFF and HEIC count as stored the way their own orientation turns them, as their decoders do so.
  """

  width: int
  height: int
  orientation: int
  without_sidecar: int  # The orientation for a program that reads only the file itself.

  @property
  def upright_size(self) -> tuple[int, int]:
    return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


class Decoded(NamedTuple):
  """A photograph, and what its camera recorded."""

  picture: Image.Image  # Upright RGB, possibly reduced.
  size: tuple[int, int]  # The full upright width and height.
  orientation: int  # EXIF's number of the whole turn from the file's pixels, sidecar included.
  time: datetime.datetime | None  # By the camera's clock, or the sidecar. None: missing or absurd.
  camera: str  # Make, model and serial number, as far as they are known.
  is_cut_short: bool  # The file lacks its end. A JPEG is grey from there on.


def load(photo: Photo, *, whole: bool = False) -> np.ndarray:
  """Returns the pixels, uint8 [height, width, 3], in the frame in which the regions were drawn.

  With `whole`, a JPEG that is cut short is refused.
  """
  width, height = photo.width, photo.height
  if photo.frame is not None:
    return np.array(_of_clip(_path(photo), photo.frame, None).picture.resize((width, height)))
  with _decoded(_path(photo), None, None, photo.upright, photo.sidecar) as found:
    if whole and found.is_cut_short:
      raise OSError("it is cut short")
    picture = found.picture
    if picture.size != (width, height):
      picture = picture.resize((width, height))
    pixels = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, STRIP):
      strip = picture.crop((0, top, width, min(top + STRIP, height)))
      pixels[top : top + STRIP] = np.asarray(strip)
  return pixels


def decode(
  path: Path, at_least: tuple[int, int], content: bytes | None = None, frame: int | None = None
) -> Decoded:
  """Returns the upright RGB picture at the cheapest size that will do, and what is known of it.

  Args:
    path: The file. Its sidecar is looked for even if `content` is given.
    at_least: A width and a height. The result is smaller only if the photograph is.
    content: The file's bytes, if they have been read already.
    frame: Which frame, if the file is a clip.

  Raises:
    Undecodable: The content is at fault. Any other `InputError` is worth another try.
  """
  if frame is not None:
    return _of_clip(path, frame, at_least)
  with _decoded(path, content, at_least) as found:
    return found._replace(picture=found.picture.copy())  # The copy outlives the file.


def load_reduced(
  path: Path, at_least: tuple[int, int], content: bytes | None = None, frame: int | None = None
) -> tuple[Image.Image, tuple[int, int]]:
  """Returns the picture and the full size that `decode` gives."""
  return decode(path, at_least, content, frame)[:2]


def is_plain(path: Path, content: bytes | None = None) -> bool:
  """Tells whether every loader, heeding EXIF or not, sees in the file the pixels that we show.

  That holds for a whole, unturned, opaque JPEG or PNG of one frame in 8-bit RGB or grey, whatever
  its suffix. A damaged file is not plain; one that cannot be read now raises an `InputError`.
  """
  if videos.is_clip(path):
    return False
  try:
    with opened(path, content) as image:
      if not _is_plain_kind(image) or _header(path, image)[2:] != (1, 1):
        return False
      content = path.read_bytes() if content is None else content
      if not content.endswith(_PLAIN_ENDS[str(image.format)]):
        return False  # Ultralytics would write such a JPEG anew.
      # Other loaders do not forgive broken metadata, so neither does this second opening.
      Image.open(io.BytesIO(content)).verify()
      with reserved(math.prod(image.size)), Image.open(io.BytesIO(content)) as strict:
        strict.draft("L", (1, 1))
        strict.load()  # A PNG's orientation may follow its pixels.
        return metadata.has_sound_exif(strict) and metadata.read(strict).orientation == 1
  except Undecodable:
    return False


def digest(photo: Photo) -> str:
  """Returns a hash that stands for the pixels of `load`: of the file, and of how it is read."""
  path = _path(photo)
  if photo.frame is not None:
    return videos.digest(path, photo.frame).hex()
  try:
    with path.open("rb") as file:
      is_jpeg = file.read(2) == _JPEG
      file.seek(0)
      content = hashlib.file_digest(file, "sha256")
    has_sidecar = photo.sidecar and sidecars.orientation(path) is not None
  except OSError as error:
    raise unreadable(path, error) from error
  if not is_jpeg and path.suffix.lower() not in RAW_SUFFIXES:
    with contextlib.suppress(Undecodable), opened(path) as image:
      if image.format == "TIFF" or colours.is_deep(image):
        content.update(_DECODING)
  if not photo.upright:
    content.update(b"as stored")
  elif has_sidecar and (found := header(path)).orientation != found.without_sidecar:
    content.update(b"turned %d" % found.orientation)
  return content.hexdigest()


def header(path: Path, *, decode: bool = False) -> Header:
  """Returns the header. With `decode`, also checks that the pixels or a first frame can be read."""
  if videos.is_clip(path):
    clip = videos.read(path)
    if decode:
      videos.picture(clip, 0)
    return Header(*clip.stored_size, clip.orientation, clip.orientation)
  with opened(path) as image:
    found = _header(path, image)
    if decode:
      colours.check_kind(image)
      if image.format in ("JPEG", "MPO"):
        image.draft("L", (1, 1))  # It then decodes at an eighth of its size.
      with reserved(_cost(image, found)), contextlib.closing(image):
        if colours.is_deep(image):
          colours.as_rgb(image).close()
        else:
          image.load()
  return found


@contextlib.contextmanager
def _decoded(
  path: Path,
  content: bytes | None,
  at_least: tuple[int, int] | None,
  upright: bool = True,
  sidecar: bool = True,
) -> Iterator[Decoded]:
  """Yields the photograph, whose picture is freed afterwards."""
  if videos.is_clip(path):
    raise Undecodable(f"{path} is a video, where a picture is needed. Save a frame of it.")
  with opened(path, content) as image:
    recorded = metadata.read(image)
    stated = sidecars.stated(path) if sidecar else sidecars.Stated()
    orientation = stated.orientation or recorded.orientation
    stored = _stored(image, recorded, orientation)
    if at_least:
      at_least = at_least[::-1] if upright and stored.orientation >= 5 else at_least
      image.draft(None, at_least)  # JPEG decodes at 1/2, 1/4 or 1/8; HEIC takes a thumbnail.
    with reserved(_cost(image, stored)), contextlib.closing(image):
      is_cut_short = repair.load_what_is_there(image)
      picture = colours.as_rgb(image)
      if image.format == "PNG":
        recorded = metadata.read(image)  # Its EXIF may follow its pixels.
      if at_least and (factor := min(np.floor_divide(picture.size, at_least))) > 1:
        picture = replaced(picture, picture.reduce(int(factor)))
      if upright and stored.orientation != 1:
        picture = replaced(picture, turned(picture, stored.orientation))
      with contextlib.closing(picture):
        about = stated.time or recorded.time, recorded.camera, is_cut_short
        yield Decoded(picture, stored.upright_size, orientation, *about)


def _of_clip(path: Path, frame: int, at_least: tuple[int, int] | None) -> Decoded:
  clip = videos.read(path)
  picture = videos.picture(clip, frame)
  if at_least and (factor := min(np.floor_divide(picture.size, at_least))) > 1:
    picture = picture.reduce(int(factor))
  return Decoded(picture, clip.size, clip.orientation, clip.time, clip.camera, clip.is_cut_short)


def _header(path: Path, image: Image.Image) -> Header:
  recorded = metadata.read(image)
  return _stored(image, recorded, sidecars.orientation(path) or recorded.orientation)


def _stored(image: Image.Image, recorded: metadata.Recorded, orientation: int) -> Header:
  if not recorded.turns_itself:
    return Header(*image.size, orientation, recorded.orientation)
  # What is left to do after the decoder's turn is found by trying it on four pixels.
  probe = Image.frombytes("L", (2, 2), b"abcd")
  given, wanted = turned(probe, recorded.orientation), turned(probe, orientation).tobytes()
  rest = next(each for each in range(1, 9) if turned(given, each).tobytes() == wanted)
  return Header(*image.size, rest, 1)


def _is_plain_kind(image: Image.Image) -> bool:
  return (
    image.format in _PLAIN_ENDS
    and image.mode in ("RGB", "L")
    and (image.format == "JPEG" or colours.stored_as(image) == image.mode)  # Of 8 bits.
    and not image.has_transparency_data
    and getattr(image, "n_frames", 1) == 1
  )


def _cost(image: Image.Image, stored: Header) -> int:
  """Returns the pixels that decoding holds. A progressive JPEG holds all, even for a draft."""
  return math.prod(stored[:2] if image.info.get("progressive") else image.size)


def _path(photo: Photo) -> Path:
  if photo.path is None:
    raise InputError(f"The image {photo.id} was not found. Name its folder with --images.")
  return photo.path
