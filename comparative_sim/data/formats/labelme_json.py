"""labelme JSON, and its relatives such as AnyLabeling: one file an image."""

import base64
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from comparative_sim import names
from comparative_sim.data import files, images, shapes
from comparative_sim.data.formats import documents
from comparative_sim.data.formats.base import NO_AREA, Context, Entry, Mark, own_stem_first
from comparative_sim.data.formats.documents import field
from comparative_sim.errors import InputError
from comparative_sim.progress import track

_LINES = ("point", "points", "line", "linestrip")
_POLYGONS = ("polygon", "rectangle", "oriented_rectangle", "rotation", "quadrilateral")


def claim(tree: files.Tree) -> list[Path]:
  return documents.claim(tree, ".json", rb'"image(Path|Data)"\s*:|"shapes"\s*:\s*\[.*"label"')


def read(paths: list[Path], context: Context) -> Iterator[Entry]:
  for path in track(paths, "Reading annotations"):
    with context.guard(path):
      document = documents.load_json(path)
      if isinstance(document, dict) and ("shapes" in document or "imagePath" in document):
        yield _entry(path, document, context)


def _entry(path: Path, document: dict, context: Context) -> Entry:
  stated = str(document.get("imagePath") or path.stem)
  size = documents.size(document.get("imageWidth"), document.get("imageHeight"))
  return Entry(
    path,
    own_stem_first(path, stated),
    size,
    _marks(path, field(document, "shapes", list), context),
    embedded=bool(document.get("imageData")),
    upright=size is not None or "lineColor" not in document,  # The first versions ignored EXIF.
  )


def _marks(path: Path, items: list, context: Context) -> list[Mark]:
  groups: dict[object, tuple[str, list[shapes.Shape], str]] = {}
  for position, item in enumerate(items, 1):
    place = f"shape {position}"
    with context.guard(path, place):
      label = str(field(item, "label", (str, int)))
      if label in ("__ignore__", "_background_"):
        context.omit(path, place, f"it is labelled {label}")
      elif item.get("shape_type") in _LINES:
        context.omit(path, place, NO_AREA)
      else:
        shape, group = _shape(item), item.get("group_id")
        key = position if group is None else (names.fold(label), str(group))
        groups.setdefault(key, (label, [], place))[1].append(shape)
  return [Mark(*group) for group in groups.values()]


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
