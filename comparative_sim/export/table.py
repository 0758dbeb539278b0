"""A CSV table with a row for each box."""

from pathlib import Path

from comparative_sim.annotations import sheets
from comparative_sim.export.contents import Annotation, Contents, Photograph

FILE = "annotations.csv"

_COLUMNS = ("image", "name", "x", "y", "width", "height")
_WITH_PREDICTIONS = (*_COLUMNS, "probability", "decision", "source", "time", "camera")


def write(folder: Path, contents: Contents) -> None:
  header = _WITH_PREDICTIONS if contents.has_predictions else _COLUMNS
  rows = (
    _row(each.photograph, annotation)[: len(header)]
    for each in contents.photographs
    for annotation in each.annotations
  )
  sheets.write_csv(folder / FILE, header, rows)


def _row(photograph: Photograph, each: Annotation) -> list[object]:
  probability = 1.0 if each.probability is None else round(each.probability, 4)
  judgement = (probability, each.decision, each.source)
  return [photograph.name, each.category, *each.box, *judgement, photograph.time, photograph.camera]
