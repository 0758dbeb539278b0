"""YOLO: a text file an image, with a line an object, in fractions of the image's size."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from comparative_sim.annotations import shapes, sheets, splits
from comparative_sim.annotations.formats import yolo_settings
from comparative_sim.annotations.formats.base import ImageEntry, Instance, ReadState, number
from comparative_sim.annotations.formats.yolo_settings import NAMES_FILE, YAML, Settings
from comparative_sim.errors import InputError
from comparative_sim.photos import files
from comparative_sim.progress import track

_LINE = re.compile(rb'(?m)^[^\w\n]*\d+(\.0*)?(["\s,;]+-?([01]([.,]\d*)?|\.\d+|[\d.]+e-\d+)\b){4}')
_LINE_IN_PIXELS = re.compile(rb"(?m)^\d+( [\d.]+){4}\s*$")  # A common slip, which gets a message.
_PREDICTIONS = re.compile(r"(^|/)runs/(detect|segment|pose|obb)(/|$)")  # Ultralytics writes these.


class _Line(NamedTuple):
  """One object, before it is known what its last numbers mean."""

  place: str
  name: str
  values: list[float]


def claim(tree: files.Tree) -> list[Path]:
  texts = [
    path
    for path in tree.ending(".txt")
    if not NAMES_FILE.fullmatch(path.name) and not _PREDICTIONS.search("/".join(tree.folders(path)))
  ]
  stems = {path.stem for path in tree.pictures} if texts else ()
  labels = [
    path
    for path in texts
    if files.stem(path.stem) in stems
    or (not splits.of_folders([path.stem]) and (_labels_folder(path, tree) or tree.is_file))
  ]
  # Pictures may lie elsewhere. Then a list of names must be near.
  if not labels and not tree.pictures and any(NAMES_FILE.fullmatch(p.name) for p in tree.files):
    labels = [path for path in texts if not splits.of_folders([path.stem])]
  signs = [_LINE, _LINE_IN_PIXELS] if tree.ending(*YAML, "classes.txt") else [_LINE]
  return labels if any(sign.search(files.head(p)) for sign in signs for p in labels) else []


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  by_folder = yolo_settings.of_folders({path.parent for path in paths}, state)
  parsed = []
  for path in track([path for path in paths if path not in state.used], "Reading annotations"):
    settings = by_folder[path.parent]
    with state.guard(path):
      image = _image(path, state.tree)
      entry = ImageEntry(path, [_below_labels(path, state.tree) if state.images else str(image)])
      entry.subset = settings.subset(image, state.tree)
      parsed.append((entry, list(_lines(path, settings, state))))
  for settings in set(by_folder.values()):
    settings.warn_of_unused_lists()
  is_tracked = _is_tracked([line.values for _, lines in parsed for line in lines])
  for entry, lines in parsed:
    for place, name, values in lines:
      with state.guard(entry.file, place):
        entry.annotations.append(Instance(name, _shape(values, is_tracked), place))
    yield entry


def _lines(path: Path, settings: Settings, state: ReadState) -> Iterator[_Line]:
  for line_number, line in enumerate(sheets.lines(path), 1):
    if line.strip(' \t,;"') and not line.startswith("#"):
      with state.guard(path, place := f"line {line_number}"):
        yield _parse(line, place, settings)


def _parse(line: str, place: str, settings: Settings) -> _Line:
  has_decimal_commas = "." not in line and re.search(r"\d[\s;]+\d+,\d", line)
  cells = re.findall(r'[^\s,;"]+', line.replace(",", ".") if has_decimal_commas else line)
  label, *values = map(number, cells)
  # A prediction ends with its confidence, its track's id, or both. Keypoints follow a pose's box.
  visibility = set(values[6::3]) if len(values) % 3 == 1 else set()
  is_pose = settings.has_keypoints or (2 in visibility and visibility <= {0, 1, 2})
  values = values[:4] if is_pose else values[: len(values) // 2 * 2]
  if len(values) < 4:
    raise InputError(f"it is not a class with a box or a polygon: {line!r:.60}")
  name = f"{label:g}" if settings.names is None else settings.names.get(f"{label:g}")
  if name is None:
    raise InputError(f"the names list has no class {label:g}; the first class is 0")
  return _Line(place, name, values)


def _may_end_in_track(values: list[float]) -> bool:
  """Tells whether the last two numbers may be a confidence and a track's id, which starts at 1."""
  return len(values) > 4 and 0 < values[-2] <= 1 <= values[-1] and values[-1].is_integer()


def _is_tracked(lines: list[list[float]]) -> bool:
  """Tells whether a last number of 1 is a track's id, and not a point on the lower edge."""
  long = [values for values in lines if len(values) > 4]
  if not all(map(_may_end_in_track, long)):
    return False
  return any(values[-1] > 1 for values in long) or all(_is_box(values[:-2]) for values in long)


def _is_box(values: list[float]) -> bool:
  is_sized = len(values) == 4 and min(values[2:]) > 0
  return is_sized and all(-0.01 < edge < 1.01 for edge in _corners(*values))


def _corners(x: float, y: float, width: float, height: float) -> list[float]:
  return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _shape(values: list[float], is_tracked: bool) -> shapes.Relative:
  if _may_end_in_track(values) and (is_tracked or values[-1] > 1):
    values = values[:-2]
  stated = shapes.relative(values)  # Refuses pixels, and quotes a number that is in the file.
  return shapes.relative(_corners(*values)) if len(values) == 4 else stated


def _labels_folder(path: Path, tree: files.Tree) -> Path | None:
  """Returns the folder "labels" that holds the file, unless its pictures are there too."""
  if path.parent in tree.picture_folders:
    return None
  return next((folder for folder in path.parents if folder.name.lower() == "labels"), None)


def _image(path: Path, tree: files.Tree) -> Path:
  """Returns where a label file's image should be, without its suffix."""
  if folder := _labels_folder(path, tree):
    path = folder.with_name("images") / path.relative_to(folder)
  return path.with_suffix("")


def _below_labels(path: Path, tree: files.Tree) -> str:
  return path.relative_to(_labels_folder(path, tree) or tree.root).with_suffix("").as_posix()
