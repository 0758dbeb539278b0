"""MegaDetector's batch format, for Timelapse and AddaxAI.

The specification is at https://lila.science/megadetector-output-format.
"""

import json
from pathlib import Path

from comparative_sim.export.contents import Annotation, Contents

FILE = "megadetector.json"

# Those programs drop fields that they do not know, so a confidence of 1 must mean "confirmed".
_MOST_PREDICTED = 0.99


def write(folder: Path, contents: Contents) -> None:
  # The id 0 is reserved for empty photographs.
  ids = {name: str(contents.class_numbers[name] + 1) for name in contents.categories}
  images = [
    {
      "file": photograph.name,
      "detections": [_detection(each, ids[each.category], photograph.size) for each in annotations],
    }
    for photograph, annotations, *_ in contents.photographs
  ]
  thresholds = {"typical_detection_threshold": 0.5, "conservative_detection_threshold": 0.1}
  document = {
    "info": {
      "format_version": "1.6",
      "detector": "comparative-sim",
      "detector_metadata": thresholds,
    },
    "detection_categories": {number: name for name, number in ids.items()},
    "images": images,
  }
  (folder / FILE).write_text(json.dumps(document), "ascii")


def _detection(each: Annotation, category: str, size: tuple[int, int]) -> dict[str, object]:
  confidence = 1.0 if each.probability is None else min(each.probability, _MOST_PREDICTED)
  return {
    "category": category,
    "conf": round(confidence, 4),
    "bbox": [round(value / side, 7) for value, side in zip(each.box, size * 2, strict=True)],
    "source": each.source,
    "decision": each.decision,
  }
