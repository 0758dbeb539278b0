"""Turns pixels of any mode and depth into 8-bit RGB."""

import math
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from comparative_sim.photos.memory import STRIP, replaced

_WHITE_IS_ZERO, _PLANAR = 0, 2  # Values of TIFF's tags.
_CODESTREAM = b"\xff\x4f\xff\x51"  # JPEG 2000's start, 42 bytes before its first band's depth.


class Unsupported(Exception):
  """A sound file of a kind that the decoders would misread. The message names the kind."""


def as_rgb(image: Image.Image) -> Image.Image:
  """Decodes an image that is not loaded yet, and puts it on white. `image` may be closed."""
  check_kind(image)
  if is_deep(image):
    image = replaced(image, _in_8_bits(image))
  image.load()
  if image.has_transparency_data:
    if image.mode != "RGBA":
      image = replaced(image, image.convert("RGBA"))
    white = Image.new("RGB", image.size, "white")
    for top in range(0, image.height, STRIP):
      strip = image.crop((0, top, image.width, top + STRIP))
      white.paste(Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip), (0, top))
    return replaced(image, white)
  return image if image.mode == "RGB" else replaced(image, image.convert("RGB"))


def check_kind(image: Image.Image) -> None:
  """Raises `Unsupported` for an image, not loaded yet, that would give wrong pixels."""
  if _tag(image, ExifTags.Base.PlanarConfiguration) == _PLANAR:
    if image.mode in ("RGB", "RGBA") and is_deep(image):
      raise Unsupported("a 16-bit TIFF with planar (per channel) colours")
    if image.mode in ("LA", "PA"):
      raise Unsupported("a TIFF of one band with planar (per channel) opacity")
  if image.format == "JPEG2000" and image.mode in ("LA", "CMYK") and is_deep(image):
    raise Unsupported(f"a JPEG 2000 file of more than 8 bits with the bands {image.mode}")


def is_deep(image: Image.Image) -> bool:
  """Tells whether an image that is not loaded yet has more than 8 bits a channel."""
  if image.mode[0] in "IF":
    return True
  if image.format == "JPEG2000":
    return _jpeg_2000_bits(image) > 8
  if image.format == "TIFF":
    return image.mode != "CMYK" and max(_tag(image, ExifTags.Base.BitsPerSample) or [1]) > 8
  if image.mode in ("RGB", "RGBA") and image.format in ("PNG", "PPM"):
    return ";16" in stored_as(image) or "65535" in stored_as(image)
  return False


def stored_as(image: Image.Image) -> str:
  """Returns what the decoder is told, such as "RGB;16B". Pillow shows the depth nowhere else."""
  return "".join(str(tile.args) for tile in getattr(image, "tile", [])[:1])


def _tag(image: Image.Image, tag: int) -> Any:
  return getattr(image, "tag_v2", {}).get(tag)


def _content(image: Image.Image) -> bytes:
  image.fp.seek(0)  # type: ignore[attr-defined]
  return image.fp.read()  # type: ignore[attr-defined]


def _jpeg_2000_bits(image: Image.Image) -> int:
  content = _content(image)
  return (content[content.index(_CODESTREAM) + 42] & 0x7F) + 1


def _in_8_bits(image: Image.Image) -> Image.Image:
  """Returns a deep picture at its usual scale, or stretched if that would leave it flat."""
  values = _deep_values(image)
  colours = values if values.ndim == 2 else values[..., :3]
  low, high = _band(colours)
  white = 65536 if values.dtype.kind != "f" else 256 if high > 1 else 256 / 255
  if low == high or (low >= 0 and high <= white and high - low >= white / 4):
    low, high = 0, white
  pixels = np.empty(values.shape, np.uint8)
  for top in range(0, len(values), STRIP):
    strip = (values[top : top + STRIP].astype(float) - low) * (256 / (high - low))
    pixels[top : top + STRIP] = np.nan_to_num(strip).clip(0, 255)
  if _tag(image, ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
    np.invert(pixels, out=pixels)
  if values.shape[2:] == (4,):
    opaque = 65535 if (low, high) == (0, white) else max(1, values[..., 3].max())
    pixels[..., 3] = values[..., 3] * np.float32(255.9 / opaque)
    if "RGBa" in stored_as(image):  # The colours were multiplied by their opacity.
      return Image.frombytes("RGBa", image.size, pixels.data).convert("RGBA")
  return Image.fromarray(pixels)


def _deep_values(image: Image.Image) -> np.ndarray:
  """Returns the values, [height, width] or RGB(A) [height, width, 3 or 4]."""
  # Pillow swaps the bytes of a compressed big-endian TIFF's floats and signed numbers twice.
  is_swapped = image.mode in ("I", "F") and image.format == "TIFF" and "B" in stored_as(image)
  if image.mode[0] in "IF" and not is_swapped:
    is_unsigned = "I;32N" in stored_as(image)  # Pillow holds these as signed.
    return np.asarray(image).view(np.uint32) if is_unsigned else np.asarray(image)
  import cv2  # Pillow keeps only the upper 8 bits of colours, and in JPEG 2000 makes white black.

  values = cv2.imdecode(np.frombuffer(_content(image), np.uint8), cv2.IMREAD_UNCHANGED)
  if values is None:
    raise ValueError("its pixels of more than 8 bits are damaged, or compressed in a rare way")
  if image.format == "JPEG2000":
    values = np.left_shift(values, 16 - _jpeg_2000_bits(image))
  if values.ndim == 2:
    return values
  has_opacity = image.mode == "RGBA" and values.shape[2] == 4  # A fourth band may be infrared.
  return cv2.cvtColor(values, cv2.COLOR_BGRA2RGBA if has_opacity else cv2.COLOR_BGR2RGB)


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
