"""MIT LabelMe XML: one file an image, with polygons and masks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from comparative_sim.data import files, images, shapes
from comparative_sim.data.formats import documents
from comparative_sim.data.formats.base import NO_AREA, Context, Entry, Mark, own_stem_first
from comparative_sim.data.formats.documents import Element, text
from comparative_sim.errors import InputError
from comparative_sim.progress import log, track


def claim(tree: files.Tree) -> list[Path]:
  return documents.claim(tree, ".xml", rb"<annotation[\s>].*<(imagesize|pt|segm)>")


def read(paths: list[Path], context: Context) -> Iterator[Entry]:
  for path in track(paths, "Reading annotations"):
    with context.guard(path):
      root = documents.load_xml(path)
      if root.tag == "annotation":
        yield _entry(path, root, context)


def _entry(path: Path, root: Element, context: Context) -> Entry:
  folder = text(root, "folder")
  names = own_stem_first(path, "/".join(filter(None, [folder, text(root, "filename")])))
  size = documents.size(text(root, "imagesize/ncols"), text(root, "imagesize/nrows"))
  entry = Entry(path, names, size)
  for number, item in enumerate(root.iterfind("object"), 1):
    if text(item, "deleted") == "1":
      continue
    place = f"object {number}"
    with context.guard(path, place):
      if parts := _parts(path, folder, item):
        entry.marks.append(Mark(text(item, "name"), parts, place))
      else:
        context.omit(path, place, NO_AREA)
  return entry


def _parts(path: Path, folder: str, item: Element) -> list[shapes.Shape]:
  if (segment := item.find("segm")) is not None:
    return [_segment(path, folder, segment)]
  if item.find("polygon") is None:
    raise InputError("it has neither <polygon> nor <segm>")
  rings = [
    [(text(point, "x"), text(point, "y")) for point in polygon.iterfind("pt")]
    for polygon in item.iterfind("polygon")
  ]
  if text(item, "type") == "bounding_box" and len(rings[0]) == 2:
    return [shapes.rectangle(rings[0])]
  return [shapes.polygon(ring) for ring in rings if len(ring) > 2]


def _segment(path: Path, folder: str, segment: Element) -> shapes.Shape:
  name = text(segment, "mask")
  # The web tool keeps Masks/FOLDER beside Annotations/FOLDER. Downloads and CVAT keep it nearer.
  places = [path.parent, path.parent / "Masks"]
  for above in path.parents[1:4]:
    places += [above / "Masks" / path.parent.name, above / "Masks" / folder, above / "Masks"]
  mask_path = files.first_existing(place / name for place in places)
  if mask_path is None:
    log.warning(f"{path}: the mask {name!r} was not found, so its box is used.")
    return shapes.rectangle(
      [text(segment, f"box/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
    )
  with images.opened(mask_path) as image:
    values = np.asarray(image.convert("RGBA"))
  alpha = values[..., 3]
  if alpha.min() == 255:
    return shapes.pixels(values[..., :3].max(axis=2) > 0)
  return shapes.pixels(alpha > alpha.max() // 2)  # The tool fades the edges.
