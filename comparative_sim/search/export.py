"""The confirmed boxes of an index as annotations, in COCO, YOLO or CSV form."""

import collections
import functools
import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from comparative_sim import names
from comparative_sim.data import images, sheets
from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.marks import Mark
from comparative_sim.search import hits
from comparative_sim.search.hits import Annotation
from comparative_sim.storage import workdir


class Exported(NamedTuple):
  """What an export wrote."""

  path: Path  # The annotations' file, or YOLO's data.yaml.
  boxes: int
  photographs: int
  categories: tuple[str, ...]
  lost: tuple[Mark, ...]  # Confirmed, and left out: the photograph is gone or has changed.


def write(format: str, out: Path, marked: Iterable[Mark], root: Path) -> Exported:
  """Writes the marks that say "right" into the folder `out`, with paths relative to `root`."""
  if format not in _FORMATS:
    raise InputError(f"There is no format {format!r}. Choose one of {', '.join(_FORMATS)}.")
  found, lost = _confirmed(marked, root)
  if lost and not found:
    raise InputError(
      f"Every confirmed box is on a photograph that is gone or has changed, such as "
      f"{root / lost[0].image}. If the folder has moved, index it again at its new place."
    )
  if not found:
    raise InputError("No box has been marked right yet, so there is nothing to export.")
  categories = tuple(dict.fromkeys(each.category for each in found))
  found.sort(key=lambda each: each.photo.id)
  writer, entries = _FORMATS[format]
  with workdir.updating(Path(out), replaces=entries, inputs=[root]) as staging:
    writer(staging / entries[0], categories, found)
  photographs = len({each.photo.id for each in found})
  return Exported(Path(out, entries[0]), len(found), photographs, categories, tuple(lost))


def _confirmed(marked: Iterable[Mark], root: Path) -> tuple[list[Annotation], list[Mark]]:
  digest = functools.cache(marks.digest)
  spellings: dict[str, str] = {}
  found, lost = [], []
  for mark in marked:
    if mark.verdict != marks.RIGHT or not mark.image:
      continue
    path = root / mark.image
    if not mark.path or not path.is_file() or mark.digest not in (None, digest(path)):
      lost.append(mark)
      continue
    photo = Photo(mark.image, path, *(mark.size or images.header(path).upright_size))
    category = spellings.setdefault(names.fold(mark.category), mark.category)
    found.append(Annotation(category, photo, mark.box))
  return found, lost


def _write_coco(path: Path, categories: Sequence[str], found: Sequence[Annotation]) -> None:
  document = hits.coco("Confirmed boxes of comparative-sim", categories, found)
  path.write_text(json.dumps(document), "ascii")


def _write_csv(path: Path, _: Sequence[str], found: Sequence[Annotation]) -> None:
  rows = ([each.photo.id, each.category, *each.box] for each in found)
  sheets.write_csv(path, ["image", "name", "x", "y", "width", "height"], rows)


def _write_yolo(path: Path, categories: Sequence[str], found: Sequence[Annotation]) -> None:
  """Ultralytics finds a label by its picture's path, so the pictures are copied beside them."""
  lines = collections.defaultdict(list)
  for category, photo, (x, y, width, height), _ in found:
    across, down = photo.width, photo.height
    values = ((x + width / 2) / across, (y + height / 2) / down, width / across, height / down)
    lines[photo].append(f"{categories.index(category)} {' '.join(f'{v:.7f}' for v in values)}\n")

  stems = collections.Counter(PurePosixPath(photo.id.casefold()).with_suffix("") for photo in lines)
  for photo, text in lines.items():
    name = PurePosixPath(photo.id)
    if stems[PurePosixPath(photo.id.casefold()).with_suffix("")] > 1:
      name = name.with_name(name.name + name.suffix)  # Else a.jpg and a.png would share a.txt.
    picture, label = path.parent / "images" / name, path.parent / "labels" / name
    for folder in (picture.parent, label.parent):
      folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(str(photo.path), picture)
    label.with_suffix(".txt").write_text("".join(text), "ascii")
  settings = {"train": "images", "val": "images", "names": dict(enumerate(categories))}
  path.write_text(yaml.safe_dump(settings, allow_unicode=True, sort_keys=False), "utf-8")


_Writer = Callable[[Path, Sequence[str], Sequence[Annotation]], None]
_FORMATS: dict[str, tuple[_Writer, list[str]]] = {
  "coco": (_write_coco, ["annotations.json"]),
  "yolo": (_write_yolo, ["data.yaml", "images", "labels"]),
  "csv": (_write_csv, ["annotations.csv"]),
}
