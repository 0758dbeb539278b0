"""The marks in the catalogue, and the one rule for them: on each object, the latest stands.

A mark that is taken back stays as a row with the verdict "withdrawn", and so does the old box of
one that is moved. That is how an older judgement is known to be older when it comes again.
"""

import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from comparative_sim.evaluation import boxes as geometry
from comparative_sim.index import catalogue, categories, crops, frames, photographs
from comparative_sim.index.catalogue import Database
from comparative_sim.index.frames import Frame
from comparative_sim.index.marks import RIGHT, WITHDRAWN, Crop, Mark
from comparative_sim.index.roots import Roots
from comparative_sim.photos.regions import Box

SAME_OBJECT = 0.6  # Boxes whose IoU is above this are on one object.


class StoredMark(NamedTuple):
  """A row of the table of marks."""

  number: int | None  # The mark's id.
  category: int
  photograph: int
  box: Box
  verdict: str
  changed: int
  spelling: str
  moved_to: int | None = None

  @property
  def stands(self) -> bool:
    return self.verdict != WITHDRAWN


def select(database: Database, **equal: int) -> list[StoredMark]:
  """Returns the rows with those values, in the order in which they were made."""
  condition = " AND ".join(f"{column} = :{column}" for column in equal) or "1"
  rows = database.execute(f"SELECT * FROM marks WHERE {condition} ORDER BY number", equal)
  return [
    StoredMark(
      number, category, photograph, tuple(json.loads(box)), verdict, at, json.loads(name), to
    )
    for number, category, photograph, box, verdict, at, name, to in rows
  ]


def with_id(database: Database, mark_id: Any) -> StoredMark | None:
  is_possible = isinstance(mark_id, int | np.integer) and 0 < mark_id < 2**63
  return next(iter(select(database, number=int(mark_id))), None) if is_possible else None


def as_marks(database: Database, roots: Roots, rows: Sequence[StoredMark]) -> list[Mark]:
  names = categories.names_by_number(database)
  records = {n: photographs.record(database, n) for n in {row.photograph for row in rows}}
  photos = {n: photographs.photo(database, roots, record) for n, record in records.items()}
  return [
    Mark(
      category=names[row.category],
      image=photo.id if photo else record.label,
      path=photo.path if photo else None,
      box=row.box,
      verdict=row.verdict,
      size=record.frame.size,
      digest=record.digest.hex(),
      id=row.number,
      changed=row.changed,
      photograph=record.number if record.was_indexed else None,
      frame=photo.frame if photo else None,
    )
    for row in rows
    for record, photo in [(records[row.photograph], photos[row.photograph])]
  ]


def on_object(database: Database, new: StoredMark) -> list[StoredMark]:
  """Returns the category's other rows on the same object, the withdrawn ones too."""
  rows = select(database, photograph=new.photograph, category=new.category)
  rows = [row for row in rows if row.number != new.number]
  boxes = np.array([row.box for row in rows], int).reshape(-1, 4)
  is_same = geometry.iou(boxes, np.array(new.box)) > SAME_OBJECT
  # A rough box that was corrected may no longer overlap its new place by much.
  is_near = geometry.overlapping(boxes, np.array(new.box))
  corrected = {row.moved_to for row in rows if row.box == new.box}
  return [
    row
    for row, same, near in zip(rows, is_same, is_near, strict=True)
    if same or (near and row.number in corrected)
  ]


def rivals(database: Database, new: StoredMark) -> list[StoredMark]:
  """Returns the marks that `new` would replace."""
  return [row for row in on_object(database, new) if row.stands]


def of_other_categories(database: Database, new: StoredMark) -> list[StoredMark]:
  """Returns the right marks that other categories have on the same object."""
  rows = select(database, photograph=new.photograph)
  rows = [row for row in rows if row.verdict == RIGHT and row.category != new.category]
  boxes = np.array([row.box for row in rows], int).reshape(-1, 4)
  return list(itertools.compress(rows, geometry.iou(boxes, np.array(new.box)) > SAME_OBJECT))


def next_moment(database: Database, photograph: int) -> int:
  """Returns the present, or later if that is needed to follow all that is said of a photograph."""
  (latest,) = database.execute(
    "SELECT coalesce(max(changed), 0) FROM (SELECT changed FROM marks WHERE photograph = :number "
    "UNION ALL SELECT changed FROM answers WHERE photograph = :number)",
    {"number": photograph},
  ).fetchone()
  return max(catalogue.now(), int(latest) + 1)


def put(database: Database, new: StoredMark) -> StoredMark:
  """Stores a judgement in place of those on its object. With a number, it changes that mark."""
  others = rivals(database, new)
  if new.number is None and new.stands and others:
    heir = next((row for row in others if row.box == new.box), others[0])
    others.remove(heir)
    new = new._replace(number=heir.number)
  for row in others:
    if row.box == new.box and not new.stands:
      new = new._replace(number=row.number)
    else:
      _write(database, row._replace(verdict=WITHDRAWN, changed=new.changed))
  old = with_id(database, new.number)
  remember(database, new := _write(database, new))
  if old and old.box != new.box:
    left = old._replace(number=None, verdict=WITHDRAWN, changed=new.changed, moved_to=new.number)
    _write(database, left)
  return new


def merge(database: Database, new: StoredMark, wins_ties: bool = False) -> bool:
  """Stores a judgement from elsewhere, unless a later one is there. Returns whether it did."""
  rows = on_object(database, new)
  same_box = next((row for row in rows if row.box == new.box), None)
  # A box that is moved leaves one row and makes another, both at the same moment.
  tied = [row for row in rows if row.changed == new.changed and (row.stands or row is same_box)]
  is_beaten = not wins_ties or (not new.stands and any(row is not same_box for row in tied))
  if any(row.changed > new.changed for row in rows) or (tied and is_beaten):
    if not same_box:  # So that an even older judgement, which overlaps only this one, loses too.
      _write(database, new._replace(verdict=WITHDRAWN))
    remember(database, new)
    return False
  put(database, new)
  return True


def was_given(database: Database, new: StoredMark) -> bool:
  """Tells whether that verdict on that box has been seen before."""
  found = database.execute(
    "SELECT 1 FROM verdicts WHERE photograph = ? AND category = ? AND box = ? AND verdict = ?",
    [new.photograph, new.category, json.dumps(new.box), new.verdict],
  )
  return bool(found.fetchone())


def remember(database: Database, row: StoredMark) -> None:
  database.execute(
    "INSERT OR IGNORE INTO verdicts (photograph, category, box, verdict) VALUES (?, ?, ?, ?)",
    [row.photograph, row.category, json.dumps(row.box), row.verdict],
  )


def store(database: Database, row: StoredMark) -> None:
  """Stores a row as it is, whatever else is on its object."""
  remember(database, _write(database, row))


def move_category(database: Database, old: int, new: int) -> list[tuple[StoredMark, StoredMark]]:
  """Gives all marks of one category to another, under their ids.

  What one side took back is no reason to remove the other side's mark.

  Returns:
    Each mark that stands, with one of another verdict on the same object that has given way.
  """
  database.execute("UPDATE OR REPLACE verdicts SET category = ? WHERE category = ?", [new, old])
  rows = [row._replace(category=new) for row in select(database, category=old)]
  arrivals, conflicts = {row.number for row in rows}, []
  database.execute("DELETE FROM marks WHERE category = ?", [old])
  for row in rows:
    there = [each for each in on_object(database, row) if each.number not in arrivals]
    standing = [each for each in [*there, row] if each.stands]
    if not standing:
      merge(database, row)
    if not row.stands:
      continue
    kept = max(standing, key=lambda each: each.changed)
    conflicts += [(kept, each) for each in standing if each.verdict != kept.verdict]
    latest = max(each.changed for each in [*there, row])
    for each in [*there, row]:
      if each is not kept:
        _write(database, each._replace(verdict=WITHDRAWN))
    _write(database, kept._replace(changed=latest))
  return conflicts


def respell(database: Database, category: int, name: str) -> None:
  database.execute("UPDATE marks SET spelling = ? WHERE category = ?", [json.dumps(name), category])


def move_photograph(database: Database, old: int, source: Frame, new: int, target: Frame) -> None:
  """Restates all that is kept of one photograph's boxes, for another photograph or frame."""

  def moved(box: str) -> str:
    return json.dumps(frames.moved(tuple(json.loads(box)), source, target))

  def taken(table: str, columns: str) -> list[Any]:
    rows = database.execute(f"SELECT {columns} FROM {table} WHERE photograph = ?", [old]).fetchall()
    database.execute(f"DELETE FROM {table} WHERE photograph = ?", [old])
    return rows

  rows = select(database, photograph=old)
  database.execute("DELETE FROM marks WHERE photograph = ?", [old])
  enter = merge if select(database, photograph=new) else _write
  for row in rows:
    enter(database, row._replace(photograph=new, box=frames.moved(row.box, source, target)))
  for category, box, verdict in taken("verdicts", "category, box, verdict"):
    values = {"category": category, "box": moved(box), "verdict": verdict}
    catalogue.insert(database, "verdicts", photograph=new, **values)
  for box, region, jpeg in taken("crops", "box, region, jpeg"):
    crop = crops.moved(Crop(jpeg, tuple(json.loads(region))), source, target)
    crops.store(database, new, tuple(json.loads(moved(box))), crop)
  for box, fingerprint, record in taken("descriptions", "box, fingerprint, record"):
    if source.orientation in (None, target.orientation):
      values = {"box": moved(box), "fingerprint": fingerprint, "record": record}
      catalogue.insert(database, "descriptions", photograph=new, **values)


def delete_category(database: Database, category: int) -> None:
  """Leaves no trace of its marks, and no crop of a photograph that has no others."""
  for table in ("marks", "verdicts"):
    database.execute(f"DELETE FROM {table} WHERE category = ?", [category])
  for table in ("crops", "descriptions"):
    database.execute(f"DELETE FROM {table} WHERE photograph NOT IN (SELECT photograph FROM marks)")


def _write(database: Database, row: StoredMark) -> StoredMark:
  """Replaces the row with its number, and any on the very same box."""
  values = row._asdict() | {"box": json.dumps(row.box), "spelling": json.dumps(row.spelling)}
  return row._replace(number=catalogue.insert(database, "marks", **values))
