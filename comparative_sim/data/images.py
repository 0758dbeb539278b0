"""Image files: their headers, and their pixels as a viewer shows them, in bounded memory."""

import base64
import contextlib
import ctypes
import hashlib
import io
import json
import math
import platform
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError

MAX_PIXELS = 250_000_000  # The largest phone sensors have 200 million.
PIXELS_AT_ONCE = 100_000_000  # Decoded by all threads together: about 0.8 GB.
RAW_SUFFIXES = (
  *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".srf", ".sr2", ".raf", ".orf"),
  *(".rw2", ".rwl", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".erf", ".kdc", ".mef", ".mos", ".mrw"),
)
SUFFIXES = (
  *(".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".pjpeg", ".mpo", ".png", ".apng", ".webp"),
  *(".bmp", ".dib", ".tif", ".tiff", ".gif", ".heic", ".heics", ".heif", ".heifs", ".hif", ".avif"),
  *(".avifs", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".ppm", ".pgm", ".pbm", ".pnm"),
  *(".pfm", *RAW_SUFFIXES),
)
_CODECS = ("JPEG", "PNG", "BMP", "DIB", "TIFF", "WEBP", "GIF", "AVIF", "JPEG2000", "PPM")
_TURNS = {
  2: Image.Transpose.FLIP_LEFT_RIGHT,
  3: Image.Transpose.ROTATE_180,
  4: Image.Transpose.FLIP_TOP_BOTTOM,
  5: Image.Transpose.TRANSPOSE,
  6: Image.Transpose.ROTATE_270,
  7: Image.Transpose.TRANSVERSE,
  8: Image.Transpose.ROTATE_90,
}
_RAW_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's `flip`.
_LEAST_PREVIEW = 1024  # Pixels on the longer side of a preview that can stand for its RAW file.
_LARGE = 16_000_000  # Pixels whose memory is worth handing back to the system.
_STRIP = 256  # Rows that are converted at a time, so that no whole copy is made on the way.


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
  width, height = photo.width, photo.height
  with _decoded(_path(photo), None, None, photo.upright) as (picture, _):
    if picture.size != (width, height):
      picture = picture.resize((width, height))
    pixels = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, _STRIP):
      strip = picture.crop((0, top, width, min(top + _STRIP, height)))
      pixels[top : top + _STRIP] = np.asarray(strip)
  return pixels


def load_reduced(
  path: Path, at_least: tuple[int, int], content: bytes | None = None
) -> tuple[Image.Image, tuple[int, int]]:
  """Returns the upright RGB picture at the cheapest size that will do, and its full size.

  Args:
    path: The file.
    at_least: A width and a height. The result is smaller only if the photograph is.
    content: The file's bytes, if they have been read already.
  """
  with _decoded(path, content, at_least, upright=True) as (picture, stored):
    return picture.copy(), stored.upright_size  # The copy outlives the file.


def digest(photo: Photo) -> str:
  """Returns a hash that stands for the pixels of `load`: of the file, and of how it is read."""
  path = _path(photo)
  try:
    with path.open("rb") as file:
      is_jpeg = file.read(2) == b"\xff\xd8"
      file.seek(0)
      content = hashlib.file_digest(file, "sha256")
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
  content.update(b"" if photo.upright else b"as stored")
  if not is_jpeg and path.suffix.lower() not in RAW_SUFFIXES:
    # Caches may hold features of these two kinds that came from wrong pixels.
    with contextlib.suppress(InputError), opened(path) as image:
      if _is_deep(image) or (image.format == "TIFF" and _orientation(image) >= 5):
        content.update(b"decoding 2")
  return content.hexdigest()


def header(path: Path, *, decode: bool = False) -> Header:
  """Returns the header. With `decode`, also checks that the pixels are all there."""
  with opened(path) as image:
    found = _header(image)
    if decode:
      if image.format in ("JPEG", "MPO"):
        image.draft("L", (1, 1))  # It then decodes at an eighth of its size.
      with reserved(_cost(image, found)):
        image.load()
        image.close()
  return found


@contextlib.contextmanager
def opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
  """Opens a file, or its given content. Any failure while it is open becomes an `InputError`."""
  try:
    if content is None and path.suffix.lower() == ".json":  # labelme may hold the only copy.
      content = base64.b64decode(json.loads(path.read_bytes())["imageData"])
    # Given a path, Pillow maps an uncompressed TIFF, and garbles it if it lies on its side.
    with path.open("rb") if content is None else io.BytesIO(content) as file:
      image = _open_raw(file) if path.suffix.lower() in RAW_SUFFIXES else _open(file)
      with contextlib.closing(image):
        check_size(path, *image.size)
        yield image
  except InputError:
    raise
  except Image.DecompressionBombError as error:
    raise InputError(
      f"{path} has more pixels than Pillow allows in this program. To read up to {MAX_PIXELS:,}, "
      "set PIL.Image.MAX_IMAGE_PIXELS = None first."
    ) from error
  except Exception as error:  # The decoders raise many types.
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


class _Budget:
  """Lets threads hold PIXELS_AT_ONCE between them, in turn. A larger picture goes alone."""

  def __init__(self) -> None:
    self._held: dict[int, int] = {}  # Pixels by thread.
    self._queue = threading.Lock()  # Keeps small pictures from overtaking a large one for ever.
    self._freed = threading.Condition()

  @contextlib.contextmanager
  def hold(self, pixels: int) -> Iterator[None]:
    """Waits for room for `pixels`, and keeps it for the block. An inner block takes no more."""
    thread, held = threading.get_ident(), self._held
    if thread in held:
      yield
      return
    with self._queue, self._freed:
      self._freed.wait_for(lambda: not held or sum(held.values()) + pixels <= PIXELS_AT_ONCE)
      held[thread] = pixels
    try:
      yield
    finally:
      if pixels > _LARGE:
        _give_memory_back()
      with self._freed:
        del held[thread]
        self._freed.notify()


reserved = _Budget().hold  # Decoding reserves for itself. So must a thread that keeps the pixels.


def _give_memory_back() -> None:
  """glibc keeps what a thread frees for that thread, so each would keep a whole picture's worth."""
  if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).malloc_trim(0)


@contextlib.contextmanager
def _decoded(
  path: Path, content: bytes | None, at_least: tuple[int, int] | None, upright: bool
) -> Iterator[tuple[Image.Image, Header]]:
  """Yields the RGB picture, which is freed afterwards, and the header of the whole one."""
  with opened(path, content) as image:
    stored = _header(image)
    if at_least:
      at_least = at_least[::-1] if upright and stored.orientation >= 5 else at_least
      image.draft(None, at_least)  # JPEG decodes at 1/2, 1/4 or 1/8; HEIC takes a thumbnail.
    with reserved(_cost(image, stored)), contextlib.closing(image):
      picture = _as_rgb(image)
      turn = _TURNS.get(stored.orientation) if upright else None
      if at_least and (factor := min(np.floor_divide(picture.size, at_least))) > 1:
        picture = _replaced(picture, picture.reduce(int(factor)))
      if turn is not None:
        picture = _replaced(picture, picture.transpose(turn))
      with contextlib.closing(picture):
        yield picture, stored


def _replaced(old: Image.Image, new: Image.Image) -> Image.Image:
  old.close()  # Frees its pixels at once, whoever else refers to it.
  return new


def _cost(image: Image.Image, stored: Header) -> int:
  """Returns the pixels that decoding holds. A progressive JPEG holds all, even for a draft."""
  return math.prod(stored[:2] if image.info.get("progressive") else image.size)


def _path(photo: Photo) -> Path:
  if photo.path is None:
    raise InputError(f"The image {photo.id} was not found. Name its folder with --images.")
  return photo.path


def _open(file: BinaryIO) -> Image.Image:
  start = file.read(32)
  file.seek(0)
  if start[4:8] == b"ftyp" and b"avi" not in start:  # HEIF's container, which AVIF shares.
    import pillow_heif

    return pillow_heif.HeifImageFile(file)  # Registering it would change Pillow for everyone.
  return Image.open(file, formats=_CODECS)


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
  image.getexif()[ExifTags.Base.Orientation] = _RAW_ORIENTATIONS[sizes.flip]
  return image


def _header(image: Image.Image) -> Header:
  # TIFF states its upright size, and turns itself.
  return Header(*image.size, 1 if image.format == "TIFF" else _orientation(image))


def _orientation(image: Image.Image) -> int:
  # PNG's own `getexif` decodes the whole image, in case the tag comes last.
  orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
  return int(orientation) if orientation in _TURNS else 1


def _is_deep(image: Image.Image) -> bool:
  """Tells whether an image that is not loaded yet has 16 or 32 bits a channel."""
  if image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF", "PPM"):
    return ";16" in _stored_as(image) or "65535" in _stored_as(image)
  return image.mode[0] in "IF"


def _stored_as(image: Image.Image) -> str:
  """Returns what the decoder is told, such as "RGB;16B". Pillow shows the depth nowhere else."""
  return "".join(str(tile.args) for tile in getattr(image, "tile", [])[:1])


def _as_rgb(image: Image.Image) -> Image.Image:
  if _is_deep(image):
    image = _replaced(image, _in_8_bits(image))
  image.load()
  if image.has_transparency_data:
    if image.mode != "RGBA":
      image = _replaced(image, image.convert("RGBA"))
    white = Image.new("RGB", image.size, "white")
    for top in range(0, image.height, _STRIP):
      strip = image.crop((0, top, image.width, top + _STRIP))
      white.paste(Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip), (0, top))
    return _replaced(image, white)
  return image if image.mode == "RGB" else _replaced(image, image.convert("RGB"))


def _in_8_bits(image: Image.Image) -> Image.Image:
  """Returns a deep picture at its usual scale, or stretched if that would leave it flat."""
  values = _deep_values(image)
  colours = values if values.ndim == 2 else values[..., :3]
  low, high = _band(colours)
  white = 65536 if values.dtype.kind != "f" else 256 if high > 1 else 256 / 255
  if low == high or (low >= 0 and high <= white and high - low >= white / 4):
    low, high = 0, white
  pixels = np.empty(values.shape, np.uint8)
  for top in range(0, len(values), _STRIP):
    strip = (values[top : top + _STRIP].astype(float) - low) * (256 / (high - low))
    pixels[top : top + _STRIP] = np.nan_to_num(strip).clip(0, 255)
  if values.shape[2:] == (4,):
    opaque = 65535 if (low, high) == (0, white) else max(1, values[..., 3].max())
    pixels[..., 3] = values[..., 3] * np.float32(255.9 / opaque)
  return Image.fromarray(pixels)


def _deep_values(image: Image.Image) -> np.ndarray:
  """Returns the values, [height, width] or RGB(A) [height, width, 3 or 4]."""
  if image.mode not in ("RGB", "RGBA"):
    is_unsigned = "I;32N" in _stored_as(image)  # Pillow holds these as signed.
    return np.asarray(image).view(np.uint32) if is_unsigned else np.asarray(image)
  import cv2  # Pillow keeps only the upper 8 bits of colours.

  image.fp.seek(0)  # type: ignore[attr-defined]
  content = np.frombuffer(image.fp.read(), np.uint8)  # type: ignore[attr-defined]
  values = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
  if values is None:
    raise ValueError("its 16-bit pixels are damaged")
  return cv2.cvtColor(values, cv2.COLOR_BGR2RGB if values.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _band(values: np.ndarray) -> tuple[float, float]:
  """Returns the range of the values, without far outliers such as dead pixels or "no data"."""
  step = max(1, math.isqrt(values.size // 2**20))
  sample = values[::step, ::step].astype(float)
  sample = sample[np.isfinite(sample)]
  if not sample.size:
    return 0, 0
  least, most = sample.min(), sample.max()
  inner = sample[(least < sample) & (sample < most)]
  low, high = np.percentile(inner, [0.1, 99.9]) if inner.size else (0, 0)
  if low == high:
    return least, most
  near = sample[(2 * low - high <= sample) & (sample <= 2 * high - low)]
  return near.min(), near.max()
