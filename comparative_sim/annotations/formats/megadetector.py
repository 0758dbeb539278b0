"""MegaDetector's output: one JSON file of boxes, as a rule in fractions of each image's size."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from comparative_sim.annotations import shapes, splits
from comparative_sim.annotations.formats import base
from comparative_sim.annotations.formats.base import ImageEntry, Instance, ReadState, field, number
from comparative_sim.errors import InputError
from comparative_sim.photos import files, images

_SIGN = re.compile(rb'"detection_categories"\s*:\s*{|"file"\s*:[^{}]*"detections"\s*:')
_SIGN_REVERSED = re.compile(rb'(?s)"images"\s*:\s*\[\s*{\s*"detections"\s*:.*"file"\s*:')
_USUAL_KINDS = {"1": "animal", "2": "person", "3": "vehicle"}  # A checkpoint does not list them.
_ORIENTATIONS = (3, 6, 8)  # It leaves the mirrored ones as they are stored.
# The threshold that MegaDetector's own tools assume, by the name of the detector's file.
_THRESHOLDS = {r"v[234](?!\d)": 0.8, r"redwood|md_?v?1000(\.pt)?$": 0.3, r"": 0.2}


def claim(tree: files.Tree) -> list[Path]:
  paths = tree.files if tree.is_file else tree.ending(".json")
  return [p for p in paths if _SIGN.search(head := files.head(p)) or _SIGN_REVERSED.search(head)]


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  for path in paths:
    with state.guard(path):
      yield from _entries(path, base.load_json(path), state)


def _entries(path: Path, document: Any, state: ReadState) -> Iterator[ImageEntry]:
  if isinstance(document, list):
    document = {"images": document}
  items = field(document, "images", list)
  kinds = _part(document, "detection_categories") or _USUAL_KINDS
  species = _part(document, "classification_categories")
  to_detect, to_classify = _thresholds(_part(document, "info"))
  subset = splits.of_file(path) or splits.of_folders(state.tree.folders(path))
  doubtful = 0
  for position, item in enumerate(items, 1):
    with state.guard(path, f"image {position}"):
      name = field(item, "file", str)
      if not name.lower().endswith(images.SUFFIXES):
        state.omit(path, name, "it is a video, or another file that is not a picture")
        continue
      if item.get("failure"):
        raise InputError(f"MegaDetector failed on {name}: {item['failure']!s:.100}")
      entry = ImageEntry(path, [name], subset=subset, shared_file=True, orientations=_ORIENTATIONS)
      for count, found in enumerate(field(item, "detections", list), 1):
        with state.guard(path, place := f"{name}, detection {count}"):
          # Microsoft's `megadetector` command names the category, and gives corners in pixels.
          is_plain = isinstance(found, dict) and "conf" not in found and "confidence" in found
          if number(field(found, "confidence" if is_plain else "conf", object)) < to_detect:
            doubtful += 1
            continue
          stated = field(found, "bbox", list)
          box: base.Parts
          if is_plain:
            label, box = field(found, "category", str), [shapes.rectangle(stated)]
          else:
            label = _species(found, species, to_classify) or _named(kinds, found.get("category"))
            box = shapes.relative(base.corners(stated))
          entry.annotations.append(Instance(label, box, place))
      yield entry
  state.omit_many(path, doubtful, "detection", f"its confidence is under {to_detect:g}")


def _part(record: dict, key: str) -> dict:
  return field(record, key, dict) if record.get(key) else {}


def _thresholds(info: dict) -> tuple[float, float]:
  """Returns the least confidence of a detection and of a species: the file's own, or the usual."""
  name = PureWindowsPath(str(info.get("detector"))).name.lower()
  usual = next(threshold for sign, threshold in _THRESHOLDS.items() if re.search(sign, name))
  detector, classifier = _part(info, "detector_metadata"), _part(info, "classifier_metadata")
  return (
    number(detector.get("typical_detection_threshold", usual)),
    number(classifier.get("typical_classification_threshold", 0.5)),
  )


def _species(found: dict, species: dict, threshold: float) -> str | None:
  """Returns the classifier's first choice, if it is sure enough."""
  if not found.get("classifications"):
    return None
  best = field(found, "classifications", list)[0]
  if not isinstance(best, list) or len(best) != 2:
    raise InputError(f"its classification is not a category and a confidence: {best!r:.40}")
  return _named(species, best[0]) if number(best[1]) >= threshold else None


def _named(categories: dict, key: object) -> str:
  if str(key) not in categories:
    raise InputError(f"no category has the id {key!s:.40}")
  return str(categories[str(key)] or "")
