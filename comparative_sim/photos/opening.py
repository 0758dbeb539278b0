"""Opens an image file of any kind, and tells a damaged file from a fault that will pass."""

import base64
import contextlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from comparative_sim.errors import InputError
from comparative_sim.photos import colours, metadata, repair
from comparative_sim.photos.memory import reserved
from comparative_sim.photos.suffixes import RAW_SUFFIXES

MAX_PIXELS = 250_000_000  # The largest phone sensors have 200 million.

_CODECS = ("JPEG", "PNG", "BMP", "DIB", "TIFF", "WEBP", "GIF", "AVIF", "JPEG2000", "PPM")
_RAW_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's `flip`.
_LEAST_PREVIEW = 1024  # Pixels on the longer side of a preview that can stand for its RAW file.
# How Pillow, OpenCV, libheif and LibRaw say it, where they raise no MemoryError.
_NO_MEMORY = re.compile(r"out of memory|[iu]nsufficient memory|bad_alloc|memory allocation", re.I)
_BYTES_A_PIXEL = 10  # What a decoder needs at most: the picture, and its own coefficients.


class Undecodable(InputError):
  """The file's content is at fault, so that trying again is of no use until the file changes."""


@contextlib.contextmanager
def opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
  """Opens a file, or its given content. Any failure while it is open becomes an `InputError`."""
  pixels = 0
  try:
    if content is None and path.suffix.lower() == ".json":  # labelme may hold the only copy.
      content = base64.b64decode(json.loads(path.read_bytes())["imageData"])
    # Given a path, Pillow maps an uncompressed TIFF, and garbles it if it lies on its side.
    with path.open("rb") if content is None else io.BytesIO(content) as file:
      image = _open_raw(file) if path.suffix.lower() in RAW_SUFFIXES else _open(file)
      with contextlib.closing(image):
        check_size(path, *image.size)
        pixels = image.width * image.height
        yield image
  except InputError:
    raise
  except Image.DecompressionBombError as error:
    raise InputError(
      f"{path} has more pixels than Pillow allows in this program. To read up to {MAX_PIXELS:,}, "
      "set PIL.Image.MAX_IMAGE_PIXELS = None first."
    ) from error
  except colours.Unsupported as error:
    raise Undecodable(f"{path} is {error}, which is not read. Save it as PNG.") from error
  except ImportError as error:
    raise InputError(f"Cannot read {path}: {error}. Reinstall, and try again.") from error
  except Exception as error:  # The decoders raise many types.
    if passing := _passing(error) or _hidden_fault(path if content is None else None, pixels):
      raise unreadable(path, passing) from error
    cause = str(error)
    if isinstance(error, Image.UnidentifiedImageError):
      is_tiff = path.suffix.lower() in (".tif", ".tiff")
      cause = "damaged, or a TIFF with unusual bands" if is_tiff else "not a known kind of image"
    raise Undecodable(
      f"{path} cannot be decoded ({cause}). Restore it if you have a copy."
    ) from error


def unreadable(path: Path, cause: Exception) -> InputError:
  """Returns the error for a failure of the disk or a want of memory."""
  if isinstance(cause, OSError) and cause.errno:
    return InputError(f"Cannot read {path}: {cause.strerror}. Check the file, and try again.")
  return InputError(f"There is not enough memory to decode {path}. Free some, and try again.")


def check_size(place: object, width: int, height: int) -> None:
  """Refuses an image of more than MAX_PIXELS."""
  if width * height > MAX_PIXELS:
    raise Undecodable(
      f"{place} has {width} x {height} pixels, and the limit is {MAX_PIXELS:,}. Cut it into tiles."
    )


def _passing(error: Exception) -> Exception | None:
  """Returns the error, or the one that a decoder wrapped in it, if the machine is at fault."""
  for each in filter(None, (error, error.__context__)):
    if isinstance(each, OSError) and each.errno not in metadata.OF_CONTENT:
      return each
    if isinstance(each, MemoryError) or _NO_MEMORY.search(str(each)):
      return MemoryError()
  return None


def _hidden_fault(path: Path | None, pixels: int) -> Exception | None:
  """Tries the disk and the memory, whose failures libjpeg and libtiff report as damage."""
  try:
    np.empty(_BYTES_A_PIXEL * pixels, np.uint8)
    with path.open("rb") if path else io.BytesIO() as file:
      while file.read(2**20):
        pass
  except (OSError, MemoryError) as error:
    return error
  except ValueError:  # A name that no file can have.
    pass
  return None


def _open(file: BinaryIO) -> Image.Image:
  start = file.read(32)
  file.seek(0)
  if start[4:8] == b"ftyp" and b"avi" not in start:  # HEIF's container, which AVIF shares.
    import pillow_heif

    return pillow_heif.HeifImageFile(file)  # Registering it would change Pillow for everyone.
  image: Image.Image
  try:
    image = Image.open(file, formats=_CODECS)
  except Exception as error:
    if _passing(error) or (bare := repair.without_metadata(file)) is None:
      raise
    image = bare
  repair.forgive_metadata(image)
  return image


def _open_raw(file: BinaryIO) -> Image.Image:
  """Returns the camera's own preview if it is large enough, else the developed picture."""
  import rawpy

  try:
    raw = rawpy.imread(file)
  except (rawpy.LibRawFileUnsupportedError, rawpy.LibRawIOError):
    file.seek(0)
    return _open(file)  # The content decides the codec.
  with raw:
    sizes, image = raw.sizes, None
    with contextlib.suppress(rawpy.LibRawError, OSError):
      preview = raw.extract_thumb().data  # A JPEG file, or pixels.
      image = _open(io.BytesIO(preview)) if isinstance(preview, bytes) else Image.fromarray(preview)
    if image is None or max(image.size) < _LEAST_PREVIEW:
      check_size("the RAW file", sizes.width, sizes.height)
      with reserved(2 * sizes.width * sizes.height):  # LibRaw works in 16 bits.
        image = Image.fromarray(raw.postprocess(use_camera_wb=True, user_flip=0))
  metadata.adopt(image, file, _RAW_ORIENTATIONS[sizes.flip])
  return image
