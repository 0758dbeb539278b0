"""Finds the image that an annotation means. Only local files are looked at."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from comparative_sim import names
from comparative_sim.data import files, images, subsets
from comparative_sim.data.formats.base import Entry
from comparative_sim.errors import InputError

IMAGE_FOLDER = re.compile(r"(JPEG|PNG)?images?|imgs?|photos?|pictures?|frames?", re.IGNORECASE)
_ANNOTATION_FOLDER = re.compile(r"ann(otations?)?|labels?|xmls?|jsons?", re.IGNORECASE)
# These hold pictures that are named like the photographs, and are not photographs.
_DERIVED_FOLDER = re.compile(
  r"Segmentation(Class|Object).*|.*Visuali[sz]ations?|Scribbles|thumbnails|depths?|instances?"
  r"|(panoptic|stuff)_.*",
  re.IGNORECASE,
)


class Finder:
  """Looks under --images if it is given, else in the data set's folder and beside it."""

  def __init__(self, tree: files.Tree, folder: Path | None, annotations: Iterable[Path]):
    self._tree = tree
    self._given = files.Tree(folder) if folder else None
    self._annotations = set(annotations)

  def find(self, entry: Entry) -> Path | None:
    """Returns the entry's image. The suffix, letter case and stated folders may be wrong."""
    # A path may start at the annotation, or at the data set's folder above annotations/.
    bases = [self._given.root] if self._given else entry.file.parents[:2]
    for stated in entry.image_names:
      name = stated.replace("\\", "/")
      if name.startswith("//"):  # Opening a network path would contact its host.
        name = name.lstrip("/")
      paths = [Path(os.path.normpath(base / name)) for base in bases[: 2 if "/" in name else 1]]
      if direct := files.first_existing(p for p in paths if self._is_photograph(p, entry)):
        return direct
      if candidates := self._by_stem.get(names.fold(files.stem(paths[0].name))):
        return candidates[0] if len(candidates) == 1 else _best(candidates, name, entry)
    return None

  def _is_photograph(self, path: Path, entry: Entry) -> bool:
    if path.name.lower().endswith(images.SUFFIXES):
      return path not in self._annotations or entry.image_names == [str(entry.file)]
    return False

  @functools.cached_property
  def _by_stem(self) -> dict[str, list[Path]]:
    if self._given:
      pictures = self._given.pictures
    else:
      own = files.Tree(self._tree.root) if self._tree.is_file else self._tree
      pictures = own.pictures + [
        p for folder in self._beside() for p in files.Tree(folder).pictures
      ]
    by_stem = defaultdict(list)
    for path in dict.fromkeys(pictures):
      if path not in self._annotations and not _DERIVED_FOLDER.fullmatch(path.parent.name):
        by_stem[names.fold(path.stem)].append(path)
    return by_stem

  def _beside(self) -> list[Path]:
    """Returns the folders next to the root in which tools put images, such as ../JPEGImages."""
    root = self._tree.root
    own = next((p for p in (root, root.parent) if _ANNOTATION_FOLDER.fullmatch(p.name)), None)
    return [
      folder
      for folder in sorted((own or root).parent.glob("*/"))
      if IMAGE_FOLDER.fullmatch(folder.name) or (own and subsets.of_folders([folder.name]))
    ]


def closeness(image: Path, annotation: Path) -> int:
  """Returns how many folder names an image's path shares with an annotation's."""
  return len(set(image.parent.parts) & set(annotation.parent.parts))


def _best(candidates: list[Path], name: str, entry: Entry) -> Path:
  *folders, file_name = name.casefold().split("/")
  subset = entry.subset or subsets.of_folders(entry.file.parent.parts[:-3:-1])

  def fit(path: Path) -> tuple[int, ...]:
    parts = [part.casefold() for part in path.parent.parts]
    return (
      bool(folders) and parts[-len(folders) :] == folders,
      subset is not None and subsets.of_folders(parts[:-3:-1]) == subset,
      closeness(path, entry.file),
      path.name.casefold() == file_name,
      len(set(parts) & set(folders)),
      any(map(IMAGE_FOLDER.fullmatch, parts[-2:])),
      path.suffix.lower() in (".jpg", ".jpeg"),
    )

  best, second = sorted(candidates, key=fit, reverse=True)[:2]
  if fit(best) == fit(second):
    raise InputError(f"its image could be {best} or {second}. Name the folder with --images")
  return best
