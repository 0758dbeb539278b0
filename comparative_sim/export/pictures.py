"""The pictures of a training set: flat, upright and plain, so that every loader sees the same."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from PIL import ExifTags, Image

from comparative_sim.export import stripping, subsets, table
from comparative_sim.export.contents import Annotated, Original
from comparative_sim.photos import images, metadata, videos
from comparative_sim.progress import track

FOLDER, ORIGINALS = "images", "originals.csv"

_LOSSLESS = (".png", ".gif", ".bmp", ".tif", ".tiff")
_LONGEST_STEM = 80
_Tag = ExifTags.Base
# EXIF's other tags say how the original's pixels are stored, which a new file must not repeat.
_CARRIED = (
  _Tag.Make,
  _Tag.Model,
  _Tag.DateTime,
  _Tag.ImageDescription,
  _Tag.Artist,
  _Tag.Copyright,
)


class Copy(NamedTuple):
  """A photograph's copy in a training set."""

  path: PurePosixPath  # From the export's folder.
  subset: str
  annotated: Annotated


def write(
  folder: Path,
  photographs: Sequence[Annotated],
  earlier: Mapping[int, tuple[Path, str]],
  keep_metadata: bool,
) -> list[Copy]:
  """Writes a picture of each photograph, and the table back to the originals.

  Args:
    folder: the export's.
    photographs: those without a file must be among `earlier`.
    earlier: the file and subset of each picture of an earlier export, by its photograph's number.
    keep_metadata: if not, a picture holds only its pixels.
  """
  assigned = subsets.assign(photographs, {n: subset for n, (_, subset) in earlier.items()})
  for subset in {subsets.TRAIN, subsets.VAL, *assigned.values()}:
    (folder / FOLDER / subset).mkdir(parents=True)
  written = []
  rows: list[list[object]] = []
  for each in track(photographs, "Copying pictures"):
    photograph, subset = each.photograph, assigned[each.photograph.number]
    original = photograph.path or earlier[photograph.number][0]
    stem = folder / FOLDER / subset / _stem(photograph)
    if photograph.path and photograph.frame is not None:
      file = _save(images.decode(original, photograph.size, frame=photograph.frame).picture, stem)
    else:
      file = _copy_plainly(original, photograph.size, stem, keep_metadata)
    written.append(Copy(path := PurePosixPath(FOLDER, subset, file.name), subset, each))
    taken = photograph.event, photograph.time, photograph.camera
    rows.append([str(path), subset, photograph.name, *taken])
  header = ["picture", "subset", "image", "event", "time", "camera"]
  table.write_rows(folder / ORIGINALS, header, rows, [each.photograph for each in photographs])
  return written


def without_serials(
  photographs: Sequence[Annotated], earlier: Mapping[int, tuple[Path, str]]
) -> list[Annotated]:
  """Leaves only the make and model in each camera's name. One picture of each camera is read."""
  plain: dict[str, str] = {}
  found = []
  for each in photographs:
    photograph, camera = each.photograph, each.photograph.camera
    if camera and not plain.get(camera):  # A clip, or an earlier copy, may not say.
      plain[camera] = _without_serial(camera, photograph.path or earlier[photograph.number][0])
    found.append(each._replace(photograph=photograph._replace(camera=plain.get(camera, ""))))
  return found


def _stem(photograph: Original) -> str:
  """Returns a name that suits every system and loader. The number makes it unique."""
  name = unicodedata.normalize("NFKD", str(PurePosixPath(photograph.name).with_suffix("")))
  words = re.findall(r"\w+", name.encode("ascii", "ignore").decode())
  return f"{'-'.join(words)[-_LONGEST_STEM:].lstrip('-') or 'photograph'}_{photograph.number}"


def _copy_plainly(original: Path, size: tuple[int, int], stem: Path, keep_metadata: bool) -> Path:
  content = original.read_bytes()
  copy = content if keep_metadata else stripping.stripped(content)
  if _is_upright(original, content) and images.is_plain(original, copy):
    file = stem.with_suffix(".png" if copy.startswith(b"\x89PNG") else ".jpg")
    file.write_bytes(copy)
    return file
  picture = images.decode(original, size, content).picture
  exif = _exif(original) if keep_metadata else b""
  return _save(picture, stem, original.suffix.lower() in _LOSSLESS, exif)


def _save(picture: Image.Image, stem: Path, is_lossless: bool = False, exif: bytes = b"") -> Path:
  with picture:
    picture.info.clear()  # It holds comments, and an orientation that would turn it again.
    if is_lossless:
      picture.save(file := stem.with_suffix(".png"), compress_level=3, exif=exif)
    else:
      picture.save(file := stem.with_suffix(".jpg"), quality=95, subsampling=0, exif=exif)
  return file


def _is_upright(original: Path, content: bytes) -> bool:
  """The turn that a file records is among what stripping takes away."""
  with images.opened(original, content) as image:
    return metadata.read(image).orientation == 1


def _exif(original: Path) -> bytes:
  """Returns what the camera recorded, for a picture that is made anew."""
  with images.opened(original) as image, metadata.forgiving():
    given, exif = image.getexif(), Image.Exif()
    exif.update({tag: given[tag] for tag in _CARRIED if tag in given})
    for directory in given.keys() & {ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo}:
      exif[directory] = given.get_ifd(directory)
    if len(content := exif.tobytes()) < 2**16 - 2 and exif:  # A JPEG has room for no more.
      return content
  return b""


def _without_serial(camera: str, original: Path) -> str:
  """Returns those words of a camera's name that are its make and model."""
  if not videos.is_clip(original):
    with images.opened(original) as image, metadata.forgiving():
      named = " ".join(str(image.getexif().get(tag, "")) for tag in (_Tag.Make, _Tag.Model))
      return " ".join(word for word in camera.split() if word in re.split(r"[\s\0]", named))
  return ""
