"""Label maps: an image whose values are classes, a names list, and perhaps a map of instances."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from comparative_sim.data import files, images, parallel, shapes, splits
from comparative_sim.data.formats import legend
from comparative_sim.data.formats.base import Annotation, Entry, ReadState
from comparative_sim.data.regions import Skipped
from comparative_sim.errors import InputError
from comparative_sim.names import counted
from comparative_sim.progress import log, track

_MAP_FOLDER = re.compile(
  r"SegmentationClass(PNG|Aug)?|(.+[-_ ])?(label([-_ ]?map)?s?|masks?|gt|ground[-_ ]?truth)"
  r"|(train|val|test)?annot(ation)?s?|ann(_dir)?|seg(mentation)?s?|semantic",
  re.IGNORECASE,
)
_MAP_ENDING = re.compile(r"[-_.](labels?|mask|seg|gt|L)$")
_INSTANCE_FOLDERS = ("SegmentationObject", "SegmentationObjectPNG", "instances", "instance")
_VOID = (255, 65535)


def claim(tree: files.Tree) -> list[Path]:
  maps = [path for path in tree.ending(".png", ".tif", ".tiff", ".bmp") if _is_map(path, tree)]
  if not maps:
    return []
  # These may be photographs in a class folder called "masks".
  paired = _image_name(maps[0]) in {path.stem for path in set(tree.pictures) - set(maps)}
  signs = [paired, _names_list(maps[0], tree) is not None, not _has_many_colours(maps[0])]
  return maps if sum(signs) >= 2 else []


def read(paths: list[Path], state: ReadState) -> Iterator[Entry]:
  lists = {path.parent: path for path in paths}
  legends = {folder: _legend(path, state.tree) for folder, path in lists.items()}

  def work(path: Path) -> tuple[Entry, Counter[str], list[int]] | InputError:
    try:
      return _read_map(path, legends[path.parent], state.min_area)
    except InputError as error:
      return error

  small: Counter[str] = Counter()
  results = track(parallel.imap(work, paths), "Reading label maps", len(paths))
  for path, result in zip(paths, results, strict=True):
    if isinstance(result, InputError):
      state.fault(path, "", str(result))
      continue
    entry, specks, unnamed = result
    small += specks
    for value in unnamed:
      state.fault(path, f"value {value}", "the names list has no name for it")
    yield entry
  if small:
    item = f"{counted(small.total(), 'component')} of {counted(len(small), 'name')}"
    state.skipped.append(Skipped(item, f"under --min_area={state.min_area} pixels", small.total()))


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


def _names_list(path: Path, tree: files.Tree) -> Path | None:
  """Returns the names list nearest to a map, looking one folder past the root at most."""
  for folder in path.parents[: len(tree.folders(path)) + 2]:
    found = [each for each in folder.glob("*") if legend.FILE_NAME.fullmatch(each.name)]
    if found:
      return min(
        found, key=lambda each: (each.suffix == ".json", "names" not in each.name, each.name)
      )
  return None


def _legend(path: Path, tree: files.Tree) -> legend.Legend:
  if names_list := _names_list(path, tree):
    return legend.read(names_list)
  if path.parent.name.startswith("SegmentationClass"):
    log.warning(f"{path.parent} has no names.txt beside it, so Pascal VOC's 20 names are used.")
    return legend.PASCAL_VOC
  raise InputError(
    f"{path.parent} holds label maps, but there is no names list. Write {tree.root / 'names.txt'} "
    "with one name a line, starting with 'background' for the value 0."
  )


def _read_map(
  path: Path, key: legend.Legend, min_area: int
) -> tuple[Entry, Counter[str], list[int]]:
  """Returns the entry, the count of small components by name, and the values without a name."""
  classes = _classes(path, key)
  entry = Entry(path, [_image_name(path), path.stem], (classes.shape[1], classes.shape[0]))
  small: Counter[str] = Counter()
  unnamed = set()
  for value, area, is_instance, shape in shapes.components(
    classes, _instances(path, classes.shape)
  ):
    if not (name := key.names.get(value)):
      if name is None and value > 0 and value not in _VOID:
        unnamed.add(value)
    elif is_instance or area >= min_area:
      entry.annotations.append(Annotation(name, [shape], f"value {value}"))
    else:
      small[name] += 1
  return entry, small, sorted(unnamed)


def _classes(path: Path, key: legend.Legend) -> np.ndarray:
  values, coloured = _values(path, as_colours=bool(key.colours))
  if coloured and not key.colours:
    raise InputError("it is in colour. Add each class's colour to the names list: 'cat:128,0,0'")
  if coloured:
    colours, where = np.unique(values, return_inverse=True)
    # A colour that is not listed keeps its code, past the listed values. Black is unlabelled.
    unlisted = {colour: len(key.names) + colour if colour else -1 for colour in colours.tolist()}
    return np.array(list(map((unlisted | key.colours).get, unlisted)))[where]
  if key.names.keys() == {0, 1} and not (values == 1).any():
    return np.where(values == 255, 1, values)  # A black and white mask.
  return values


def _instances(path: Path, shape: tuple[int, ...]) -> np.ndarray | None:
  places = [
    above / folder / path.relative_to(below)
    for below, above in zip(path.parents[:2], path.parents[1:3], strict=False)
    for folder in _INSTANCE_FOLDERS
  ]
  if (found := files.first_existing(places)) is None:
    return None
  instances, _ = _values(found, as_colours=False)
  if instances.shape != shape:
    raise InputError(f"its size differs from that of its instance map, {found}")
  return instances


def _values(path: Path, as_colours: bool) -> tuple[np.ndarray, bool]:
  """Returns a map's values [height, width], and whether they are colours, 0xRRGGBB."""
  with images.opened(path) as image:
    if len(image.getbands()) < 3:
      values = np.asarray(image.getchannel(0) if image.mode in ("LA", "PA") else image)
      return values if values.dtype.kind in "ui" else values.astype(np.int32), False
    red, green, blue = np.asarray(image.convert("RGB"), np.int32).transpose(2, 0, 1)
  if not as_colours and (red == green).all() and (red == blue).all():
    return red, False
  return red << 16 | green << 8 | blue, True
