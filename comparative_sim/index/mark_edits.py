"""What a person does to marks and categories, each checked, within the caller's transaction."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.index import (
  answers,
  catalogue,
  categories,
  crops,
  frames,
  identities,
  mark_table,
  marks,
  photographs,
)
from comparative_sim.index.catalogue import Database
from comparative_sim.index.categories import Query
from comparative_sim.index.mark_table import StoredMark
from comparative_sim.index.marks import WITHDRAWN, Crop, Mark
from comparative_sim.index.photographs import Record
from comparative_sim.index.pictures import Identity, Source
from comparative_sim.index.roots import Roots
from comparative_sim.photos.regions import Box


class Change(NamedTuple):
  """One mark as the caller last saw it, and as it should be. None: there is no mark.

  Only their category, digest, box, verdict and id are read. To undo a change, swap the two.
  """

  before: Mark | None
  after: Mark | None


class Stale(InputError):
  """Someone has changed a mark since the caller saw it."""

  def __init__(self, current: Sequence[Mark], subject: str = "mark"):
    super().__init__(f"That {subject} has been changed elsewhere, so it was left as it is now.")
    self.current = list(current)  # The category's marks on that photograph.


class Renamed(NamedTuple):
  """What a renaming did."""

  category: str
  merged: bool  # Whether there was a category of that name already.
  moved: int  # Marks of the old category.
  conflicts: list[tuple[Mark, Mark]]  # A mark that stands, and an earlier one that it contradicts.


class OutsideExample(NamedTuple):
  """A picture from outside the index, ready to be kept."""

  digest: bytes
  identity: Identity
  box: Box
  verdict: str
  crop: Crop

  @classmethod
  def of(cls, source: Source, box: Sequence[int] | None, verdict: str) -> "OutsideExample":
    identity = source.identity()
    size = identity.frame.size or (0, 0)
    inside = checked((0, 0, *size) if box is None else box, verdict, size)
    return cls(source.digest, identity, inside, verdict, crops.cut(source, size, inside, True))


def ask(database: Database, query: Query) -> None:
  number, known = categories.enter(database, query.category)
  new = dataclasses.replace(query, category=known.category)
  if query.category != known.category and not known.is_bare and new != known:
    raise InputError(
      f"{query.category!r} and {known.category!r} count as one name, and {known.category!r} has "
      "other words. To change those, spell it so. For a second category, choose another name."
    )
  categories.store(database, number, new)


def rename(database: Database, roots: Roots, old: str, new: str) -> Renamed:
  source, name = categories.known(database, old), Query(new).category
  rows = [row for row in mark_table.select(database, category=source.number) if row.stands]
  target = categories.find(database, name)
  merged, conflicts = bool(target and target.number != source.number), []
  if target and merged:
    pairs = mark_table.move_category(database, source.number, target.number)
    for kept, dropped in (mark_table.as_marks(database, roots, pair) for pair in pairs):
      conflicts.append((kept, dropped))
    answers.move_category(database, source.number, target.number)
    catalogue.update(database, "categories", target.number, notes=None)
    words = target.query.merging(source.query)
    name, number = target.query.category, target.number
  else:
    words, number = source.query, source.number
  words = dataclasses.replace(words, category=name)
  target = categories.store(database, number, words)
  categories.redirect(database, source, target)
  mark_table.respell(database, number, name)
  if merged:
    categories.unlist(database, source.number)
  for other, query in categories.every(database):
    if other != number and (changed := query.renaming(source.query.category, name)) != query:
      categories.store(database, other, changed)
  return Renamed(name, merged, len(rows), conflicts)


def forget(database: Database, category: int) -> None:
  mark_table.delete_category(database, category)
  answers.delete_category(database, category)
  categories.unlist(database, category)


def mark(
  database: Database, category: str, record: Record, box: Sequence[int], verdict: str
) -> StoredMark:
  spelling, inside = Query(category).category, checked(box, verdict, record.frame.size)
  number = categories.enter(database, spelling).number
  moment = mark_table.next_moment(database, record.number)
  new = StoredMark(None, number, record.number, inside, verdict, moment, spelling)
  for row in mark_table.rivals(database, new):
    given = Mark(spelling, record.name, None, inside, verdict)
    marks.refuse_other_spelling(given, row.spelling, row.verdict)
  return mark_table.put(database, new)


def add_example(database: Database, category: str, example: OutsideExample) -> StoredMark:
  pixels, frame, *_ = example.identity
  number = identities.identify(database, example.digest, pixels, frame, "")
  record = photographs.record(database, number)
  box = frames.moved(example.box, frame, record.frame)
  crops.store(database, number, box, crops.moved(example.crop, frame, record.frame))
  return mark(database, category, record, box, example.verdict)


def change(
  database: Database, mark_id: int, box: Sequence[int] | None, verdict: str | None
) -> StoredMark:
  old = _standing(database, mark_id)
  return mark_table.put(
    database, _changed(database, old, old.box if box is None else box, verdict or old.verdict)
  )


def unmark(database: Database, mark_id: int) -> None:
  old = _standing(database, mark_id)
  moment = mark_table.next_moment(database, old.photograph)
  mark_table.store(database, old._replace(verdict=WITHDRAWN, changed=moment))


def apply(database: Database, roots: Roots, wanted: Change) -> StoredMark | None:
  """Makes a change unless newer work is there. One that is in place already succeeds."""
  before, after = wanted
  if not (named := after or before):
    return None
  category, record = (
    categories.find(database, named.category),
    photographs.find(database, named.digest),
  )
  if not record:
    raise InputError("That photograph is not in the index. Search again.")
  if not category:
    raise Stale([])
  rows = mark_table.select(database, category=category.number, photograph=record.number)
  standing = [row for row in rows if row.stands]

  def matching(mark: Mark | None) -> StoredMark | None:
    state = mark and (tuple(mark.box), mark.verdict)
    return next((row for row in standing if (row.box, row.verdict) == state), None)

  def stale() -> Stale:
    return Stale(mark_table.as_marks(database, roots, standing))

  moment, name = mark_table.next_moment(database, record.number), category.query.category
  box = checked(named.box, named.verdict, record.frame.size)
  blank = StoredMark(None, category.number, record.number, box, named.verdict, moment, name)
  old = matching(before)
  if not old and (done := matching(after)):
    return done
  if before and not old:
    if after or mark_table.rivals(database, blank) or before.id in [r.number for r in standing]:
      raise stale()
    return None
  if not after:
    unmark(database, old.number if old and old.number else 0)
    return None
  removed = next((r for r in rows if r.box == box and not r.stands and not r.moved_to), None)
  new = _changed(
    database, old or blank._replace(number=removed and removed.number), box, after.verdict
  )
  if not old and not record.file and not removed and not crops.stored(database, record.number, box):
    raise InputError("That photograph is not in the index. Search again.")
  if mark_table.rivals(database, new):
    raise stale()
  return mark_table.put(database, new)


def without_crops(database: Database) -> list[StoredMark]:
  """Returns the marks on indexed photographs that have no crop of their own."""
  rows = database.execute(
    "SELECT marks.number FROM marks JOIN photographs ON photograph = photographs.number "
    "WHERE file AND verdict != ? AND NOT EXISTS "
    "(SELECT 1 FROM crops WHERE crops.photograph = marks.photograph AND crops.box = marks.box)",
    [WITHDRAWN],
  )
  return [row for (n,) in rows.fetchall() for row in mark_table.select(database, number=n)]


def _standing(database: Database, mark_id: int) -> StoredMark:
  if not (found := mark_table.with_id(database, mark_id)) or not found.stands:
    raise InputError(f"There is no mark {mark_id}. It may have been taken back.")
  return found


def _changed(database: Database, old: StoredMark, box: Sequence[int], verdict: str) -> StoredMark:
  record = photographs.record(database, old.photograph)
  inside = checked(box, verdict, record.frame.size)
  if inside != old.box and not record.file and not crops.stored(database, record.number, inside):
    raise InputError("That picture is not in an indexed folder, so its box cannot be moved there.")
  moment = mark_table.next_moment(database, old.photograph)
  return old._replace(box=inside, verdict=verdict, changed=moment)


def checked(box: Sequence[int], verdict: str, size: tuple[int, int] | None) -> Box:
  if verdict not in marks.VERDICTS:
    raise InputError(f"A verdict is one of {', '.join(marks.VERDICTS)}; got {verdict!r}.")
  values = np.asarray(box).tolist()
  is_box = marks.are_pixels(values, [0, 0, 1, 1])
  if not is_box or (size and np.any(np.add(values[:2], values[2:]) > size)):
    inside = f"the {size[0]} x {size[1]} picture" if size else "the picture"
    raise InputError(
      f"A box is (x, y, width, height) in whole pixels, inside {inside}; got {values}."
    )
  x, y, width, height = map(int, values)
  return x, y, width, height
