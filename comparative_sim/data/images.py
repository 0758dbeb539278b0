"""Image files: their headers, and their pixels as a viewer shows them."""

import base64
import contextlib
import hashlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError

MAX_PIXELS = 250_000_000  # The largest phone sensors have 200 million.
SUFFIXES = (
  *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
  *(".heic", ".heif", ".avif", ".jp2", ".ppm", ".pgm"),
)
_CODECS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "HEIF", "AVIF", "JPEG2000", "PPM")
_TURNS = {
  2: Image.Transpose.FLIP_LEFT_RIGHT,
  3: Image.Transpose.ROTATE_180,
  4: Image.Transpose.FLIP_TOP_BOTTOM,
  5: Image.Transpose.TRANSPOSE,
  6: Image.Transpose.ROTATE_270,
  7: Image.Transpose.TRANSVERSE,
  8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # `opened` applies MAX_PIXELS in its place.


class Header(NamedTuple):
  """An image's size as it is stored, and the EXIF orientation that turns it upright."""

  width: int
  height: int
  orientation: int

  @property
  def upright_size(self) -> tuple[int, int]:
    return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


def load(photo: Photo) -> np.ndarray:
  """Returns the pixels, uint8 [height, width, 3], in the frame in which the regions were drawn."""
  with opened(_path(photo)) as image:
    image.load()  # TIFF turns itself upright here, and then has no orientation.
    turn = _TURNS.get(_orientation(image)) if photo.upright else None
    picture = _as_rgb(image)
    if turn is not None:
      picture = picture.transpose(turn)
    return np.array(picture.resize((photo.width, photo.height)))


def digest(photo: Photo) -> str:
  """Returns a hash of the file's content, and of whether `load` turns it upright."""
  try:
    with _path(photo).open("rb") as file:
      content = hashlib.file_digest(file, "sha256")
  except OSError as error:
    raise InputError(f"Cannot read {photo.path}: {error.strerror}. Check the file.") from error
  content.update(b"" if photo.upright else b"as stored")
  return content.hexdigest()


def header(path: Path, *, decode: bool = False) -> Header:
  """Returns the header. With `decode`, also checks that the pixels are all there."""
  with opened(path) as image:
    # TIFF states its upright size, and turns itself.
    found = Header(*image.size, 1 if image.format == "TIFF" else _orientation(image))
    if decode:
      image.draft("L", (1, 1))  # JPEG then decodes at an eighth of its size.
      image.load()
  return found


@contextlib.contextmanager
def opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
  """Opens a file, or its given content. Any failure while it is open becomes an `InputError`."""
  try:
    if content is None and path.suffix.lower() == ".json":  # labelme may hold the only copy.
      content = base64.b64decode(json.loads(path.read_bytes())["imageData"])
    with Image.open(path if content is None else io.BytesIO(content), formats=_CODECS) as image:
      check_size(path, *image.size)
      yield image
  except InputError:
    raise
  except Exception as error:  # Pillow's decoders raise many types.
    cause = (
      "not a known kind of image" if isinstance(error, Image.UnidentifiedImageError) else error
    )
    raise InputError(f"{path} cannot be decoded ({cause}). Replace the file.") from error


def check_size(place: object, width: int, height: int) -> None:
  """Refuses an image of more than MAX_PIXELS."""
  if width * height > MAX_PIXELS:
    raise InputError(
      f"{place} has {width} x {height} pixels, and the limit is {MAX_PIXELS:,}. Cut it into tiles."
    )


def _path(photo: Photo) -> Path:
  if photo.path is None:
    raise InputError(f"The image {photo.id} was not found. Name its folder with --images.")
  return photo.path


def _orientation(image: Image.Image) -> int:
  # PNG's own `getexif` decodes the whole image, in case the tag comes last.
  orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
  return int(orientation) if orientation in _TURNS else 1


def _as_rgb(image: Image.Image) -> Image.Image:
  if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255.
    image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
  elif image.mode == "F":
    values = np.nan_to_num(np.asarray(image))
    image = Image.fromarray(values * 255 if values.max() <= 1 else values)
  if image.has_transparency_data:
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
  return image.convert("RGB")
