"""Every mark of an index in one file, which another index can take whole."""

from collections.abc import Sequence
from pathlib import Path

from comparative_sim.errors import InputError
from comparative_sim.export import destination
from comparative_sim.export.writing import Exported
from comparative_sim.index import marks
from comparative_sim.index.collection import Collection
from comparative_sim.storage import ownership, workdir

FILE = "marks.json"


def write(collection: Collection, out: Path, categories: Sequence[str] | None) -> Exported:
  """Writes the marks file. An earlier one that speaks of more is kept beside it."""
  written = [m for m in collection.marks() if categories is None or m.category in categories]
  kept = []
  with workdir.updating(out, replaces=[FILE], inputs=collection.roots) as staging:
    if not written:
      raise InputError("Nothing has been marked yet, so there is nothing to export.")
    collection.export_marks(staging / FILE, categories)
    is_unedited = ownership.read_hashes(out).get(FILE) == ownership.digest(out / FILE)
    if is_unedited and _subjects(out / FILE) - _subjects(staging / FILE):
      kept.append(destination.keep(out, FILE))
  return Exported(
    out / FILE,
    boxes=len(written),
    photographs=len({mark.digest for mark in written}),
    categories=tuple(dict.fromkeys(mark.category for mark in written)),
    kept=tuple(kept),
  )


def _subjects(path: Path) -> set[tuple[str, str | None]]:
  """Returns each category and picture on which the file has a mark, or takes one back."""
  entries = marks.read_document(path).entries
  return {(each.mark.category, each.pixels or each.mark.digest) for each in entries}
