"""The pictures of a training set: flat, upright and plain, so that every loader sees the same."""

import re
import shutil
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from comparative_sim.annotations import sheets
from comparative_sim.export import subsets
from comparative_sim.export.contents import Annotated, Photograph
from comparative_sim.photos import images
from comparative_sim.progress import track

FOLDER, ORIGINALS = "images", "originals.csv"

_LOSSLESS = (".png", ".gif", ".bmp", ".tif", ".tiff")
_LONGEST_STEM = 80


class Picture(NamedTuple):
  """A photograph's copy in a training set."""

  path: PurePosixPath  # From the export's folder.
  subset: str
  annotated: Annotated


def write(
  folder: Path, photographs: Sequence[Annotated], earlier: Mapping[int, tuple[Path, str]]
) -> list[Picture]:
  """Writes a picture of each photograph, and the table back to the originals.

  Args:
    folder: the export's.
    photographs: those without a file must be among `earlier`.
    earlier: the file and subset of each picture of an earlier export, by its photograph's number.
  """
  assigned = subsets.assign(photographs, {n: subset for n, (_, subset) in earlier.items()})
  for subset in {subsets.TRAIN, subsets.VAL, *assigned.values()}:
    (folder / FOLDER / subset).mkdir(parents=True)
  written = []
  for each in track(photographs, "Copying pictures"):
    photograph, subset = each.photograph, assigned[each.photograph.number]
    stem = folder / FOLDER / subset / _stem(photograph)
    if photograph.path:
      file = _copy_plainly(photograph.path, photograph.size, stem)
    else:
      last_copy, _ = earlier[photograph.number]
      file = shutil.copyfile(last_copy, stem.with_suffix(last_copy.suffix))
    written.append(Picture(PurePosixPath(FOLDER, subset, file.name), subset, each))
  header = ["picture", "subset", "image", "event", "time", "camera"]
  sheets.write_csv(folder / ORIGINALS, header, map(_row, written))
  return written


def _stem(photograph: Photograph) -> str:
  """Returns a name that suits every system and loader. The number makes it unique."""
  name = unicodedata.normalize("NFKD", str(PurePosixPath(photograph.name).with_suffix("")))
  words = re.findall(r"\w+", name.encode("ascii", "ignore").decode())
  return f"{'-'.join(words)[-_LONGEST_STEM:].lstrip('-') or 'photograph'}_{photograph.number}"


def _copy_plainly(original: Path, size: tuple[int, int], stem: Path) -> Path:
  content = original.read_bytes()
  if images.is_plain(original, content):
    file = stem.with_suffix(".png" if content.startswith(b"\x89PNG") else ".jpg")
    file.write_bytes(content)
    return file
  with images.decode(original, size, content).picture as picture:
    picture.info.clear()  # An orientation that was left in it would turn it again.
    if original.suffix.lower() in _LOSSLESS:
      picture.save(file := stem.with_suffix(".png"), compress_level=3)
    else:
      picture.save(file := stem.with_suffix(".jpg"), quality=95, subsampling=0)
  return file


def _row(picture: Picture) -> list[object]:
  original = picture.annotated.photograph
  about = (original.name, original.event, original.time, original.camera)
  return [str(picture.path), picture.subset, *about]
