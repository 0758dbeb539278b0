"""Gives an index's marks and answers as a marks file, which names no folder of this computer."""

import contextlib
import dataclasses
import functools
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from comparative_sim.errors import InputError
from comparative_sim.index import (
  answers,
  catalogue,
  crops,
  mark_table,
  marks,
  marks_json,
  photographs,
  whereabouts,
)
from comparative_sim.index.answers import FULL, Statement, StoredAnswer
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.categories import Category
from comparative_sim.index.mark_table import StoredMark
from comparative_sim.index.marks import Answer, AnswerEntry, Crop, Entry, Mark
from comparative_sim.index.roots import Roots

_EXPORTS = "exports"  # A setting: the digests of the latest files that the index gave.
_REMEMBERED = 100


def give(
  stored: Catalogue,
  roots: Roots,
  path: Path,
  wanted: Sequence[Category],
  without_crops: Container[int],
) -> int:
  """Writes the categories' words, marks and answers, and what was taken back.

  The marks on the photographs with the numbers `without_crops` get no picture.

  Returns:
    How many marks stand.
  """
  numbers = {each.number for each in wanted}
  with stored.reading() as database:
    rows = [row for row in mark_table.select(database) if row.category in numbers]
    entries = _entries(database, roots, rows)
    answered = _answer_entries(database, roots, list(_about(answers.select(database), numbers)))

  def crop(row: StoredMark) -> Crop | None:
    with stored.reading() as database:
      return crops.stored(database, row.photograph, row.box)

  def with_crops() -> Iterator[Entry]:
    for row, entry in zip(rows, entries, strict=True):
      kept = row.stands and row.photograph not in without_crops and crop(row)
      yield entry._replace(crop=functools.partial(Crop, *kept)) if kept else entry

  with catalogue.translated(path):
    marks.write_document(path, with_crops(), [each.query for each in wanted], answered)
    marks_json.without_crops(path)  # A backup that cannot be read again must not pass for one.
  with contextlib.suppress(InputError), stored.writing() as database:  # It may be read-only.
    earlier = catalogue.setting(database, _EXPORTS) or []
    digests = list(dict.fromkeys([marks.digest(path), *earlier]))
    catalogue.store_setting(database, _EXPORTS, digests[:_REMEMBERED])
  return sum(row.stands for row in rows)


def gave(database: Database, path: Path) -> bool:
  """Tells whether this very index wrote that file, and so has all that it holds behind it."""
  return path.is_file() and marks.digest(path) in (catalogue.setting(database, _EXPORTS) or [])


def write(database: Database, roots: Roots, path: Path, rows: Sequence[Statement]) -> None:
  """Writes some marks and answers for this same index, which has their crops."""
  marked, answered = _apart(rows)
  entries = _entries(database, roots, marked)
  marks.write_document(path, entries, (), _answer_entries(database, roots, answered))


def as_given(database: Database, roots: Roots, rows: Sequence[Statement]) -> list[Mark | Answer]:
  marked, answered = _apart(rows)
  found = mark_table.as_marks(database, roots, marked)
  return [*found, *answers.as_answers(database, roots, answered)]


def _apart(rows: Sequence[Statement]) -> tuple[list[StoredMark], list[StoredAnswer]]:
  return (
    [row for row in rows if isinstance(row, StoredMark)],
    [row for row in rows if isinstance(row, StoredAnswer)],
  )


def _about(rows: Sequence[StoredAnswer], wanted: set[int]) -> Iterator[StoredAnswer]:
  """An answer that also names other categories becomes a yes for each of the `wanted` ones."""
  for row in rows:
    holds = set(row.holds or ())
    if row.about in (FULL, *wanted) and holds <= wanted:
      yield row
    else:
      yield from (row._replace(about=each, holds=(each,)) for each in sorted(holds & wanted))


def _entries(database: Database, roots: Roots, rows: Sequence[StoredMark]) -> list[Entry]:
  entries = []
  for row, mark in zip(rows, mark_table.as_marks(database, roots, rows), strict=True):
    record = photographs.record(database, row.photograph)
    if mark.path and row.stands:
      whereabouts.remember(record.digest.hex(), mark.path)
    mark = dataclasses.replace(mark, image=mark.image if mark.path else record.name, path=None)
    pixels = record.pixels.hex() if record.pixels else None
    entries.append(Entry(mark, pixels, record.frame.orientation, seal=marks.seal(mark)))
  return entries


def _answer_entries(
  database: Database, roots: Roots, rows: Sequence[StoredAnswer]
) -> list[AnswerEntry]:
  entries = []
  for row, answer in zip(rows, answers.as_answers(database, roots, rows), strict=True):
    record = photographs.record(database, row.photograph)
    answer = answer if record.file else dataclasses.replace(answer, image=record.name)
    pixels = record.pixels.hex() if record.pixels else None
    entries.append(AnswerEntry(answer, pixels, *record.frame, marks.seal(answer)))
  return entries
