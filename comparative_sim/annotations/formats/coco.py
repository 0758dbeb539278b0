"""COCO, LVIS and COCO Camera Traps: one JSON file with boxes, outlines or whole-image labels."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pycocotools import mask as coco_mask

from comparative_sim.annotations import own_exports, shapes, splits
from comparative_sim.annotations.formats import base
from comparative_sim.annotations.formats.base import ImageEntry, Instance, ReadState, field, number
from comparative_sim.errors import InputError
from comparative_sim.photos import files

_SIGNS = (
  rb"^[^[{]*{",  # An object; a detector's results are a list.
  rb'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]',
  rb'"(file_name|coco_url|image_id|segmentation|supercategory|synset|name)"\s*:',
)
# COCO's download holds these beside the instances, for the same images.
_OTHER_TASK = re.compile(r"(captions|person_keypoints|stuff|panoptic|(lvis_.*)?image_info)_")
_MAX_LIST_BYTES = 2**20  # Of a file that may only list categories.
_ID = (int, str, float)


class _Parsed(NamedTuple):
  """An annotation in a fraction of the memory that its parsed JSON takes."""

  id: Any
  image: str
  category: str
  parts: base.Parts
  problem: str = ""
  omission: str = ""  # Why it is left out, although it is sound.


def claim(tree: files.Tree) -> list[Path]:
  paths = tree.files if tree.is_file else tree.ending(".json")
  claimed = [path for path in paths if _is_coco(path)]
  # A damaged file of a subset is read too, so that it is reported.
  return [path for path in paths if claimed and (path in claimed or _is_sibling(path, claimed))]


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  has_instances = any(not _OTHER_TASK.match(path.name) for path in paths)
  for path in paths:
    if has_instances and _OTHER_TASK.match(path.name):
      state.omit(path, "", "it is for another task than object instances")
      continue
    with state.guard(path):
      yield from _entries(path, base.load_json(path, _shrink), state)


def _is_coco(path: Path) -> bool:
  head = files.head(path)
  if not all(re.search(sign, head) for sign in _SIGNS):
    return False
  return bool(re.search(rb'"(images|annotations)"\s*:', head)) or not _lists_only_categories(path)


def _lists_only_categories(path: Path) -> bool:
  """Label Studio puts such a file, notes.json, into its YOLO export."""
  try:
    return set(json.loads(base.load_bytes(path, _MAX_LIST_BYTES))) <= {"categories", "info"}
  except (InputError, ValueError, RecursionError):
    return False  # The reader reports any damage.


def _is_sibling(path: Path, claimed: list[Path]) -> bool:
  return path.name == claimed[0].name or not files.head(path).strip()


def _entries(path: Path, document: Any, state: ReadState) -> Iterator[ImageEntry]:
  categories = {}
  entries: dict[Any, ImageEntry] = {}
  for position, item in enumerate(field(document, "categories", list), 1):
    with state.guard(path, f"category {position}"):
      categories[_key(item, "id")] = str(field(item, "name", (str, int)))
  subset = splits.of_file(path) or splits.of_folders(state.tree.folders(path))
  for position, item in enumerate(field(document, "images", list), 1):
    with state.guard(path, f"image {position}"):
      key = _key(item, "id")
      size = base.size(item.get("width"), item.get("height"))
      entry = ImageEntry(path, _image_names(item), size, subset=subset, shared_file=True)
      entry.frame = base.frame(entry.image_names[0], item.get("frame"))
      if entries.setdefault(key, entry).image_names != entry.image_names:
        raise InputError(f"another image has the id {key} too, and is given its annotations")
  annotations = field(document, "annotations", list) if "annotations" in document else []
  omitted: Counter[str] = Counter()
  for position, item in enumerate(annotations, 1):
    if not isinstance(item, _Parsed):
      state.fault(path, f"annotation {position}", "it has no 'image_id'")
      continue
    place = f"annotation {position}" if item.id is None else f"annotation id {item.id}"
    if item.problem:
      state.fault(path, place, item.problem)
    elif item.image not in entries:
      state.fault(path, place, f"no image has the id {item.image}")
    elif item.category not in categories:
      state.fault(path, place, f"no category has the id {item.category}")
    elif item.omission:
      omitted[item.omission] += 1
    else:
      entries[item.image].annotations.append(Instance(categories[item.category], item.parts, place))
  for reason, count in omitted.items():
    state.omit_many(path, count, "annotation", reason)
  yield from entries.values()


def _key(record: Any, key: str) -> str:
  """Returns an id as text: one file may write 7, 7.0 and "7"."""
  return sys.intern(str(field(record, key, _ID)).removesuffix(".0"))


def _image_names(item: dict) -> list[str]:
  """Returns the file name, and the end of the address, which is all that LVIS gives."""
  from_address = "/".join(str(item.get("coco_url") or "").split("/")[-2:])
  if "file_name" not in item and from_address:
    return [from_address]
  return [field(item, "file_name", str), *filter(None, [from_address])]


def _shrink(record: dict) -> Any:
  is_image = "file_name" in record and not record.keys() & {"category_id", "segments_info"}
  if "image_id" not in record or is_image or {"file_name", "width"} <= record.keys():
    return record
  try:
    if "segments_info" in record:
      raise InputError("panoptic annotations are not read; convert them to the detection format")
    image, category = _key(record, "image_id"), _key(record, "category_id")
    if reason := _omission(record):
      return _Parsed(record.get("id"), image, category, [], omission=reason)
    return _Parsed(record.get("id"), image, category, _parts(record))
  except InputError as error:
    return _Parsed(record.get("id"), "", "", [], str(error))


def _omission(record: dict) -> str:
  # CVAT, which is known by its "attributes", sets the flag on every object that is a painted mask.
  is_painted = "attributes" in record and isinstance(record.get("segmentation"), dict)
  if record.get("iscrowd") in (1, "1") and not is_painted:
    return "it is a crowd (iscrowd), and not one object"
  return own_exports.GUESS if record.get("source") == "model" and "score" in record else ""


def _parts(record: dict) -> base.Parts:
  segmentation = record.get("segmentation")
  if isinstance(segmentation, dict) and segmentation.get("counts"):
    return [_run_lengths(segmentation)]
  if isinstance(segmentation, list) and segmentation:
    rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
    points = map(shapes.coordinates, rings)
    if parts := [shapes.polygon(ring) for ring in points if len(ring) > 2]:
      return parts
  if record.get("bbox") in (None, []):
    if record.get("bbox_relative"):
      return shapes.relative(base.corners(field(record, "bbox_relative", list)))
    if not record.get("keypoints") and not (isinstance(segmentation, list) and any(segmentation)):
      return None
  corners = base.corners(field(record, "bbox", list))
  attributes = record.get("attributes")  # CVAT puts a box's rotation here.
  degrees = number(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
  return [shapes.rectangle(corners, degrees)]


def _run_lengths(segmentation: dict) -> shapes.Shape:
  stated = field(segmentation, "size", list)
  size = base.size(*stated[::-1]) if len(stated) == 2 else None
  if size is None:
    raise InputError(f"its mask's size is not a height and a width: {stated!r:.40}")
  width, height = size
  counts = field(segmentation, "counts", (str, list))
  if isinstance(counts, list):
    return shapes.pixels(shapes.runs(counts, width, height).T)
  # pycocotools trusts its input, so the text must be whole numbers in its code.
  if not re.fullmatch(r"(?:[P-o]{0,5}[0-O])++", counts):
    raise InputError("its mask's run lengths are damaged")
  encoded = {"size": [height, width], "counts": counts}
  try:
    mask = coco_mask.decode(encoded)
  except ValueError as error:
    raise InputError("its mask's run lengths do not fit its size") from error
  x, y, w, h = coco_mask.toBbox(encoded).astype(int).tolist()
  own = mask[y : y + h, x : x + w] == 1
  if own.sum() != coco_mask.area(encoded):
    raise InputError("its mask's run lengths do not fit its size")
  return shapes.pixels(own, x, y)
