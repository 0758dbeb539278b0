"""What describes a YOLO data set: data.yaml with its lists of images, or a list of names."""

import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from comparative_sim.annotations import sheets, splits
from comparative_sim.annotations.formats import base
from comparative_sim.annotations.formats.base import ReadState
from comparative_sim.errors import InputError
from comparative_sim.photos import files
from comparative_sim.progress import log

MAX_YAML_BYTES = 2**20
YAML = (".yaml", ".yml")
NAMES_FILE = re.compile(r"(_?classes|labels|names)\.txt|.*\.(names|labels)", re.IGNORECASE)

_SUBSETS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
# A network's YAML file has `nc` too, but no `train`.
_SIGNS = (rb"names\W*:", rb"(?s)\A(?=.*\bnc\W*:).*\btrain\W*:")


class _ImageList:
  """A text file that names one image of a subset on each line."""

  def __init__(self, path: Path, subset: str):
    self.path, self.subset, self.is_used = path, subset, False
    lines = (re.sub(r"^(\.*[/\\])+", "", line.strip('"')) for line in sheets.read_lines(path))
    endings = [splits.endings(line) for line in lines]
    self._whole = {each[0] for each in endings}
    self._endings = {ending for each in endings for ending in each}

  def holds(self, image: Path, tree: files.Tree) -> bool:
    """A line may start below the data set's folder, or above it on another computer."""
    endings = splits.endings(f"{image}.jpg")
    from_root = endings[-1 - len(tree.folders(image))]
    is_held = from_root in self._endings or not self._whole.isdisjoint(endings)
    self.is_used |= is_held
    return is_held


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
  """What data.yaml or classes.txt says."""

  names: dict[str, str] | None = None  # None: there is no list, and the numbers are the names.
  folders: tuple[tuple[str, str], ...] = ()  # The end of a folder of images, and its subset.
  lists: tuple[_ImageList, ...] = ()
  has_keypoints: bool = False

  def subset(self, image: Path, tree: files.Tree) -> str | None:
    """Returns the subset of an image, given without its suffix: by a list, else by its folder."""
    if listed := [each.subset for each in self.lists if each.holds(image, tree)]:
      return max(listed, key=["train", "val", "test"].index)
    fits = [(end, subset) for end, subset in self.folders if f"/{end}/" in image.as_posix()]
    longest = max((len(end) for end, _ in fits), default=0)
    subsets = {subset for end, subset in fits if len(end) == longest}
    # A folder that serves for training and for more makes no split.
    return subsets.pop() if len(subsets) == 1 else "val" if subsets == {"val", "test"} else None

  def warn_of_unused_lists(self) -> None:
    for each in self.lists:
      if not each.is_used:
        log.warning(f"{each.path} names none of the labelled images. Write one path a line.")


def tree_of(path: Path) -> files.Tree | None:
  """Returns the data set that a YAML file describes, as its `path`; None for other paths."""
  if path.suffix.lower() not in YAML or not path.is_file():
    return None
  stated = "".join(_as_list(_load_yaml(path).get("path"))[:1])
  is_home = any(path.parent.glob("labels/")) or any(path.parent.glob("*/labels/"))
  places = [] if is_home else _places(stated, [path.parent])
  tree = files.Tree(next(filter(os.path.isdir, places), path.parent))
  tree.path = path.absolute()
  return tree


def of_folders(folders: Iterable[Path], state: ReadState) -> dict[Path, Settings]:
  """Returns the settings for each folder of labels."""
  sources = {folder: _sources(folder, state.tree) for folder in folders}
  settings = {each: _read(*each, state) for each in set(sources.values())}
  return {folder: settings[each] for folder, each in sources.items()}


def _places(stated: str, bases: list[Path]) -> list[Path]:
  """A stated path is often another computer's. One on the network is never contacted."""
  stated = stated.replace("\\", "/")
  name = PurePosixPath(stated).name
  forms = [name] if stated.startswith("//") else [stated, name]
  return [folder / form for form in forms for folder in bases]


def _sources(folder: Path, tree: files.Tree) -> tuple[Path | None, Path | None]:
  """Returns the nearest YAML file that describes data, and the nearest plain list of names."""
  # --data may name the folder of labels, or one inside it, and the names lie beside that.
  above = (p.parent for p in (tree.root, tree.root.parent) if p.name.lower() == "labels")
  top = next(above, tree.root)
  top = top.parent if splits.of_folders([top.name]) else top  # Roboflow's train/labels
  near = [place for place in (folder, *folder.parents) if place.is_relative_to(top)]
  beside = (path for place in near for path in sorted(place.glob("*")))
  names = next((path for path in beside if NAMES_FILE.fullmatch(path.name)), None)
  if tree.path.suffix.lower() in YAML and tree.path.is_file():
    return tree.path, names
  found = (_yaml_in(place, sign) for sign in _SIGNS for place in near)
  return next(filter(None, found), None), names


def _yaml_in(folder: Path, sign: bytes) -> Path | None:
  found = [path for path in sorted(folder.glob("*.y*ml")) if re.search(sign, files.head(path))]
  found = [path for path in found if path.stem in ("data", "dataset")][:1] or found
  if len(found) > 1:
    raise InputError(f"{folder} holds {found[0].name} and {found[1].name}. Name one with --data.")
  return found[0] if found else None


def _read(path: Path | None, names_file: Path | None, state: ReadState) -> Settings:
  document = _load_yaml(path) if path else {}
  names = None
  if path and ("names" in document or "nc" not in document):
    names = _stated_names(path, document.get("names"))
  elif names_file:
    names = _listed(names_file)
    state.used.add(names_file)
  else:
    log.warning(
      f"{state.tree.path} has no names in a data.yaml or classes.txt, so the classes' numbers are "
      "their names. Write classes.txt with one name a line, starting with that of class 0."
    )
  if path is None:
    return Settings(names)
  state.used.add(path)
  folders, lists = [], []
  for key, subset in _SUBSETS.items():
    for place in _as_list(document.get(key)):
      if not place.lower().endswith(".txt"):
        folders.append(("/".join(re.findall(r"[^/\\]*[^/\\.]", place)[-2:]), subset))
      elif found := _image_list(path, place, subset, state):
        lists.append(found)
  return Settings(names, tuple(folders), tuple(lists), "kpt_shape" in document)


def _stated_names(path: Path, listed: object) -> dict[str, str]:
  by_number = dict(enumerate(listed)) if isinstance(listed, list) else listed
  if not isinstance(by_number, dict) or not all(
    str(key).isdecimal() and isinstance(name, str) for key, name in by_number.items()
  ):
    raise InputError(f"{path}: 'names' must list the classes, as in names: [fox, hare].")
  return {str(int(key)): name for key, name in by_number.items()}


def _image_list(source: Path, stated: str, subset: str, state: ReadState) -> _ImageList | None:
  path = files.first_existing(_places(stated, [state.tree.root, source.parent]))
  if path is None:
    log.warning(f"{source} lists its {subset} images in {stated}, which was not found.")
    return None
  state.used.add(path)
  return _ImageList(path, subset)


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
