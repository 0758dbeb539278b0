"""Turns pictures by the numbers of EXIF's orientations."""

from PIL import Image

_TRANSPOSES = {
  2: Image.Transpose.FLIP_LEFT_RIGHT,
  3: Image.Transpose.ROTATE_180,
  4: Image.Transpose.FLIP_TOP_BOTTOM,
  5: Image.Transpose.TRANSPOSE,
  6: Image.Transpose.ROTATE_270,
  7: Image.Transpose.TRANSVERSE,
  8: Image.Transpose.ROTATE_90,
}
_OPPOSITES = {6: 8, 8: 6}  # Every other orientation undoes itself.


def turned(picture: Image.Image, orientation: int) -> Image.Image:
  """Returns a stored picture upright. For the orientation 1, that is `picture` itself."""
  return picture if orientation == 1 else picture.transpose(_TRANSPOSES[orientation])


def unturned(picture: Image.Image, orientation: int) -> Image.Image:
  """Returns an upright picture as it is stored, which undoes `turned`."""
  return turned(picture, _OPPOSITES.get(orientation, orientation))
