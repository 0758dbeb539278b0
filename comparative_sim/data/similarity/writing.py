"""Writes a similarity table in the form that `reading.read` takes."""

from pathlib import Path

from comparative_sim.data import sheets
from comparative_sim.data.similarity.table import GENERAL, Likeness, Table


def write(table: Table, path: Path) -> None:
  """Writes a row for each category and aspect. Optional columns appear only if they are used."""
  rows = [
    {
      "category": category.name,
      "aspect": aspect,
      "similar": "; ".join(likeness.similar),
      "dissimilar": "; ".join(likeness.dissimilar),
      "type": category.type if i == 0 else "",
      "description": category.description if i == 0 else "",
    }
    for category in table
    for i, (aspect, likeness) in enumerate((category.aspects or {GENERAL: Likeness(())}).items())
  ]
  used = [key for key in ("dissimilar", "type", "description") if any(row[key] for row in rows)]
  header = ["category", "aspect", "similar", *used]
  sheets.write_csv(path, header, ([row[column] for column in header] for row in rows))
