"""What a person has said of whole photographs, and what that and the marks make known.

An answer confirms no box. A photograph has at most one full answer, which names all that it holds,
and one yes or no for each category. One that is taken back stays as a row, as a mark does.
"""

import collections
import functools
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.index import catalogue, categories, mark_table, photographs
from comparative_sim.index.catalogue import Database
from comparative_sim.index.mark_table import StoredMark
from comparative_sim.index.marks import RIGHT, WITHDRAWN, Answer
from comparative_sim.index.roots import Roots

EMPTY = "empty"  # As a name in an answer, it stands for no name.
FULL = 0  # In place of the category that an answer is about.


class Known(NamedTuple):
  """What the answers and marks say of one photograph."""

  holds: frozenset[str]
  lacks: frozenset[str]  # Those that were denied by name. See also `is_complete`.
  is_complete: bool  # It holds nothing but `holds`.
  changed: int  # Milliseconds since 1970 in UTC.
  digest: str

  def says(self, category: str) -> bool | None:
    """Returns whether the photograph holds the category, or None if that is not known."""
    if category in self.holds:
      return True
    return False if self.is_complete or category in self.lacks else None


class StoredAnswer(NamedTuple):
  """A row of the table of answers."""

  photograph: int
  about: int  # A category, or FULL.
  holds: tuple[int, ...] | None  # In rising order. None: it was taken back.
  changed: int

  @property
  def stands(self) -> bool:
    return self.holds is not None

  def says(self, category: int) -> bool | None:
    is_silent = self.holds is None or self.about not in (FULL, category)
    return None if is_silent else category in (self.holds or ())


Statement = StoredAnswer | StoredMark  # Anything that a person has said of a photograph.


def statements(database: Database, photograph: int) -> list[Statement]:
  """Returns the answers and marks that stand on a photograph, the oldest first."""
  marks = mark_table.select(database, photograph=photograph)
  rows: list[Statement] = [*select(database, photograph), *marks]
  return sorted((row for row in rows if row.stands), key=lambda row: row.changed)


def undated(row: Statement) -> Statement:
  """Returns only what it says."""
  if isinstance(row, StoredMark):
    return StoredMark(None, row.category, row.photograph, row.box, row.verdict, 0, "")
  return row._replace(changed=0)


def without_empty(given: str | Iterable[str]) -> tuple[str, ...]:
  return tuple(name for name in categories.listed(given) if names.fold(name) != EMPTY)


def select(database: Database, photograph: int | None = None) -> list[StoredAnswer]:
  """Returns the rows of one photograph or of all, the oldest first."""
  condition, values = ("WHERE photograph = ?", [photograph]) if photograph else ("", [])
  rows = database.execute(
    f"SELECT photograph, about, holds, changed FROM answers {condition} ORDER BY changed, number",
    values,
  )
  return [StoredAnswer(number, about, _numbers(holds), at) for number, about, holds, at in rows]


def as_answers(database: Database, roots: Roots, rows: Sequence[StoredAnswer]) -> list[Answer]:
  named = categories.names_by_number(database)
  return [
    Answer(
      digest=record.digest.hex(),
      categories=None if row.holds is None else tuple(named[number] for number in row.holds),
      about=named.get(row.about),
      image=photo.id if photo else record.label,
      changed=row.changed,
      photograph=record.number if record.was_indexed else None,
      frame=photo.frame if photo else None,
    )
    for row in rows
    for record in [photographs.record(database, row.photograph)]
    for photo in [photographs.photo(database, roots, record)]
  ]


def store(database: Database, row: StoredAnswer) -> None:
  """Replaces the photograph's answer to the same question."""
  holds = None if row.holds is None else json.dumps(sorted(set(row.holds)))
  catalogue.insert(database, "answers", **row._asdict() | {"holds": holds})


def merge(database: Database, new: StoredAnswer) -> bool:
  """Stores an answer from elsewhere, unless one as late is there. Returns whether it did."""
  rows = select(database, new.photograph)
  if any(row.about == new.about and row.changed >= new.changed for row in rows):
    return False
  store(database, new)
  return True


def settle(database: Database, photograph: int) -> None:
  """Takes back what a later answer about the photograph has overruled."""
  standing = [row for row in select(database, photograph) if row.stands]
  full = next((row for row in standing if row.about == FULL), None)
  for row in standing:
    if full and row.changed < full.changed:
      store(database, row._replace(holds=None, changed=full.changed))
  if not standing or not (marks := mark_table.select(database, photograph=photograph)):
    return
  size = photographs.record(database, photograph).frame.size
  for mark in marks:
    is_right = mark.verdict == RIGHT
    if mark.stands and (is_right or mark.box == (0, 0, *(size or ()))):
      against = (row for row in standing if row.says(mark.category) is (not is_right))
      if (moment := max((row.changed for row in against), default=0)) > mark.changed:
        mark_table.store(database, mark._replace(verdict=WITHDRAWN, changed=moment))


def known(database: Database) -> dict[int, Known]:
  """Returns what is known of the photographs that have a file. The latest statement stands."""
  named = categories.names_by_number(database)
  rows = database.execute(
    "SELECT photograph, lower(hex(digest)), about, holds, changed FROM ("
    "  SELECT photograph, about, holds, changed FROM answers WHERE holds IS NOT NULL UNION ALL"
    "  SELECT photograph, category, iif(verdict = :right, json_array(category), '[]'), changed"
    "  FROM marks JOIN photographs ON photograph = photographs.number WHERE verdict = :right"
    "  OR (verdict != :withdrawn AND box = printf('[0, 0, %d, %d]', width, height))"
    ") JOIN photographs ON photograph = photographs.number WHERE file ORDER BY changed",
    {"right": RIGHT, "withdrawn": WITHDRAWN},
  )

  @functools.cache
  def after(
    holds: frozenset[str], lacks: frozenset[str], is_complete: bool, about: int, said: str
  ) -> tuple[frozenset[str], frozenset[str], bool]:
    given = frozenset(named[number] for number in _numbers(said) or ())
    if about == FULL:
      return given, frozenset(), True
    if given:
      return holds | given, lacks - given, is_complete
    # What was taken for a fox and is none is something else, and not nothing.
    denied = {named[about]}
    return holds - denied, lacks | denied, is_complete and not holds & denied

  found: dict[int, Known] = {}
  nothing = Known(frozenset(), frozenset(), False, 0, "")
  for number, digest, about, said, changed in rows:
    state = after(*found.get(number, nothing)[:3], about, said)
    found[number] = Known(*state, changed, digest)
  return found


def move_category(database: Database, old: int, new: int) -> None:
  """Makes the answers about one category count for another. A yes for either is a yes."""
  by_photograph = collections.defaultdict(list)
  for row in select(database):
    by_photograph[row.photograph].append(row)
  database.execute("DELETE FROM answers WHERE about = ?", [old])
  for rows in by_photograph.values():
    moved = [
      row._replace(
        about=new if row.about == old else row.about,
        holds=row.holds and tuple(new if each == old else each for each in row.holds),
      )
      for row in rows
    ]
    for row, each in zip(rows, moved, strict=True):
      if row.about == FULL and each != row:
        store(database, each)
    if any(row.about == old for row in rows):
      asked = (row for row in moved if row.about == new)
      store(database, max(asked, key=lambda row: (bool(row.holds), row.stands, row.changed)))


def delete_category(database: Database, category: int) -> None:
  """A full answer that named it becomes a yes for each other name, and so never says "empty"."""
  for row in select(database):
    if row.about == FULL and category in (row.holds or ()):
      database.execute(
        "DELETE FROM answers WHERE photograph = ? AND (about = ? OR changed <= ?)",
        [row.photograph, FULL, row.changed],
      )
      for other in row.holds or ():
        merge(database, row._replace(about=other, holds=(other,)))
  database.execute("DELETE FROM answers WHERE about = ?", [category])


def move_photograph(database: Database, old: int, new: int) -> None:
  rows = select(database, old)
  database.execute("DELETE FROM answers WHERE photograph = ?", [old])
  for row in rows:
    merge(database, row._replace(photograph=new))
  settle(database, new)


@functools.lru_cache(2**12)
def _numbers(text: str | None) -> tuple[int, ...] | None:
  return None if text is None else tuple(json.loads(text))
