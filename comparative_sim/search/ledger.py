"""The queries and marks that an index keeps. Each change is on the disk when its call returns."""

import dataclasses
import json
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.data.regions import Box
from comparative_sim.errors import InputError
from comparative_sim.index.marks import Mark
from comparative_sim.search.catalogue import Catalogue
from comparative_sim.search.query import Query


class Judged(NamedTuple):
  """A mark with its box's row, so that learning needs no photograph."""

  mark: Mark
  row: bytes


def queries(catalogue: Catalogue) -> dict[str, Query]:
  """Returns the queries by folded category, oldest first."""
  with catalogue.connected() as database:
    stored = database.execute("SELECT key, query FROM queries ORDER BY rowid").fetchall()
  return {json.loads(key): Query(**json.loads(text)) for key, text in stored}


def store_query(catalogue: Catalogue, query: Query) -> None:
  with catalogue.connected() as database:
    database.execute(
      "INSERT INTO queries VALUES (?, ?) ON CONFLICT DO UPDATE SET query = excluded.query",
      [_key(query.category), json.dumps(dataclasses.asdict(query))],
    )


def delete_query(catalogue: Catalogue, category: str) -> None:
  """Its marks go with it."""
  with catalogue.connected() as database:
    database.execute("DELETE FROM queries WHERE key = ?", [_key(category)])


def judged(catalogue: Catalogue, category: str | None = None) -> list[Judged]:
  """Returns one category's marks, or all, in the order in which they were made."""
  return _select(catalogue, *(("key = ?", _key(category)) if category is not None else ("?", 1)))


def one(catalogue: Catalogue, mark_id: int) -> Judged:
  if not (0 <= mark_id < 2**63 and (found := _select(catalogue, "id = ?", mark_id))):
    raise InputError(f"There is no mark {mark_id}. It may have been taken back.")
  return found[0]


def store_mark(
  catalogue: Catalogue, mark: Mark, row: bytes, thumbnail: bytes | None = None
) -> Mark:
  """Stores the mark, in place of one on the same box. With an id, it changes that mark."""
  key, box = _key(mark.category), json.dumps(mark.box)
  with catalogue.connected() as database:
    query = json.dumps(dataclasses.asdict(Query(mark.category)))
    database.execute("INSERT OR IGNORE INTO queries VALUES (?, ?)", [key, query])
    if mark.id is not None:
      database.execute(
        "UPDATE OR REPLACE marks SET box = ?, verdict = ?, row = ? WHERE id = ?",
        [box, mark.verdict, row, mark.id],
      )
    number = (
      mark.id
      or database.execute(
        "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET verdict = excluded.verdict RETURNING id",
        [key, mark.digest, box, json.dumps(mark.size), mark.verdict, row, thumbnail],
      ).fetchall()[0][0]
    )
  return one(catalogue, number).mark


def store_row(catalogue: Catalogue, mark: Mark, row: bytes) -> None:
  """Replaces the mark's row, unless its box has been changed meanwhile."""
  with catalogue.connected() as database:
    values = [row, mark.id, json.dumps(mark.box)]
    database.execute("UPDATE marks SET row = ? WHERE id = ? AND box = ?", values)


def delete_mark(catalogue: Catalogue, mark_id: int) -> None:
  with catalogue.connected() as database:
    database.execute("DELETE FROM marks WHERE id = ?", [mark_id])


def thumbnail(catalogue: Catalogue, mark_id: int) -> bytes | None:
  with catalogue.connected() as database:
    found = database.execute("SELECT thumbnail FROM marks WHERE id = ?", [mark_id]).fetchone()
  return found and found[0]


def _key(category: str) -> str:
  return json.dumps(names.fold(category))  # SQLite takes no lone surrogate, and JSON escapes it.


def _select(catalogue: Catalogue, condition: str, value: object) -> list[Judged]:
  with catalogue.connected() as database:
    records = database.execute(
      "SELECT id, query, digest, box, size, verdict, row, thumbnail IS NOT NULL "
      f"FROM marks JOIN queries USING (key) WHERE {condition} ORDER BY id",
      [value],
    ).fetchall()
  entries = catalogue.entries("digest", [record[2] for record in records])
  found = []
  for number, query, digest, box_text, size, verdict, row, is_outside in records:
    photo = entries[digest][0].photo if digest in entries and not is_outside else None
    # A photograph that has left the folder has no name any more.
    image = photo.id if photo else "" if is_outside else f"(gone: {digest[:12]})"
    box: Box = tuple(json.loads(box_text))
    category, path = json.loads(query)["category"], photo.path if photo else None
    mark = Mark(category, image, path, box, verdict, tuple(json.loads(size)), True, digest, number)
    found.append(Judged(mark, row))
  return found
