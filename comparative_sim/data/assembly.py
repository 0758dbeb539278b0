"""Turns what annotation files say into photographs: finds each image, and fits its regions.

Only local files are looked at.
"""

import dataclasses
import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.data import files, images, parallel, shapes, splits
from comparative_sim.data.formats.base import Entry, ReadState
from comparative_sim.data.regions import Photo, Region
from comparative_sim.errors import InputError
from comparative_sim.progress import log, track

_ANNOTATION_FOLDER = re.compile(r"ann(otations?)?|labels?|xmls?|jsons?", re.IGNORECASE)
# These hold pictures that are named like the photographs, and are not photographs.
_DERIVED_FOLDER = re.compile(
  r"Segmentation(Class|Object).*|.*Visuali[sz]ations?|Scribbles|thumbnails|depths?|instances?"
  r"|(panoptic|stuff)_.*",
  re.IGNORECASE,
)


class Found(NamedTuple):
  """A photograph whose id and split are not settled yet."""

  photo: Photo
  subset: str | None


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
      if files.IMAGE_FOLDER.fullmatch(folder.name) or (own and splits.of_folders([folder.name]))
    ]


def photographs(
  entries: list[Entry],
  state: ReadState,
  finder: Finder,
  lists: splits.Lists,
  need_images: bool,
) -> list[Found]:
  """Returns a photograph for each usable entry. With `need_images`, every image is decoded."""
  located = _locate(entries, state, finder)

  def frame(pair: tuple[Entry, Path | None]) -> Photo | InputError:
    try:
      return _frame(*pair, need_images)
    except InputError as error:
      return error

  found = []
  framed = track(parallel.imap(frame, located), "Checking images", len(located))
  for (entry, _), photo in zip(located, framed, strict=True):
    if isinstance(photo, InputError):
      state.fault(entry.file, _place(entry), str(photo))
      continue
    subset = entry.subset or _subset(entry, photo, state.tree, lists)
    found.append(Found(dataclasses.replace(photo, regions=_regions(entry, photo, state)), subset))
  if found and not any(subset in ("val", "test") for _, subset in found):
    for path in lists.unused():
      log.warning(f"{path} names none of the images. Write one file name or stem a line.")
  return found


def settle(found: list[Found]) -> tuple[Photo, ...]:
  """Returns the photographs in order of id, each once, with the set's own split if it has one."""
  found = _merged(found)
  held_out = splits.held_out(subset for photo, subset in found if photo.regions)
  stated = Counter(subset for _, subset in found)
  if held_out and stated[None] and stated["train"]:
    log.warning(f"{stated[None]} images are in no subset of the split, and are used for training.")
  folders = {photo.path.parent for photo, _ in found if photo.path}
  top = len(Path(os.path.commonpath(folders)).parts) if folders else 0
  taken: Counter[str] = Counter()
  photos = []
  for photo, subset in found:
    name = "/".join(photo.path.parts[top:]) if photo.path else photo.id
    name = name.encode(errors="backslashreplace").decode()  # A file's name may be any bytes.
    taken[name] += 1
    photos.append(
      dataclasses.replace(
        photo,
        id=name if taken[name] == 1 else f"{name} ({taken[name]})",
        split=None if not held_out else "test" if subset in held_out else "train",
      )
    )
  return tuple(sorted(photos, key=lambda photo: photo.id))


def _subset(entry: Entry, photo: Photo, tree: files.Tree, lists: splits.Lists) -> str | None:
  """Returns the subset that the annotation's folder, a list or the image's folder tells."""
  listed = lists.subset(entry.file, str(photo.path or photo.id))
  if entry.image_names == [str(entry.file)]:  # Its folder is a class, even one called "valid".
    return listed
  image_folders = tree.folders(photo.path) if photo.path else ()
  return splits.of_folders(tree.folders(entry.file)) or listed or splits.of_folders(image_folders)


def _place(entry: Entry) -> str:
  return f"image {entry.image_names[0]}" if entry.shared_file else ""


def _locate(
  entries: list[Entry], state: ReadState, finder: Finder
) -> list[tuple[Entry, Path | None]]:
  located = []
  for entry in entries:
    with state.guard(entry.file, _place(entry)):
      located.append((entry, finder.find(entry)))
  # A file whose own image is missing must not borrow a namesake that has a file of its own.
  claims = [(path, _claim(entry, path)) for entry, path in located if path]
  best = dict(sorted(claims, key=lambda claim: claim[1]))
  return [
    (entry, path if path and (entry.shared_file or _claim(entry, path) == best[path]) else None)
    for entry, path in located
  ]


def _claim(entry: Entry, image: Path) -> tuple[bool, int]:
  return entry.file.stem == image.stem, _closeness(image, entry.file)


def _frame(entry: Entry, path: Path | None, need_images: bool) -> Photo:
  """Returns the photograph without its regions, in the frame in which they were drawn."""
  name = PureWindowsPath(entry.image_names[0 if entry.shared_file else -1]).name
  problem = InputError(f"the image {name} was not found. Name its folder with --images")
  for source in filter(None, [path, entry.file if entry.embedded else None]):
    try:
      header = images.header(source, decode=need_images)
      return Photo(name, source, *_size(entry, header), upright=_is_upright(entry, header))
    except InputError as error:
      problem = error
  if need_images or path or not (entry.size or any(each.parts for each in entry.annotations)):
    raise problem
  width, height = entry.size or (max(1, round(side)) for side in _extent(entry))
  images.check_size("its image", width, height)
  return Photo(name, None, width, height)


def _is_upright(entry: Entry, header: images.Header) -> bool:
  """Tells whether the tool applied the EXIF orientation: by the shapes, else the stated size."""
  if header.orientation < 5 or header.width == header.height:
    return entry.upright or header.orientation == 1
  if entry.size is None or sorted(entry.size) == sorted(header[:2]):
    fits = [_fits(entry, *size) for size in (header.upright_size, header[:2])]
    if fits[0] != fits[1]:
      return fits[0]
  if entry.size is None:
    return entry.upright
  return (entry.size[0] > entry.size[1]) != (header.width > header.height)


def _size(entry: Entry, header: images.Header) -> tuple[int, int]:
  width, height = header.upright_size if _is_upright(entry, header) else header[:2]
  if entry.size is None or (header.orientation >= 5 and entry.size == (height, width)):
    return width, height
  if entry.size == (height, width) and _fits(entry, width, height) > _fits(entry, *entry.size):
    return width, height  # A converter swapped the two.
  stated_width, stated_height = entry.size
  # The image may have been scaled since it was annotated; `images.load` scales it back.
  if abs(stated_width * height - stated_height * width) > max(width + height, sum(entry.size)):
    raise InputError(
      f"it was drawn on a {stated_width} x {stated_height} image, but the image found is "
      f"{width} x {height}. Use the original image, or correct the stated size"
    )
  return entry.size


def _fits(entry: Entry, width: int, height: int) -> bool:
  right, bottom = _extent(entry)
  return right <= 1.05 * width and bottom <= 1.05 * height


def _extent(entry: Entry) -> tuple[float, float]:
  bounds = [part.bounds for each in entry.annotations for part in each.parts or ()]
  return max((b[2] for b in bounds), default=0), max((b[3] for b in bounds), default=0)


def _regions(entry: Entry, photo: Photo, state: ReadState) -> tuple[Region, ...]:
  regions = []
  for name, parts, place in entry.annotations:
    try:
      if not name.strip():
        raise InputError("it has no name")
      if parts is None:
        regions.append(Region(name, (0, 0, photo.width, photo.height), whole_image=True))
      else:
        regions.append(shapes.region(name, parts, photo.width, photo.height))
    except InputError as error:
      state.fault(entry.file, place, str(error))
  entry.annotations.clear()  # They take as much memory as the regions do.
  return tuple(regions)


def _merged(found: list[Found]) -> list[Found]:
  """Joins the entries of one image. An image that is held out anywhere is never trained on."""
  merged: dict[object, Found] = {}
  changed = []
  for number, (photo, subset) in enumerate(found):
    if first := merged.get(photo.path):
      known = set(first.photo.regions)
      extra = tuple(region for region in photo.regions if region not in known)
      if (extra and known) or (subset and first.subset and subset != first.subset):
        changed.append(photo.path)
      photo = dataclasses.replace(first.photo, regions=first.photo.regions + extra)
      subset = max(subset, first.subset, key=[None, "train", "val", "test"].index)
    merged[photo.path or number] = Found(photo, subset)
  if changed:
    log.warning(
      f"{len(changed)} images, such as {changed[0]}, are annotated twice. Their regions are "
      "joined, and those in a test set are not trained on. To read one file, name it with --data."
    )
  return list(merged.values())


def _closeness(image: Path, annotation: Path) -> int:
  """Returns how many folder names an image's path shares with an annotation's."""
  return len(set(image.parent.parts) & set(annotation.parent.parts))


def _best(candidates: list[Path], name: str, entry: Entry) -> Path:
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
