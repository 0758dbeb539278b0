"""Reads a photograph's file once, for its digest, its identity and its pixels."""

import datetime
import hashlib
import io
import os
from pathlib import Path
from typing import NamedTuple, TypeAlias

from PIL import Image

from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.frames import Frame
from comparative_sim.photos import images, opening, sidecars, videos

Given: TypeAlias = Image.Image | bytes | str | os.PathLike

_IDENTITY_SIZE = (256, 256)  # Part of the format: another size would give other identities.
_HELD_BYTES = 2**26  # A larger file is read twice, since a few threads would fill the memory.
_CUT_SHORT = "It is damaged: it is cut short. What is there is searched."
_EPOCH = datetime.datetime(1970, 1, 1)


class Identity(NamedTuple):
  """What a file says about its photograph."""

  pixels: bytes  # The SHA-256 of its pixels, reduced and unturned, and of its size.
  # For a frame of a clip it is made from the coded pictures, as decoders differ in their pixels.
  frame: Frame
  time: int | None  # Seconds since 1970, by the camera's clock.
  camera: str
  damage: str = ""  # What is wrong with a still that is searched as far as it goes.


class Source:
  """A file, a frame of a clip, or a picture that is in memory."""

  def __init__(self, path: Path, content: bytes | None = None, frame: int | None = None):
    try:
      if content is None and frame is None and path.stat().st_size <= _HELD_BYTES:
        content = path.read_bytes()
    except OSError as error:
      raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    self.path, self._content, self.frame = path, content, frame
    self._small: images.Decoded | None = None
    if frame is not None:
      self.digest = videos.digest(path, frame)
    elif content is None:
      self.digest = bytes.fromhex(marks.digest(path))
    else:
      self.digest = hashlib.sha256(content).digest()

  @classmethod
  def of(cls, given: Given) -> "Source":
    if isinstance(given, str | os.PathLike):
      return cls(Path(given))
    if isinstance(given, Image.Image):
      stream = io.BytesIO()
      given.convert("RGBA").save(stream, "PNG", compress_level=1, exif=given.getexif())
      given = stream.getvalue()
    if not isinstance(given, bytes):
      raise InputError(f"An example is a PIL image or a path; got a {type(given).__name__}.")
    return cls(Path("The picture"), given)

  def identity(self) -> Identity:
    if self.frame is not None:
      clip = videos.read(self.path)
      pixels = videos.of_frame(clip.content, self.frame)
      try:
        clip = clip._replace(time=sidecars.stated(self.path).time or clip.time)
      except OSError as error:
        raise opening.unreadable(self.path, error) from error
      return _identity(pixels, Frame(clip.size, clip.orientation), clip)
    self._small = found = self.decode(_IDENTITY_SIZE)
    frame = Frame(found.size, found.orientation)
    stored = images.unturned(found.picture, found.orientation)
    width, height = frame.turned(1).size or found.size
    pixels = hashlib.sha256(f"{width} {height} ".encode() + stored.tobytes()).digest()
    return _identity(pixels, frame, found)._replace(damage=_CUT_SHORT * found.is_cut_short)

  def decode(self, at_least: tuple[int, int]) -> images.Decoded:
    """Returns the upright picture. The one that gave the identity is used again if it will do."""
    if small := self._small:
      width, height = small.picture.size
      if (width, height) == small.size or (width >= at_least[0] and height >= at_least[1]):
        return small
    return self.decode_anew(at_least)

  def decode_anew(self, at_least: tuple[int, int]) -> images.Decoded:
    return images.decode(self.path, at_least, self._content, self.frame)


def _identity(pixels: bytes, frame: Frame, found: images.Decoded | videos.Clip) -> Identity:
  return Identity(pixels, frame, seconds(found.time), printable(found.camera))


def seconds(time: datetime.datetime | None) -> int | None:
  """Returns a time as the catalogue stores it."""
  return int((time - _EPOCH).total_seconds()) if time else None


def printable(text: str) -> str:
  """Returns text that SQLite and a UTF-8 file can take, whatever bytes a name in it had."""
  return text.encode(errors="backslashreplace").decode()
