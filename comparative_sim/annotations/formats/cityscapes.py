"""Cityscapes: for each photograph, polygons from back to front, or maps of their ids."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from comparative_sim.annotations import shapes
from comparative_sim.annotations.formats import base, label_maps, legend
from comparative_sim.annotations.formats.base import ImageEntry, ReadState, field
from comparative_sim.annotations.formats.label_maps import LabelMap
from comparative_sim.errors import InputError
from comparative_sim.photos import files

_FILE = re.compile(r"(?P<shot>.+)_(?P<grade>gtFine|gtCoarse)_(?P<kind>\w+)\.(json|png)")
# By id. Those that are empty mark the car's own bonnet and the picture's border.
_NAMES = """,,,,static,dynamic,ground,road,sidewalk,parking,rail track,building,wall,fence,\
guard rail,bridge,tunnel,pole,polegroup,traffic light,traffic sign,vegetation,terrain,sky,\
person,rider,car,truck,bus,caravan,trailer,train,motorcycle,bicycle""".split(",")  # noqa: SIM905
_STUFF = set(_NAMES[:24])  # These have no instances.
_UNLABELLED = ("unlabeled", "ego vehicle", "rectification border", "out of roi")


def claim(tree: files.Tree) -> list[Path]:
  """Returns one file a photograph: fine before coarse, and polygons before ids."""
  found = {path: match for path in tree.files if (match := _FILE.fullmatch(path.name))}
  usable = [path for path, match in found.items() if match["kind"] in ("polygons", "labelIds")]
  if found and not usable:
    raise InputError(
      f"{tree.path} holds Cityscapes' annotations, but none of the files that are read: "
      "*_polygons.json or *_labelIds.png. Unpack the whole archive."
    )
  usable.sort(key=lambda path: found[path].group("grade", "kind"))
  return sorted({(found[p]["shot"], p.parts[-3:-1]): p for p in usable}.values())


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  # CVAT's export numbers the classes in its own way, and lists them.
  lists = state.tree.ending("label_colors.txt")[:1]
  names = legend.read(lists[0]).names if lists else dict(enumerate(_NAMES))
  state.used.update(lists)
  # The other files of a photograph say the same in another form, so nothing is lost with them.
  shots = {path.with_name(path.name.rpartition("_")[0]) for path in paths}
  twins = (path for path in state.tree.files if _FILE.fullmatch(path.name))
  state.used.update(p for p in twins if p.with_name(p.name.rpartition("_")[0]) in shots)

  def load(path: Path) -> LabelMap:
    return _paint(path) if path.suffix == ".json" else _from_ids(path, names, state)

  return label_maps.entries(paths, load, state)


def _image_names(path: Path) -> list[str]:
  name = re.sub(r"_gt(Fine|Coarse)_\w+\.\w+$", "_leftImg8bit.png", path.name)
  # The archives may have been unpacked into folders of their names, such as gtFine_trainvaltest.
  folders = [re.sub("^gt(Fine|Coarse)", "leftImg8bit", part) for part in path.parts[:-1]]
  return [str(Path(*folders, name)), name.removesuffix("_leftImg8bit.png")]


def _from_ids(path: Path, names: dict[int, str], state: ReadState) -> LabelMap:
  classes = label_maps.values(path)
  instances = None
  if (own := path.with_name(path.name.replace("_labelIds", "_instanceIds"))).is_file():
    state.used.add(own)
    instances = label_maps.values(own, classes.shape)
    instances = np.where(instances >= 1000, instances, 0)  # Lower ones are the class's own id.
  return LabelMap(_image_names(path), names, classes, instances)


def _paint(path: Path) -> LabelMap:
  """Draws the polygons in order, since each goes on behind those that are nearer."""
  document = base.load_json(path)
  size = base.size(field(document, "imgWidth", object), field(document, "imgHeight", object))
  if size is None:
    raise InputError("its 'imgWidth' and 'imgHeight' are not a size")
  classes, instances = np.zeros((2, *size[::-1]), np.int32)
  values, faults = {"": 0}, []
  for position, item in enumerate(field(document, "objects", list), 1):
    try:
      label = field(item, "label", str)
      if item.get("deleted") or label == "license plate":  # A plate is part of its car.
        continue
      if not label.strip():
        raise InputError("it has no name")
      region = shapes.region(label, [shapes.polygon(field(item, "polygon", list))], *size)
    except InputError as error:
      faults.append((f"object {position}", str(error)))
      continue
    name = "" if label in _UNLABELLED else label if label in _STUFF else label.removesuffix("group")
    (x, y, width, height), mask = region.box, region.mask()
    window = np.s_[y : y + height, x : x + width]
    classes[window][mask] = values.setdefault(name, len(values))
    instances[window][mask] = position if name == label and name not in _STUFF else 0
  names = {value: name for name, value in values.items()}
  return LabelMap(_image_names(path), names, classes, instances, faults)
