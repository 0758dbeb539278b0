"""Pascal VOC XML: one file an image, with a box an object."""

import math
from collections.abc import Iterator
from pathlib import Path

from comparative_sim.annotations import shapes
from comparative_sim.annotations.formats import base
from comparative_sim.annotations.formats.base import (
  Element,
  ImageEntry,
  Instance,
  ReadState,
  number,
  own_stem_first,
  text,
)
from comparative_sim.errors import InputError
from comparative_sim.photos import files
from comparative_sim.progress import track


def claim(tree: files.Tree) -> list[Path]:
  return base.signed(tree, ".xml", rb"<annotation[\s>].*<(size|(ro)?bndbox)>")


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  for path in track(paths, "Reading annotations"):
    with state.guard(path):
      root = base.load_xml(path)
      if root.tag == "annotation":
        yield _entry(path, root, state)


def _entry(path: Path, root: Element, state: ReadState) -> ImageEntry:
  size = base.size(text(root, "size/width"), text(root, "size/height"))
  entry = ImageEntry(path, own_stem_first(path, text(root, "filename")), size)
  for position, item in enumerate(root.iterfind("object"), 1):
    place = f"object {position}"
    with state.guard(path, place):
      entry.annotations.append(Instance(text(item, "name"), [_shape(item)], place))
  return entry


def _shape(item: Element) -> shapes.Shape:
  """Returns the object's own shape. Its <part> elements have boxes too, which are not read."""
  if item.find("polygon/x3") is not None:  # Roboflow adds <x1>, <y1>, <x2>, ...
    return shapes.polygon([value.text for value in item.find("polygon")])
  if item.find("robndbox") is not None:  # roLabelImg
    x, y, w, h, angle = (
      number(text(item, f"robndbox/{k}")) for k in ("cx", "cy", "w", "h", "angle")
    )
    return shapes.rectangle([x - w / 2, y - h / 2, x + w / 2, y + h / 2], math.degrees(angle))
  if item.find("bndbox") is None:
    raise InputError("it has no <bndbox>")
  corners = [text(item, f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
  degrees = text(item, "attributes/attribute[name='rotation']/value")  # CVAT
  return shapes.rectangle(corners, number(degrees or 0))
