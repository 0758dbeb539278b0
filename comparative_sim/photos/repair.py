"""Gets at sound pixels where Pillow gives up over broken metadata or a missing end.

Pillow's own switch for that is global, and does not tell which files needed it.
"""

import io
import re
from typing import IO, BinaryIO

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from comparative_sim.photos import metadata

_JPEG, _PNG = b"\xff\xd8", b"\x89PNG\r\n\x1a\n"
_END = b"\xff\xd9"  # Of a JPEG.
_SEGMENT = re.compile(rb"\xff+([^\xda])(..)", re.DOTALL)  # Up to the start of the pixels.
_OF_COLOURS = re.compile(rb"JFIF\0.{9}|Adobe.{7}", re.DOTALL)  # These say how to decode.
_OF_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def without_metadata(file: BinaryIO) -> Image.Image | None:
  """Opens only what a JPEG or PNG file's pixels need, and its EXIF. None for other files."""
  file.seek(0)
  if not file.read(8).startswith((_JPEG, _PNG)):
    return None
  file.seek(0)
  content = file.read()
  kept, exif = _bare_jpeg(content) if content.startswith(_JPEG) else _bare_png(content)
  image = Image.open(io.BytesIO(kept), formats=("JPEG", "PNG"))
  if exif:
    image.info["exif"] = exif
  return image


def forgive_metadata(image: Image.Image) -> None:
  """Keeps the metadata that Pillow reads after the pixels from failing their loading."""
  if isinstance(image, PngImagePlugin.PngImageFile):
    image.__class__ = _Png
  elif isinstance(image, TiffImagePlugin.TiffImageFile):
    image.__class__ = _Tiff
    image.info.pop("xmp", None)  # Pillow would turn the pixels by it, but not the size.


def load_what_is_there(image: Image.Image) -> bool:
  """Loads a JPEG, with grey where it has no data, and returns whether it was cut short."""
  if not isinstance(image, JpegImagePlugin.JpegImageFile):
    return False
  is_padded, read, ends = _is_padded(image.fp), image.load_read, [_END]
  vars(image)["load_read"] = lambda size: read(size) or (ends.pop() if ends else b"")
  try:
    image.load()
  finally:
    del vars(image)["load_read"]
  # The first block is never grey, since the decoder makes it up.
  if not ends and image.crop((image.width // 2, 0, *image.size)).getcolors(1):
    raise OSError("it ends before its pixels begin")
  return is_padded or not ends


def _is_padded(file: IO[bytes] | None) -> bool:
  """Tells whether a JPEG has only the card's blank bytes where its end should be."""
  if not file:
    return False
  file.seek(-8, io.SEEK_END)
  if file.read().strip(b"\0\xff"):
    return False
  file.seek(0)
  return _END not in _bare_jpeg(file.read())[0]


class _Png(PngImagePlugin.PngImageFile):
  def load_end(self) -> None:
    with metadata.forgiving():
      super().load_end()


class _Tiff(TiffImagePlugin.TiffImageFile):
  def load_end(self) -> None:
    exif = self.getexif()
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.IFD.Interop):
      if directory in exif:
        del exif[directory]
    super().load_end()


def _bare_jpeg(content: bytes) -> tuple[bytes, bytes]:
  kept, exif, start = [_JPEG], b"", len(_JPEG)
  while match := _SEGMENT.match(content, start):
    start = match.start(2) + max(2, int.from_bytes(match[2]))
    body = content[match.end() : start]
    if not b"\xe0" <= match[1] <= b"\xef" or _OF_COLOURS.match(body):
      kept.append(content[match.start() : start])
    elif body.startswith(b"Exif\0\0"):
      exif = exif or body
  return b"".join([*kept, content[start:]]), exif


def _bare_png(content: bytes) -> tuple[bytes, bytes]:
  kept, exif, start = [_PNG], b"", len(_PNG)
  while start < len(content):
    kind = content[start + 4 : start + 8]
    end = start + 12 + int.from_bytes(content[start : start + 4])
    if kind in _OF_PIXELS:
      kept.append(content[start:end])
    elif kind == b"eXIf":
      exif = content[start + 8 : end - 4]
    start = end
  return b"".join(kept), exif
