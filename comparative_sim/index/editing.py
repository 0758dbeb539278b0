"""Changes answers and marks together, in the caller's transaction, and reverses that exactly."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from comparative_sim.errors import InputError
from comparative_sim.index import answers, categories, mark_edits, mark_table, photographs
from comparative_sim.index.answers import FULL, Statement, StoredAnswer, undated
from comparative_sim.index.catalogue import Database
from comparative_sim.index.mark_edits import Change, Stale
from comparative_sim.index.mark_table import StoredMark
from comparative_sim.index.marks import RIGHT, WITHDRAWN, WRONG, Answer
from comparative_sim.index.photographs import Record
from comparative_sim.index.roots import Roots


class Naming(NamedTuple):
  """The object in a box is of this category, and of no other that it was taken for."""

  digest: str
  box: Sequence[int]
  category: str


Step = Answer | Naming | Change


class Edit(NamedTuple):
  """What an edit changed. It is plain data, so `Edit(*json.loads(json.dumps(edit)))` will do.

  `before` and `after` list, by digest, what stood on each photograph, the oldest first. A mark is
  [category, box, verdict], and an answer is [about, None, categories].
  """

  before: dict[str, list[list[Any]]]
  after: dict[str, list[list[Any]]]
  made: list[str]  # The categories that were new.
  removed: list[str]  # The categories that went again with an undoing.


def edit(database: Database, roots: Roots, steps: Iterable[Step], seen: int | None = None) -> Edit:
  """Takes the steps in order. With `seen`, it overrules nothing that is later than that moment."""
  had = categories.names_by_number(database)
  before: dict[int, list[Statement]] = {}
  for step in steps:
    subject = (step.after or step.before) if isinstance(step, Change) else step
    if not subject:
      continue
    record = _record(database, subject.digest, needs_file=not isinstance(step, Change))
    if record.number not in before:
      before[record.number] = answers.statements(database, record.number)
    if isinstance(step, Answer):
      _answer(database, record.number, step)
    elif isinstance(step, Naming):
      _name(database, record, step)
    else:
      mark_edits.apply(database, roots, step)
  after = {number: answers.statements(database, number) for number in before}
  for number, rows in before.items():
    overruled = (row for row in rows if undated(row) not in _contents(after[number]))
    if seen is not None and any(row.changed > seen for row in overruled):
      raise _stale(database, roots, rows)
  named = categories.names_by_number(database)
  made = [name for number, name in named.items() if number not in had]
  return Edit(_listed(database, named, before), _listed(database, named, after), made, [])


def revert(database: Database, roots: Roots, done: Edit) -> Edit:
  """Restores what stood before an edit, unless newer work is there. It may be repeated."""
  for name in done.removed:
    categories.enter(database, name)
  for digest, listed in done.before.items():
    record = _record(database, digest, needs_file=False)
    rows = answers.statements(database, record.number)
    wanted, left = (_rows(database, record, each) for each in (listed, done.after[digest]))
    if wanted == [*map(undated, rows)]:
      continue
    if wanted is None or left is None or _contents(rows) != set(left):
      raise _stale(database, roots, rows)
    _restore(database, record.number, rows, wanted)
  removed = [name for name in done.made if _remove_if_unused(database, name)]
  return Edit(done.after, done.before, done.removed, removed)


def _record(database: Database, digest: str | None, needs_file: bool) -> Record:
  if not (record := photographs.find(database, digest)) or (needs_file and not record.file):
    raise InputError(f"The photograph with the digest {digest!r} is not in the index.")
  return record


def _answer(database: Database, photograph: int, answer: Answer) -> None:
  moment = mark_table.next_moment(database, photograph)
  if answer.categories is None:
    about = answer.about and categories.known(database, answer.about).number
    for row in answers.select(database, photograph):
      if row.stands and about in (None, row.about):
        answers.store(database, row._replace(holds=None, changed=moment))
    return
  given = answers.without_empty(answer.categories)
  holds = tuple(categories.enter(database, name).number for name in given)
  about = FULL if answer.about is None else categories.enter(database, answer.about).number
  if about != FULL and set(holds) - {about}:
    raise InputError(f"An answer about {answer.about!r} cannot name {', '.join(given)}.")
  answers.store(database, StoredAnswer(photograph, about, holds, moment))
  answers.settle(database, photograph)


def _name(database: Database, record: Record, naming: Naming) -> None:
  new = mark_edits.mark(database, naming.category, record, naming.box, RIGHT)
  finds = [r for r in mark_table.select(database, photograph=record.number) if r.verdict == RIGHT]
  mistaken = mark_table.of_other_categories(database, new)
  for row in mistaken:
    mark_table.store(database, row._replace(verdict=WRONG, changed=new.changed))
  gone = {row.category for row in mistaken} - {r.category for r in finds if r not in mistaken}
  left = {row.category for row in finds} - gone
  for answer in answers.select(database, record.number):
    if gone & (held := set(answer.holds or ())):
      holds = tuple(held - gone | left) if answer.about == FULL else None
      # As late as is needed to pass the old answer, so that it overrules nothing else.
      answers.store(database, answer._replace(holds=holds, changed=answer.changed + 1))


def _contents(rows: Iterable[Statement]) -> set[Statement]:
  return set(map(undated, rows))


def _listed(
  database: Database, named: dict[int, str], states: dict[int, list[Statement]]
) -> dict[str, list[list[Any]]]:
  return {
    photographs.record(database, number).digest.hex(): [
      [named[row.category], list(row.box), row.verdict]
      if isinstance(row, StoredMark)
      else [named.get(row.about), None, [named[each] for each in row.holds or ()]]
      for row in rows
    ]
    for number, rows in states.items()
  }


def _rows(database: Database, record: Record, listed: list[list[Any]]) -> list[Statement] | None:
  """The reverse of `_listed`, with no dates. Returns None if a category has been forgotten."""
  rows: list[Statement] = []
  for name, box, said in listed:
    given = [*([] if name is None else [name]), *([] if box else said)]
    found = [categories.find(database, n) or categories.once_called(database, n) for n in given]
    if not all(found):
      return None
    numbers = [each.number for each in found if each]
    if box:
      inside = mark_edits.checked(box, said, record.frame.size)
      rows.append(StoredMark(None, numbers[0], record.number, inside, said, 0, ""))
    else:
      about = FULL if name is None else numbers.pop(0)
      rows.append(StoredAnswer(record.number, about, tuple(sorted(set(numbers))), 0))
  return rows


def _restore(
  database: Database, photograph: int, rows: list[Statement], wanted: list[Statement]
) -> None:
  """What comes back is dated anew, so that it beats any copy of what it undoes, and in order."""
  moment = mark_table.next_moment(database, photograph)
  for row in rows:
    if undated(row) in wanted:
      continue
    if isinstance(row, StoredMark):
      mark_table.store(database, row._replace(verdict=WITHDRAWN, changed=moment))
    else:
      answers.store(database, row._replace(holds=None, changed=moment))
  staying = [row for row in map(undated, rows) if row in wanted]
  first = next((n for n, row in enumerate(staying) if row != wanted[n]), len(staying))
  ids = {(r.category, r.box): r.number for r in mark_table.select(database, photograph=photograph)}
  named = categories.names_by_number(database)
  for changed, row in enumerate(wanted[first:], moment + 1):
    if isinstance(row, StoredMark):
      number, spelling = ids.get((row.category, row.box)), named[row.category]
      mark_table.store(database, row._replace(number=number, changed=changed, spelling=spelling))
    else:
      answers.store(database, row._replace(changed=changed))


def _remove_if_unused(database: Database, name: str) -> bool:
  """A mistyped name should not stay on the checklist."""
  if not (found := categories.find(database, name)) or not found.query.is_bare:
    return False
  number = found.number
  if any(row.stands for row in mark_table.select(database, category=number)) or any(
    row.says(number) is not None and (row.about == number or row.says(number))
    for row in answers.select(database)
  ):
    return False
  mark_edits.forget(database, number)
  return True


def _stale(database: Database, roots: Roots, rows: Sequence[Statement]) -> Stale:
  marks = [row for row in rows if isinstance(row, StoredMark)]
  return Stale(mark_table.as_marks(database, roots, marks), "photograph")


def confirmations(digests: Iterable[str], category: str, holds: bool) -> list[Answer]:
  """Returns a yes or a no about one category, for each photograph."""
  name = categories.Query(category).category
  answer = Answer("", (name,) if holds else (), name)
  if not answers.without_empty([name]):
    if not holds:
      raise InputError("To say that a photograph is not empty, answer with what it holds.")
    answer = Answer("", ())
  return [dataclasses.replace(answer, digest=digest) for digest in digests]
