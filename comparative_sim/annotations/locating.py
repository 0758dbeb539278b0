"""Finds the image that an annotation means. Only local files are looked at."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from comparative_sim import names
from comparative_sim.annotations import splits
from comparative_sim.annotations.formats.base import ImageEntry, ReadState
from comparative_sim.errors import InputError
from comparative_sim.photos import files, images

_ANNOTATION_FOLDER = re.compile(r"ann(otations?)?|labels?|xmls?|jsons?", re.IGNORECASE)
# These hold pictures that are named like the photographs, and are not photographs.
_DERIVED_FOLDER = re.compile(
  r"Segmentation(Class|Object).*|.*Visuali[sz]ations?|Scribbles|thumbnails|depths?|instances?"
  r"|(panoptic|stuff)_.*",
  re.IGNORECASE,
)


class Located(NamedTuple):
  """An entry with its image, or with the folder in which that belongs if this can be told."""

  entry: ImageEntry
  path: Path | None
  belongs_in: str = ""


def locate(
  entries: list[ImageEntry], annotations: Iterable[Path], state: ReadState
) -> list[Located]:
  """Returns each entry's image. The files in `annotations` are not taken for photographs."""
  finder = _Finder(state.tree, state.images, annotations)
  found = []
  for entry in entries:
    with state.guard(entry.file, entry.place):
      found.append((entry, finder.find(entry)))
  # An entry whose own image is missing must not borrow a namesake that another has a right to.
  claims = [_claim(entry, path) if path else None for entry, path in found]
  best = dict(sorted(filter(None, claims), key=lambda claim: claim[1]))
  found = [
    (entry, path if claim and claim[1] == best[claim[0]] else None)
    for (entry, path), claim in zip(found, claims, strict=True)
  ]
  found = _without_strangers(found)
  homes: dict[Path, set[Path]] = defaultdict(set)
  for entry, path in found:
    if path:
      homes[_batch(entry)].add(path.parent)
  return [
    Located(entry, path, "" if path else _home(entry, homes[_batch(entry)], state.tree))
    for entry, path in found
  ]


def is_elsewhere(stated: str, picture: Path, top: Path) -> bool:
  """Tells whether a stated path and a picture under `top` each name a folder that the other lacks.

  Cameras reuse their names, so `south/1.jpg` is not `north/1.jpg`, though `1.jpg` may be.
  """
  named, own = _places(_parts(stated)[:-1]), _places(picture.parent.parts)
  return bool(named - own) and bool(_places(picture.parent.parts[len(top.parts) :]) - named)


def _places(folders: Iterable[str]) -> set[str]:
  """Returns the folded names of the folders, but for those that any data set may have."""
  return {
    names.fold(name)
    for name in folders
    if name.strip("./") and not (files.IMAGE_FOLDER.fullmatch(name) or splits.of_folders([name]))
  }


def _without_strangers(
  found: list[tuple[ImageEntry, Path | None]],
) -> list[tuple[ImageEntry, Path | None]]:
  """Takes the image from an entry that states another folder, unless that has merely been moved.

  It has not if the same file names this folder rightly too, or the image under a third folder.
  """
  right, stated = set(), defaultdict(set)
  strangers = set()
  for number, (entry, path) in enumerate(found):
    if path and entry.shared_file:
      named = _places(_parts(entry.image_names[0])[-2:-1])
      stated[entry.file, path].add(_parts(entry.image_names[0])[:-1])
      if named - _places(path.parent.parts):
        strangers.add(number)
      else:
        right.add((entry.file, path.parent))

  def is_kept(number: int, file: Path, path: Path) -> bool:
    return number not in strangers or not (
      (file, path.parent) in right or len(stated[file, path]) > 1
    )

  return [
    (entry, path if path and is_kept(number, entry.file, path) else None)
    for number, (entry, path) in enumerate(found)
  ]


class _Finder:
  """Looks under --images if it is given, else in the data set's folder and beside it."""

  def __init__(self, tree: files.Tree, folder: Path | None, annotations: Iterable[Path]):
    self._tree = tree
    self._given = files.Tree(folder) if folder else None
    self._annotations = set(annotations)

  def find(self, entry: ImageEntry) -> Path | None:
    """Returns the entry's image. The suffix, letter case and stated folders may be wrong."""
    # A path may start at the annotation, or at the data set's folder above annotations/.
    bases = [self._given.root] if self._given else entry.file.parents[:2]
    for stated in entry.image_names:
      name = stated.replace("\\", "/")
      # Opening a network path would contact its host, unless the annotation lies there too.
      if name.startswith("//") and not Path(name).is_relative_to(entry.file.anchor):
        name = name.lstrip("/")
      paths = [Path(os.path.normpath(base / name)) for base in bases[: 2 if "/" in name else 1]]
      if direct := files.first_existing(p for p in paths if self._is_photograph(p, entry)):
        return direct
      stems = dict.fromkeys(map(names.fold, (files.stem(paths[0].name), paths[0].name)))
      if candidates := [path for stem in stems for path in self._by_stem.get(stem, ())]:
        if self._given or "/" in name:
          candidates = [each for each in candidates if each.parent == paths[0].parent] or candidates
        if entry.shared_file:
          candidates = [each for each in candidates if not is_elsewhere(name, each, self._top)]
        return _best(candidates, name, entry) if candidates else None
    return self._renamed(entry)

  @functools.cached_property
  def _top(self) -> Path:
    """The folder below which the pictures are sorted into subfolders."""
    folders = [path.parent.parts for paths in self._by_stem.values() for path in paths]
    return self._given.root if self._given else Path(*os.path.commonprefix(folders))  # noqa: RUF071

  def _renamed(self, entry: ImageEntry) -> Path | None:
    """Returns the image of which Label Studio renamed a copy, or else that copy."""
    name = unquote(entry.image_names[0]).replace("\\", "/")
    stem = _as_uploaded(files.stem(re.split("[/=]", name)[-1]))
    originals, copies = self._by_uploaded_stem
    candidates = originals.get(files.UPLOAD_PREFIX.sub("", stem)) or copies.get(stem)
    return _best(candidates, name, entry) if candidates else None

  def _is_photograph(self, path: Path, entry: ImageEntry) -> bool:
    if path.name.lower().endswith(images.SUFFIXES):
      return path not in self._annotations or entry.image_names == [str(entry.file)]
    return entry.frame is not None

  @functools.cached_property
  def _by_stem(self) -> dict[str, list[Path]]:
    if self._given:
      pictures = self._given.pictures
    else:
      own = files.Tree(self._tree.root) if self._tree.is_file else self._tree
      others = map(files.Tree, self._beside())
      pictures = [path for tree in (own, *others) for path in tree.pictures]
    by_stem = defaultdict(list)
    for path in dict.fromkeys(pictures):
      if path not in self._annotations and not _DERIVED_FOLDER.fullmatch(path.parent.name):
        by_stem[names.fold(path.stem)].append(path)
    return by_stem

  @functools.cached_property
  def _by_uploaded_stem(self) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    """The pictures by their stem once uploaded, and those that have a prefix by the rest."""
    originals: dict[str, list[Path]] = defaultdict(list)
    copies: dict[str, list[Path]] = defaultdict(list)
    for stem, paths in self._by_stem.items():
      originals[_as_uploaded(stem)] += paths
      if files.UPLOAD_PREFIX.match(stem):
        copies[files.UPLOAD_PREFIX.sub("", stem)] += paths
    return originals, copies

  def _beside(self) -> list[Path]:
    """Returns the folders next to the root in which tools put images, such as ../JPEGImages."""
    root = self._tree.root
    own = next((p for p in (root, root.parent) if _ANNOTATION_FOLDER.fullmatch(p.name)), None)
    return [
      folder
      for folder in sorted((own or root).parent.glob("*/"))
      if files.IMAGE_FOLDER.fullmatch(folder.name) or (own and splits.of_folders([folder.name]))
    ]


def _as_uploaded(stem: str) -> str:
  return re.sub(r"[^-\w.]", "", names.fold(stem).replace(" ", "_"))


def _best(candidates: list[Path], name: str, entry: ImageEntry) -> Path:
  if len(candidates) == 1:
    return candidates[0]
  *folders, file_name = name.casefold().split("/")
  subset = entry.subset or splits.of_folders(entry.file.parent.parts[:-3:-1])

  def fit(path: Path) -> tuple[int, ...]:
    parts = [part.casefold() for part in path.parent.parts]
    return (
      bool(folders) and parts[-len(folders) :] == folders,
      subset is not None and splits.of_folders(parts[:-3:-1]) == subset,
      _closeness(path, entry.file),
      path.name.casefold() == file_name,
      len(set(parts) & set(folders)),
      any(map(files.IMAGE_FOLDER.fullmatch, parts[-2:])),
      path.suffix.lower() in (".jpg", ".jpeg"),
    )

  best, second = sorted(candidates, key=fit, reverse=True)[:2]
  if fit(best) == fit(second):
    raise InputError(f"its image could be {best} or {second}. Name the folder with --images")
  return best


def _claim(entry: ImageEntry, image: Path) -> tuple[tuple[Path | None, Path], tuple[int, ...]]:
  """Returns among which rivals an entry lays claim to an image, and how good its claim is."""
  own = "/" + "/".join(image.parts[-2:]).casefold()
  stated = ["/" + "/".join(_parts(name)[-2:]).casefold() for name in entry.image_names]
  is_exact = any(own.endswith(name) or files.stem(own).endswith(name) for name in stated)
  if entry.shared_file:
    return (entry.file, image), (is_exact,)
  return (None, image), (entry.file.stem == image.stem, _closeness(image, entry.file), is_exact)


def _closeness(image: Path, annotation: Path) -> int:
  """Returns how many folder names an image's path shares with an annotation's."""
  return len(set(image.parent.parts) & set(annotation.parent.parts))


def _batch(entry: ImageEntry) -> Path:
  """Returns what an entry has in common with those whose images lie beside its own."""
  return entry.file if entry.shared_file else entry.file.parent


def _home(entry: ImageEntry, neighbours: set[Path], tree: files.Tree) -> str:
  """Returns the folder that the entry states, or else the one that holds its neighbours' images."""
  for name in entry.image_names:
    if Path(name).is_relative_to(tree.root):
      return tree.label(Path(name).parent)
    if len(_parts(name)) > 1 and not re.match(r"[/\\]|\w+:", name):  # Not another computer's.
      return "/".join(_parts(name)[:-1])
  return tree.label(next(iter(neighbours))) if len(neighbours) == 1 else ""


def _parts(name: str) -> tuple[str, ...]:
  return PurePosixPath(name.replace("\\", "/")).parts
