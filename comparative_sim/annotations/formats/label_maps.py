"""Label maps: an image whose values are classes, a names list, and perhaps a map of instances."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from comparative_sim.annotations import shapes, splits
from comparative_sim.annotations.formats import legend
from comparative_sim.annotations.formats.base import ImageEntry, Instance, ReadState
from comparative_sim.errors import InputError
from comparative_sim.names import counted
from comparative_sim.photos import files, images, parallel
from comparative_sim.photos.regions import Skipped
from comparative_sim.progress import log, track

_MAP_FOLDER = re.compile(
  r"SegmentationClass(PNG|Aug)?|(.+[-_ ])?(label([-_ ]?map)?s?|masks?|gt|ground[-_ ]?truth)"
  r"|(train|val|test)?annot(ation)?s?|ann(_dir)?|seg(mentation)?s?|semantic",
  re.IGNORECASE,
)
_MAP_ENDING = re.compile(r"[-_.](labels?|mask|seg|gt|L)$")
_INSTANCE_FOLDERS = ("SegmentationObject", "SegmentationObjectPNG", "instances", "instance")
_VOID = (255, 65535)
_UNLISTED = 2**30  # Added to a colour that the names list lacks, to make its value.


class LabelMap(NamedTuple):
  """One photograph's classes, pixel by pixel."""

  image_names: list[str]
  names: Mapping[int, str]  # By value. A background has the name "".
  classes: np.ndarray  # [height, width]
  instances: np.ndarray | None  # [height, width]; 0 is no instance.
  faults: Sequence[tuple[str, str]] = ()  # The place and reason of what could not be drawn.


def claim(tree: files.Tree) -> list[Path]:
  maps = [path for path in tree.ending(".png", ".tif", ".tiff", ".bmp") if _is_map(path, tree)]
  if not maps:
    return []
  # These may be photographs in a class folder called "masks".
  paired = _image_name(maps[0]) in {path.stem for path in set(tree.pictures) - set(maps)}
  signs = [paired, names_list(maps[0], tree) is not None, not _has_many_colours(maps[0])]
  return maps if sum(signs) >= 2 else []


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  lists = {path.parent: path for path in paths}
  legends = {folder: _legend(path, state) for folder, path in lists.items()}

  def load(path: Path) -> LabelMap:
    key = legends[path.parent]
    classes, instances = _classes(path, key), None
    if own := _instance_map(path):
      state.used.add(own)
      instances = values(own, classes.shape)
    return LabelMap([_image_name(path), path.stem], key.names, classes, instances)

  return entries(paths, load, state)


def entries(
  paths: list[Path], load: Callable[[Path], LabelMap], state: ReadState
) -> Iterator[ImageEntry]:
  """Yields an entry for each file's map, with a region for each instance or component."""

  def work(path: Path) -> tuple[ImageEntry, Counter[str], list[tuple[str, str]]] | InputError:
    try:
      return _cut(path, load(path), state.min_area)
    except InputError as error:
      return error

  small: Counter[str] = Counter()
  results = track(parallel.imap(work, paths, uses_blas=False), "Reading label maps", len(paths))
  for path, result in zip(paths, results, strict=True):
    if isinstance(result, InputError):
      state.fault(path, "", str(result))
      continue
    entry, specks, faults = result
    small += specks
    for place, reason in faults:
      state.fault(path, place, reason)
    yield entry
  if small:
    item = f"{counted(small.total(), 'component')} of {counted(len(small), 'name')}"
    state.skipped.append(Skipped(item, f"under --min_area={state.min_area} pixels", small.total()))


def values(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
  """Returns a map's values [height, width]; those of a colour map are 0xRRGGBB.

  A map of instances must have the `shape` of its map of classes.
  """
  with images.opened(path) as image:
    found = _values(image)[0]
  if shape not in (None, found.shape):
    raise InputError(f"its size differs from that of its instance map, {path}")
  return found


def _is_map(path: Path, tree: files.Tree) -> bool:
  folders = (tree.root.name, *tree.folders(path))[-2:]
  if len(tree.folders(path)) == 1 and not splits.of_folders(folders[1:]):
    folders = folders[1:]  # The data set's own folder may well be called "segmentation".
  if path.parent.name in _INSTANCE_FOLDERS or re.search("image|img", path.parent.name, re.I):
    return bool(_MAP_ENDING.search(path.stem))
  in_map_folder = any(map(_MAP_FOLDER.fullmatch, folders))
  return in_map_folder or path.stem == "label" or bool(_MAP_ENDING.search(path.stem))


def _image_name(path: Path) -> str:
  return "img" if path.stem == "label" else _MAP_ENDING.sub("", path.stem)  # labelme's export


def _has_many_colours(path: Path) -> bool:
  try:
    with images.opened(path) as image:
      return image.mode in ("RGB", "RGBA") and image.getcolors(256) is None
  except InputError:
    return False


def names_list(path: Path, tree: files.Tree) -> Path | None:
  """Returns the names list nearest to a map, looking one folder past the root at most."""
  for folder in path.parents[: len(tree.folders(path)) + 2]:
    found = [each for each in folder.glob("*") if legend.FILE_NAME.fullmatch(each.name)]
    if found:
      return min(
        found, key=lambda each: (each.suffix == ".json", "names" not in each.name, each.name)
      )
  return None


def _legend(path: Path, state: ReadState) -> legend.Legend:
  tree = state.tree
  if found := names_list(path, tree):
    state.used.add(found)
    return legend.read(found)
  if path.parent.name.startswith("SegmentationClass"):
    log.warning(f"{path.parent} has no names.txt beside it, so Pascal VOC's 20 names are used.")
    return legend.PASCAL_VOC
  raise InputError(
    f"{path.parent} holds label maps, but there is no names list. Write {tree.root / 'names.txt'} "
    "with one name a line, starting with 'background' for the value 0."
  )


def _cut(
  path: Path, label_map: LabelMap, min_area: int
) -> tuple[ImageEntry, Counter[str], list[tuple[str, str]]]:
  """Returns the entry, the count of small components by name, and the faults with their places."""
  image_names, names, classes, instances, faults = label_map
  entry = ImageEntry(path, image_names, (classes.shape[1], classes.shape[0]))
  small: Counter[str] = Counter()
  unnamed = set()
  for value, area, is_instance, shape in shapes.components(classes, instances):
    if not (name := names.get(value)):
      if name is None and value > 0 and value not in _VOID:
        unnamed.add(value)
    elif is_instance or area >= min_area:
      entry.annotations.append(Instance(name, [shape], _place(value)))
    else:
      small[name] += 1
  lacking = [(_place(value), "the names list has no name for it") for value in sorted(unnamed)]
  return entry, small, [*faults, *lacking]


def _place(value: int) -> str:
  if _UNLISTED <= value < _UNLISTED + 2**24:
    return f"colour {','.join(map(str, (value - _UNLISTED).to_bytes(3)))}"
  return f"value {value}"


def _classes(path: Path, key: legend.Legend) -> np.ndarray:
  with images.opened(path) as image:
    found, is_coloured = _values(image, as_colours=bool(key.colours))
    if key.colours and (palette := _palette(image, found, key)) is not None:
      return _by_colour(palette, key)[found]
  if is_coloured and not key.colours:
    raise InputError("it is in colour. Add each class's colour to the names list: 'cat:128,0,0'")
  if is_coloured:
    return _by_colour(found, key)
  if key.names.keys() == {0, 1} and not (found == 1).any():
    return np.where(found == 255, 1, found)  # A black and white mask.
  return found


def _palette(image: Image.Image, indices: np.ndarray, key: legend.Legend) -> np.ndarray | None:
  """Returns the colour [256] of each index, if the map's colours are what names its classes."""
  if image.mode not in ("P", "PA", "L", "LA", "1"):
    return None
  greys = np.arange(256) * (0xFFFFFF if image.mode == "1" else 0x010101)
  palette = greys.copy()
  if stated := image.getpalette():
    palette[: len(stated) // 3] = np.reshape(stated, (-1, 3)) @ [1 << 16, 1 << 8, 1]
  if palette[255] not in key.colours:
    palette[255] = 0  # Void.
  used = [index for index in np.unique(indices) if palette[index]]
  listed = [palette[index] in key.colours for index in used]
  is_grey = all(palette[used] % 0x010101 == 0)
  # A palette may be only for show. Then the list numbers the classes, and has other colours.
  return palette if all(listed) or not (is_grey or (key.is_numbered and not any(listed))) else None


def _by_colour(colours: np.ndarray, key: legend.Legend) -> np.ndarray:
  """Returns each colour's value. Black is unlabelled, unless it is listed."""
  distinct, where = np.unique(colours, return_inverse=True)
  return np.array([key.colours.get(c, _UNLISTED + c if c else -1) for c in distinct.tolist()])[
    where
  ]


def _instance_map(path: Path) -> Path | None:
  return files.first_existing(
    above / folder / path.relative_to(below)
    for below, above in zip(path.parents[:2], path.parents[1:3], strict=False)
    for folder in _INSTANCE_FOLDERS
  )


def _values(image: Image.Image, as_colours: bool = False) -> tuple[np.ndarray, bool]:
  """Returns a map's values [height, width], and whether they are colours, 0xRRGGBB."""
  if len(image.getbands()) < 3:
    found = np.asarray(image.getchannel(0) if image.mode in ("LA", "PA") else image)
    return found if found.dtype.kind in "ui" else found.astype(np.int32), False
  red, green, blue = np.asarray(image.convert("RGB"), np.int32).transpose(2, 0, 1)
  if not as_colours and (red == green).all() and (red == blue).all():
    return red, False
  return red << 16 | green << 8 | blue, True
