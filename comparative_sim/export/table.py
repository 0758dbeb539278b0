"""A CSV table with a row for each box."""

from collections.abc import Sequence
from pathlib import Path

from comparative_sim.annotations import sheets
from comparative_sim.export.contents import Contents, ExportedBox, Original

FILE = "annotations.csv"

_COLUMNS = ("image", "name", "x", "y", "width", "height")
_WITH_PREDICTIONS = (*_COLUMNS, "probability", "decision", "source", "time", "camera")


def write(folder: Path, contents: Contents) -> None:
  header = _WITH_PREDICTIONS if contents.has_predictions else _COLUMNS
  boxes = [(each.photograph, box) for each in contents.photographs for box in each.annotations]
  rows = [_row(*each)[: len(header)] for each in boxes]
  write_rows(folder / FILE, header, rows, [photograph for photograph, _ in boxes])


def write_rows(
  path: Path, header: Sequence[str], rows: Sequence[list[object]], of: Sequence[Original]
) -> None:
  """Writes a row for each photograph. If any is of a clip, a last column says which frame."""
  if any(each.frame is not None for each in of):
    header = [*header, "frame"]
    rows = [[*row, each.frame] for row, each in zip(rows, of, strict=True)]
  sheets.write_csv(path, header, rows)


def _row(photograph: Original, each: ExportedBox) -> list[object]:
  probability = 1.0 if each.probability is None else round(each.probability, 4)
  judgement = (probability, each.decision, each.source)
  return [photograph.name, each.category, *each.box, *judgement, photograph.time, photograph.camera]
