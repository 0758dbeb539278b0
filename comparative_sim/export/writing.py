"""Writes an export from plain values, and puts it in its folder whole or not at all."""

import functools
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from comparative_sim.errors import InputError
from comparative_sim.export import (
  coco,
  destination,
  manifest,
  megadetector,
  people,
  pictures,
  selection,
  subsets,
  table,
  yolo,
)
from comparative_sim.export.contents import (
  Annotated,
  Contents,
  ExportRequest,
  ExportSource,
  for_training,
  with_boxes,
)
from comparative_sim.export.destination import Destination
from comparative_sim.export.pictures import Copy
from comparative_sim.storage import workdir


class Exported(NamedTuple):
  """What an export wrote."""

  path: Path  # The annotations' file, or YOLO's data.yaml.
  boxes: int  # Those that a person confirmed.
  photographs: int
  categories: tuple[str, ...]
  lost: tuple[selection.Lost, ...] = ()
  predicted: int = 0  # The boxes that the model decided on.
  subsets: Mapping[str, int] = {}  # How many pictures each has. Empty if none was written.
  unvalidated: tuple[str, ...] = ()  # The categories that have no box in the subset "val".
  kept: tuple[Path, ...] = ()  # Earlier files that held what is nowhere else, in their new places.
  has_earlier: bool = False  # It holds the rest of an earlier export, besides what was asked for.
  undated: int = 0  # The photographs that a filter by date left out for lack of a date.
  people: int = 0  # The photographs that were left out, since they show a person.
  answers: int = 0  # Those about whole photographs, in a marks file.
  records: int = 0  # The rows of detections or observations.
  notes: tuple[str, ...] = ()  # What else the user should know, in whole sentences.


class _Format(NamedTuple):
  entries: Sequence[str]  # Its files and folders, the main one first.
  takes: Callable[[Iterable[Annotated]], list[Annotated]]
  on_originals: Callable[[Path, Contents], None] | None
  on_pictures: Callable[[Path, Contents, Sequence[Copy]], None] | None = None


FORMATS = {
  "coco": _Format([coco.FILE, coco.FOLDER], for_training, coco.write, coco.write_subsets),
  "yolo": _Format(
    [yolo.FILE, yolo.FOLDER, yolo.PREDICTIONS], for_training, None, yolo.write_subsets
  ),
  "csv": _Format([table.FILE], with_boxes, table.write),
  "megadetector": _Format(
    [megadetector.FILE, megadetector.FOLDER], megadetector.listed, megadetector.write
  ),
}
_PICTURE_ENTRIES = (pictures.FOLDER, pictures.ORIGINALS)


def write(format: str, out: Path, source: ExportSource, request: ExportRequest) -> Exported:
  """Writes one of `FORMATS` into the folder `out`, or brings an earlier export there up to date."""
  has_pictures = _has_pictures(format, out, source)
  main, *others = FORMATS[format].entries
  # COCO and YOLO share their pictures, so neither may be renewed without the other.
  sharing = [name for name, each in FORMATS.items() if has_pictures and each.on_pictures]
  shared = [entry for name in sharing if name != format for entry in FORMATS[name].entries]
  entries = [main, manifest.FILE, *others, *(_PICTURE_ENTRIES if has_pictures else [])]
  if FORMATS[format].on_pictures and not has_pictures:
    entries = [main, manifest.FILE]

  with workdir.updating(out, replaces=entries, outdates=shared, inputs=source.roots) as staging:
    folder = Destination(out, source)
    folder.require_unedited([*entries, *shared])
    held = [name for name in sharing or [format] if folder.holds(FORMATS[name].entries[0])]
    formats = {name: FORMATS[name] for name in (format, *held)}
    rest, earlier = folder.rest(held, request), folder.pictures() if has_pictures else {}
    is_intact = functools.cache(functools.partial(selection.is_intact, source))

    chosen = selection.chosen(source, request, rest)
    taken = FORMATS[format].takes(chosen.photographs)
    unboxed = sum(bool(each.answered) and not each.annotations for each in chosen.photographs)
    chosen = chosen._replace(photographs=taken)
    if FORMATS[format].on_pictures and taken and request.people:
      private = request.people(each.photograph.number for each in taken)
      chosen = selection.without_people(chosen, private)
    with_people = len(taken) - len(chosen.photographs)
    photographs, lost = selection.available(chosen.photographs, is_intact, earlier)
    selection.require_some(photographs, lost, request, unboxed, with_people)
    if not request.keep_metadata and (has_pictures or format == "csv"):
      photographs = pictures.without_serials(photographs, earlier)
    chosen = chosen._replace(photographs=photographs)
    if format == "megadetector":
      chosen = chosen._replace(files=selection.files(source, request, chosen))

    copies, kept = [], []
    if has_pictures:
      copies = pictures.write(staging, photographs, earlier, request.keep_metadata)
    present = chosen._replace(photographs=[each for each in photographs if each.photograph.path])
    for each in formats.values():
      if each.on_originals:
        each.on_originals(staging, present)
      if each.on_pictures and has_pictures:
        each.on_pictures(staging, chosen, copies)
    manifest.write(staging, _renewed(folder.manifest, formats, chosen, copies))
    copied = {each.annotated.photograph.number for each in copies}
    if has_pictures:
      kept = folder.keep_last_copies(lambda n: n in copied or is_intact(n), request.keep_metadata)
  notes = [
    *[people.note(with_people)] * bool(with_people),
    *[selection.unboxed_note(unboxed)] * bool(unboxed),
    *megadetector.notes(out, chosen),
  ]
  return _summary(out / main, chosen, copies)._replace(
    lost=lost,
    kept=tuple(kept),
    has_earlier=bool(rest.categories),
    people=with_people,
    notes=tuple(notes),
  )


def archive(folder: Path, path: Path) -> Path:
  """Zips an export without its bookkeeping. CVAT imports the zip of a COCO or a YOLO export."""
  with zipfile.ZipFile(path, "w") as zipped:
    for file in sorted(folder.rglob("*")):
      if not file.name.startswith(".") and file.name != manifest.FILE:
        zipped.write(file, file.relative_to(folder))
  return path


def _has_pictures(format: str, out: Path, source: ExportSource) -> bool:
  entries, _, on_originals, on_pictures = FORMATS[format]
  if not on_pictures:
    return False
  is_among = destination.is_among_photographs(out, [*entries, *_PICTURE_ENTRIES], source)
  if is_among and not on_originals:
    raise InputError(
      f"{out} holds indexed photographs, so it is an input of this command, which would mix "
      "copies in with them. Export to a folder of its own."
    )
  return not is_among


def _renewed(
  earlier: manifest.Manifest, formats: Iterable[str], written: Contents, copies: Sequence[Copy]
) -> manifest.Manifest:
  scope = manifest.Scope(
    [written.class_numbers[name] for name in written.categories],
    {each.photograph.digest: each.photograph.number for each in written.photographs},
    written.has_predictions,
  )
  origins = {
    str(each.path): manifest.Origin(each.annotated.photograph.digest, each.subset)
    for each in copies
  }
  scopes = {**earlier.scopes, **dict.fromkeys(formats, scope)}
  return manifest.Manifest(scopes, origins or earlier.origins)


def _summary(path: Path, written: Contents, copies: Sequence[Copy]) -> Exported:
  confirmed = Counter(box.is_confirmed for each in written.photographs for box in each.annotations)
  counts = Counter({subsets.TRAIN: 0, subsets.VAL: 0})
  counts.update(each.subset for each in copies)
  in_val = (each.annotated for each in copies if each.subset == subsets.VAL)
  validated = {box.category for each in in_val for box in each.annotations}
  return Exported(
    path,
    boxes=confirmed[True],
    photographs=len(written.photographs),
    categories=tuple(written.categories),
    predicted=confirmed[False],
    subsets=dict(counts) if copies else {},
    unvalidated=tuple(name for name in written.categories if copies and name not in validated),
  )
