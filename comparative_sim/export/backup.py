"""Every mark and answer of an index in one file, which another index can take whole."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from comparative_sim.errors import InputError
from comparative_sim.export import destination, people
from comparative_sim.export.writing import Exported
from comparative_sim.index import marks
from comparative_sim.index.collection import Collection
from comparative_sim.storage import ownership, workdir

FILE = "marks.json"
_NOTHING = "Nothing has been marked yet, so there is nothing to export."


def write(
  collection: Collection, out: Path, categories: Sequence[str] | None, keep_people: bool = False
) -> Exported:
  """Writes the marks file. An earlier one that holds anything else is kept beside it."""
  kept = []
  with workdir.updating(out, replaces=[FILE], inputs=collection.roots) as staging:
    if not (collection.queries() or collection.known()):
      raise InputError(_NOTHING)
    private = set() if keep_people else with_people(collection, categories)
    collection.export_marks(staging / FILE, categories, private)
    document = marks.read_document(staging / FILE)
    written = [each.mark for each in document.entries if each.mark.verdict != marks.WITHDRAWN]
    answers = [each.answer for each in document.answers if each.answer.categories is not None]
    if not (written or answers):
      raise InputError(_NOTHING)
    is_unedited = ownership.read_hashes(out).get(FILE) == ownership.digest(out / FILE)
    if is_unedited and _would_be_lost(out / FILE, document, collection.has_exported(out / FILE)):
      kept.append(destination.keep(out, FILE))
  named = (name for answer in answers for name in answer.categories or ())
  return Exported(
    out / FILE,
    boxes=len(written),
    photographs=len({mark.digest for mark in written} | {each.digest for each in answers}),
    categories=tuple(dict.fromkeys([*(mark.category for mark in written), *named])),
    kept=tuple(kept),
    answers=len(answers),
    people=len(private),
  )


def with_people(collection: Collection, categories: Sequence[str] | None) -> set[int]:
  """Returns the marked photographs, by number, whose marks are written without their crops."""
  every = collection.marks()
  marked = {m.photograph for m in every if categories is None or m.category in categories}
  if not marked or people.are_wanted(collection, categories):
    return set()
  return {number for number in people.shown(collection, marked) if number in marked}


def _would_be_lost(path: Path, new: marks.Document, is_own: bool) -> bool:
  """The index's own earlier file may differ where it was corrected. Another index's may not."""
  if not path.is_file():
    return False
  try:
    earlier = marks.read_document(path)
  except InputError:  # It may be of a later format.
    return True
  has_other_words = not is_own and not set(earlier.queries) <= set(new.queries)
  return has_other_words or bool(_contents(earlier, is_own) - _contents(new, is_own))


def _contents(document: marks.Document, only_subjects: bool) -> set[Hashable]:
  """Returns the categories and pictures of which the file speaks, and perhaps what it says."""
  found: set[Hashable] = {query.category for query in document.queries if only_subjects}
  for mark, pixels, _, crop, _ in document.entries:
    said = () if only_subjects else (mark.box, mark.verdict, bool(crop))
    found.add((mark.category, pixels or mark.digest, *said))
  for answer, pixels, *_ in document.answers:
    found.add((pixels or answer.digest, answer.about, () if only_subjects else answer.categories))
  return found
