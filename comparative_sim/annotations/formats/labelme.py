"""The two LabelMe tools: labelme's JSON (also AnyLabeling's) and MIT's XML. One file an image."""

import base64
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from comparative_sim import names
from comparative_sim.annotations import shapes
from comparative_sim.annotations.formats import base
from comparative_sim.annotations.formats.base import (
  NO_AREA,
  Element,
  ImageEntry,
  Instance,
  ReadState,
  field,
  own_stem_first,
  text,
)
from comparative_sim.errors import InputError
from comparative_sim.photos import files, images
from comparative_sim.progress import log, track

_LINES = ("point", "points", "line", "linestrip")
_POLYGONS = ("polygon", "rectangle", "oriented_rectangle", "rotation", "quadrilateral")


def claim_json(tree: files.Tree) -> list[Path]:
  return base.signed(tree, ".json", rb'"image(Path|Data)"\s*:|"shapes"\s*:\s*\[.*"label"')


def read_json(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  for path in track(paths, "Reading annotations"):
    with state.guard(path):
      document = base.load_json(path)
      if isinstance(document, dict) and ("shapes" in document or "imagePath" in document):
        yield _json_entry(path, document, state)


def _json_entry(path: Path, document: dict, state: ReadState) -> ImageEntry:
  stated = str(document.get("imagePath") or path.stem)
  size = base.size(document.get("imageWidth"), document.get("imageHeight"))
  return ImageEntry(
    path,
    own_stem_first(path, stated),
    size,
    _annotations(path, field(document, "shapes", list), state),
    embedded=bool(document.get("imageData")),
    # The first versions ignored EXIF.
    orientations=base.EVERY_ORIENTATION if size or "lineColor" not in document else (),
  )


def _annotations(path: Path, items: list, state: ReadState) -> list[Instance]:
  groups: dict[object, tuple[str, list[shapes.Shape], str]] = {}
  for position, item in enumerate(items, 1):
    place = f"shape {position}"
    with state.guard(path, place):
      label = str(field(item, "label", (str, int)))
      if label in ("__ignore__", "_background_"):
        state.omit(path, place, f"it is labelled {label}")
      elif item.get("shape_type") in _LINES:
        state.omit(path, place, NO_AREA)
      else:
        shape, group = _shape(item), item.get("group_id")
        key = position if group is None else (names.fold(label), str(group))
        groups.setdefault(key, (label, [], place))[1].append(shape)
  return [Instance(*group) for group in groups.values()]


def _shape(item: dict) -> shapes.Shape:
  kind = item.get("shape_type") or "polygon"
  points = shapes.coordinates(field(item, "points", list))
  if kind == "rectangle" and len(points) == 2:
    return shapes.rectangle(points)
  if kind in _POLYGONS:
    return shapes.polygon(points)
  if kind not in ("circle", "mask"):
    raise InputError(f"the shape type {kind!r:.40} is not known")
  if len(points) != 2:
    raise InputError(f"a {kind} needs 2 points, and it has {len(points)}")
  if kind == "circle":
    return shapes.ellipse(points[0], [math.dist(*points)] * 2)
  x, y = points.min(axis=0).astype(int).tolist()
  return shapes.pixels(_mask(field(item, "mask", str)), x, y)


def _mask(encoded: str) -> np.ndarray:
  try:
    content = base64.b64decode(encoded)
  except ValueError as error:
    raise InputError("its mask is not Base64") from error
  with images.opened(Path("its mask"), content) as image:
    return np.asarray(image.convert("L")) > 0


def claim_xml(tree: files.Tree) -> list[Path]:
  return base.signed(tree, ".xml", rb"<annotation[\s>].*<(imagesize|pt|segm)>")


def read_xml(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  for path in track(paths, "Reading annotations"):
    with state.guard(path):
      root = base.load_xml(path)
      if root.tag == "annotation":
        yield _xml_entry(path, root, state)


def _xml_entry(path: Path, root: Element, state: ReadState) -> ImageEntry:
  folder = text(root, "folder")
  stated = own_stem_first(path, "/".join(filter(None, [folder, text(root, "filename")])))
  size = base.size(text(root, "imagesize/ncols"), text(root, "imagesize/nrows"))
  entry = ImageEntry(path, stated, size)
  for number, item in enumerate(root.iterfind("object"), 1):
    if text(item, "deleted") == "1":
      continue
    place = f"object {number}"
    with state.guard(path, place):
      if parts := _parts(path, folder, item, state):
        entry.annotations.append(Instance(text(item, "name"), parts, place))
      else:
        state.omit(path, place, NO_AREA)
  return entry


def _parts(path: Path, folder: str, item: Element, state: ReadState) -> list[shapes.Shape]:
  if (segment := item.find("segm")) is not None:
    return [_segment(path, folder, segment, state)]
  if item.find("polygon") is None:
    raise InputError("it has neither <polygon> nor <segm>")
  rings = [
    [(text(point, "x"), text(point, "y")) for point in polygon.iterfind("pt")]
    for polygon in item.iterfind("polygon")
  ]
  if text(item, "type") == "bounding_box" and len(rings[0]) == 2:
    return [shapes.rectangle(rings[0])]
  return [shapes.polygon(ring) for ring in rings if len(ring) > 2]


def _segment(path: Path, folder: str, segment: Element, state: ReadState) -> shapes.Shape:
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
  state.used.add(mask_path)
  with images.opened(mask_path) as image:
    values = np.asarray(image.convert("RGBA"))
  alpha = values[..., 3]
  if alpha.min() == 255:
    return shapes.pixels(values[..., :3].max(axis=2) > 0)
  return shapes.pixels(alpha > alpha.max() // 2)  # The tool fades the edges.
