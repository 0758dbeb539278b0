"""MegaDetector's batch format, as Timelapse reads it.

The specification is at https://lila.science/megadetector-output-format. Timelapse deletes its own
boxes of every file that is listed, so a file of which we know nothing is not listed.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from comparative_sim import names
from comparative_sim.export.contents import MOST_PREDICTED, Annotated, Contents, ExportedBox
from comparative_sim.index import frames, kinds
from comparative_sim.index.photographs import File
from comparative_sim.index.roots import Root
from comparative_sim.photos import images, videos

FILE, FOLDER = "megadetector.json", "megadetector"

# Timelapse renumbers any other detection categories one after another, and so merges some.
_KINDS = {kinds.ANIMAL: "1", kinds.PERSON: "2", kinds.VEHICLE: "3"}
_APPLIED = (3, 6, 8)  # The orientations that it heeds, and only in the file itself.
_FAILURE = "Failure image access"  # MegaDetector's words. Ours would give the file's whole path.
_TYPICAL = 0.5  # The confidence below which a box is hidden.
_INFO = {
  "format_version": "1.6",
  "detector": "comparative-sim",
  "detector_metadata": {
    "typical_detection_threshold": _TYPICAL,
    "conservative_detection_threshold": 0.1,
  },
  "classifier": "comparative-sim",
  "classifier_metadata": {"typical_classification_threshold": _TYPICAL},
}


def listed(photographs: Iterable[Annotated]) -> list[Annotated]:
  """One with only doubtful boxes would pass for empty, and so is left out unless it is."""
  return [
    each
    for each in photographs
    if each.is_empty
    or any(box.probability is None or box.probability >= _TYPICAL for box in each.annotations)
  ]


def write(folder: Path, contents: Contents) -> None:
  """Writes a file for each indexed folder, since Timelapse finds photographs under one."""
  shown = {each.photograph.number: each for each in contents.photographs}
  held = {name for each in shown.values() for name in each.answered}.union(contents.categories)
  # Timelapse refuses a classification that has the name of a detection category.
  species = {
    name: str(number + 1)
    for name, number in contents.class_numbers.items()
    if name in held and names.fold(name) not in _KINDS
  }
  written: dict[Path, list[dict[str, Any]]] = {folder / FILE: []}
  for file in contents.files:
    if entry := _entry(file, [shown[n] for n in file.photographs if n in shown], species):
      written.setdefault(_place(folder, file.root), []).append(entry)
  for path, entries in written.items():
    document = {
      "info": _INFO,
      "detection_categories": {number: kind for kind, number in _KINDS.items()},
      "classification_categories": {number: name for name, number in species.items()},
      "images": entries,
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document), "ascii")


def notes(folder: Path, contents: Contents) -> Iterator[str]:
  """Says which file is for which indexed folder, if there are several."""
  roots = dict.fromkeys(each.root for each in contents.files)
  if any(root.prefix for root in roots):
    places = ((root.path, _place(folder, root)) for root in roots)
    yield from (
      f"For the photographs in {path}, import {at}." for path, at in places if at.exists()
    )


def _place(folder: Path, root: Root) -> Path:
  return folder / FOLDER / f"{root.prefix[:-1]}.json" if root.prefix else folder / FILE


def _entry(file: File, shown: Sequence[Annotated], species: Mapping[str, str]) -> dict[str, Any]:
  """`shown` is the file's photograph, or some frames of its clip."""
  entry: dict[str, Any] = {"file": file.name}
  if videos.is_clip(file.name):
    entry["frame_rate"] = shown[0].photograph.frame_rate if shown else -1
    entry["frames_processed"] = sorted(each.photograph.frame or 0 for each in shown)
  if not file.photographs:
    return entry | {"detections": None, "failure": _FAILURE}
  detections = [found for each in shown for found in _detections(each, file.path, species)]
  is_known = detections or len(shown) == len(file.photographs)
  return entry | {"detections": detections} if is_known else {}


def _detections(shown: Annotated, path: Path, species: Mapping[str, str]) -> list[dict[str, Any]]:
  photograph = shown.photograph
  found: dict[object, dict[str, Any]] = {}
  if not shown.annotations:
    return []
  # The file is listed, so an animal that is left without a box would be erased.
  unboxed = [ExportedBox(name, photograph.whole, MOST_PREDICTED) for name in shown.unboxed]
  upright = seen = frames.Frame(photograph.size, None)
  if photograph.frame is None and photograph.path:
    upright = frames.Frame(photograph.size, images.header(photograph.path).orientation)
    recorded = images.header(path).without_sidecar
    seen = upright.turned(recorded if recorded in _APPLIED else 1)
  for place, each in enumerate([*shown.annotations, *unboxed]):
    confidence = (
      1.0 if each.probability is None else round(min(each.probability, MOST_PREDICTED), 4)
    )
    box, kind = frames.moved(each.box, upright, seen), kinds.of(each.category)
    sides = (seen.size or photograph.size) * 2
    detection: dict[str, Any] = {
      "category": _KINDS[kind],
      "conf": confidence,
      "bbox": [round(value / side, 7) for value, side in zip(box, sides, strict=True)],
      "source": each.source,
      "decision": each.decision,
      **({} if photograph.frame is None else {"frame_number": photograph.frame}),
    }
    # Several guesses at one box are one animal. The likeliest comes first.
    is_said = each.is_confirmed or each.category in shown.answered
    detection = found.setdefault(place if is_said else (kind, box), detection)
    if each.category in species:
      classification = [species[each.category], 1.0 if is_said else confidence]
      detection.setdefault("classifications", []).append(classification)
  return list(found.values())
