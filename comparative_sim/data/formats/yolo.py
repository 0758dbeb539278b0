"""YOLO: a text file an image, with a line an object, in fractions of the image's size."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from comparative_sim.data import files, shapes, sheets, splits
from comparative_sim.data.formats import base
from comparative_sim.data.formats.base import Entry, Instance, ReadState, number
from comparative_sim.errors import InputError
from comparative_sim.progress import log, track

MAX_YAML_BYTES = 2**20

_YAML = (".yaml", ".yml")
_NAMES_FILE = re.compile(r"(_?classes|labels|names)\.txt|.*\.(names|labels)", re.IGNORECASE)
_LINE = re.compile(rb'(?m)^[^\w\n]*\d+(\.0*)?(["\s,;]+-?([01]([.,]\d*)?|\.\d+|[\d.]+e-\d+)\b){4}')
_LINE_IN_PIXELS = re.compile(rb"(?m)^\d+( [\d.]+){4}\s*$")  # A common slip, which gets a message.
_PREDICTIONS = re.compile(r"(^|/)runs/(detect|segment|pose|obb)(/|$)")  # Ultralytics writes these.


class _Settings(NamedTuple):
  """What data.yaml or classes.txt says."""

  names: dict[str, str] | None = None  # None: there is no list, and the numbers are the names.
  subsets: tuple[tuple[str, str], ...] = ()  # The end of a folder of images, and its subset.
  has_keypoints: bool = False


def tree_of(path: Path) -> files.Tree | None:
  """Returns the data set that a YAML file describes, as its `path`; None for other paths."""
  if path.suffix.lower() not in _YAML or not path.is_file():
    return None
  stated = "".join(_as_list(_load_yaml(path).get("path"))[:1]).replace("\\", "/")
  # The stated folder is often another computer's. One on the network is never contacted.
  places = [path.parent / stated, path.parent / Path(stated).name] if stated[:2] != "//" else []
  is_home = any(path.parent.glob("labels/")) or any(path.parent.glob("*/labels/"))
  tree = files.Tree(path.parent if is_home else next(filter(os.path.isdir, places), path.parent))
  tree.path = path.absolute()
  return tree


def claim(tree: files.Tree) -> list[Path]:
  texts = [
    path
    for path in tree.ending(".txt")
    if not _NAMES_FILE.fullmatch(path.name)
    and not _PREDICTIONS.search("/".join(tree.folders(path)))
  ]
  stems = {path.stem for path in tree.pictures} if texts else ()
  labels = [
    path
    for path in texts
    if files.stem(path.stem) in stems
    or (not splits.of_folders([path.stem]) and (_labels_folder(path, tree) or tree.is_file))
  ]
  # Pictures may lie elsewhere. Then a list of names must be near.
  if not labels and not tree.pictures and any(_NAMES_FILE.fullmatch(p.name) for p in tree.files):
    labels = [path for path in texts if not splits.of_folders([path.stem])]
  signs = [_LINE, _LINE_IN_PIXELS] if tree.ending(*_YAML, "classes.txt") else [_LINE]
  return labels if any(sign.search(files.head(p)) for sign in signs for p in labels) else []


def read(paths: list[Path], state: ReadState) -> Iterator[Entry]:
  folders = {each: _settings_file(each, state.tree) for each in {path.parent for path in paths}}
  by_file = {file: _read_settings(file, state) for file in set(folders.values())}
  for path in track(paths, "Reading annotations"):
    settings = by_file[folders[path.parent]]
    with state.guard(path):
      image = _image(path, state.tree)
      entry = Entry(path, [_below_labels(path, state.tree) if state.images else str(image)])
      entry.subset = _subset(image, settings)
      for line_number, line in enumerate(sheets.lines(path), 1):
        if line.strip(' \t,;"') and not line.startswith("#"):
          with state.guard(path, place := f"line {line_number}"):
            entry.annotations.append(_annotation(line, place, settings))
      yield entry


def _annotation(line: str, place: str, settings: _Settings) -> Instance:
  has_decimal_commas = "." not in line and re.search(r"\d[\s;]+\d+,\d", line)
  cells = re.findall(r'[^\s,;"]+', line.replace(",", ".") if has_decimal_commas else line)
  label, *values = map(number, cells)
  # A prediction ends with its confidence. A pose's keypoints follow its box.
  visibility = set(values[6::3]) if len(values) % 3 == 1 else set()
  is_pose = settings.has_keypoints or (2 in visibility and visibility <= {0, 1, 2})
  values = values[:4] if is_pose else values[: len(values) // 2 * 2]
  if len(values) < 4:
    raise InputError(f"it is not a class with a box or a polygon: {line!r:.60}")
  shape = shapes.relative(values)
  if len(values) == 4:
    x, y, width, height = values
    shape = shapes.relative([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
  name = f"{label:g}" if settings.names is None else settings.names.get(f"{label:g}")
  if name is None:
    raise InputError(f"the names list has no class {label:g}; the first class is 0")
  return Instance(name, shape, place)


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


def _subset(image: Path, settings: _Settings) -> str | None:
  """Returns the subset with the closest folder. A folder that serves two makes no split."""
  fits = [(end, subset) for end, subset in settings.subsets if f"/{end}/" in image.as_posix()]
  longest = max((len(end) for end, _ in fits), default=0)
  subsets = {subset for end, subset in fits if len(end) == longest}
  return subsets.pop() if len(subsets) == 1 else "val" if subsets == {"val", "test"} else None


def _settings_file(folder: Path, tree: files.Tree) -> Path | None:
  """Returns the nearest YAML file with names, or else the nearest plain list of names."""
  if tree.path.suffix.lower() in _YAML and tree.path.is_file():
    return tree.path
  # --data may name the folder of labels, or one inside it, and the names lie beside that.
  above = (p.parent for p in (tree.root, tree.root.parent) if p.name.lower() == "labels")
  top = next(above, tree.root)
  top = top.parent if splits.of_folders([top.name]) else top  # Roboflow's train/labels
  near = [place for place in (folder, *folder.parents) if place.is_relative_to(top)]
  for place in near:
    found = [p for p in sorted(place.glob("*.y*ml")) if re.search(rb"names\W*:", files.head(p))]
    found = [path for path in found if path.stem in ("data", "dataset")][:1] or found
    if len(found) > 1:
      raise InputError(f"{place} holds {found[0].name} and {found[1].name}. Name one with --data.")
    if found:
      return found[0]
  lists = (path for place in near for path in sorted(place.glob("*")))
  return next((path for path in lists if _NAMES_FILE.fullmatch(path.name)), None)


def _read_settings(path: Path | None, state: ReadState) -> _Settings:
  if path is None:
    log.warning(
      f"{state.tree.path} has no data.yaml or classes.txt, so the classes' numbers are their "
      "names. Write classes.txt with one name a line, starting with that of class 0."
    )
    return _Settings()
  state.used.add(path)
  if path.suffix.lower() not in _YAML:
    return _Settings(_listed(path))
  document = _load_yaml(path)
  listed = document.get("names")
  by_number = dict(enumerate(listed)) if isinstance(listed, list) else listed
  if not isinstance(by_number, dict) or not all(
    str(key).isdecimal() and isinstance(name, str) for key, name in by_number.items()
  ):
    raise InputError(f"{path}: 'names' must list the classes, as in names: [fox, hare].")
  subsets = [
    ("/".join(re.findall(r"[^/\\]*[^/\\.]", folder)[-2:]), subset)
    for subset in ("train", "val", "test")
    for folder in _as_list(document.get(subset))
  ]
  names = {str(int(key)): name for key, name in by_number.items()}
  return _Settings(names, tuple(subsets), "kpt_shape" in document)


def _listed(path: Path) -> dict[str, str]:
  """Returns the names of a plain list, whose lines may be numbered from 0."""
  listed = sheets.read_numbered_names(path)
  numbered = [re.fullmatch(rf"{i}[\s:,;.]+(.+)", name) for i, name in enumerate(listed)]
  names = [match[1] for match in numbered if match] if all(numbered) else listed
  return {str(position): name for position, name in enumerate(names)}


def _load_yaml(path: Path) -> dict[str, Any]:
  try:
    # This loader keeps every value as text: a class may be called "no" or "007".
    document = yaml.load(base.load_bytes(path, MAX_YAML_BYTES), yaml.BaseLoader)
  except (InputError, yaml.YAMLError, RecursionError) as error:
    raise InputError(f"{path} cannot be read as YAML: {' '.join(str(error).split())}.") from error
  return document if isinstance(document, dict) else {}


def _as_list(value: object) -> list[str]:
  return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
