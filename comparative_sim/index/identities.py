"""Decides which photograph a file or a mark is of. The same pixels are the same photograph."""

import os
from collections.abc import Iterable

from comparative_sim.index import answers, catalogue, mark_table, photographs, vectors
from comparative_sim.index.catalogue import Database
from comparative_sim.index.frames import Frame
from comparative_sim.index.photographs import Record


def identify(
  database: Database,
  digest: bytes,
  pixels: bytes,
  frame: Frame,
  name: str,
  of_format_1: tuple[int, int] | None = None,
) -> int:
  """Returns the number of the photograph with these pixels, having made it one with all that is it.

  Args:
    database: in a transaction.
    digest: of a file that has the pixels.
    pixels: their hash.
    frame: as that file shows them.
    name: how to call the photograph if it is new and gets no file.
    of_format_1: a photograph that is known to be this one, and the orientation that it had.
  """
  others = {each.number: each for each in photographs.with_digest(database, digest)}
  former = {}
  if of_format_1 and is_there(database, of_format_1[0]):
    others[of_format_1[0]], former = (
      photographs.record(database, of_format_1[0]),
      dict([of_format_1]),
    )
  unknown = [
    each._replace(frame=_guessed(each.frame, frame, former.get(each.number)))
    for each in others.values()
    if not each.pixels
  ]
  if not (found := photographs.with_pixels(database, pixels)):
    # One that has vectors keeps its number. So does one whose pixels a new decoder has changed.
    heirs = [each for each in [*unknown, *others.values()] if each.was_indexed or each.pixels]
    found = next(iter(heirs), None) or create(database, digest, frame, name)
    catalogue.update(database, "photographs", found.number, pixels=pixels, signature=None)
  for each in unknown:
    database.execute(
      "UPDATE digests SET orientation = coalesce(orientation, ?), photograph = ? "
      "WHERE photograph = ?",
      [each.frame.orientation, found.number, each.number],
    )
    if each.number == found.number:
      catalogue.update(database, "photographs", each.number, orientation=each.frame.orientation)
    else:
      _absorb(database, each, found)
  if photographs.orientation_of(database, found.number, digest, 0) is None:
    _enter_digest(database, found.number, digest, frame.orientation)
  _reframe(database, found, frame.turned(found.frame.orientation))
  settle(database, [found.number] if any(each.file for each in unknown) else [])
  return found.number


def awaited(database: Database, digest: bytes, frame: Frame, name: str) -> Record:
  """Returns the photograph with that digest or, until it comes, one that stands in for it."""
  for each in photographs.with_digest(database, digest):
    if each.pixels or each.was_indexed or each.frame == frame:
      return each
  return create(database, digest, frame, name)


def create(database: Database, digest: bytes, frame: Frame, name: str) -> Record:
  width, height = frame.size or (None, None)
  values = {"width": width, "height": height, "orientation": frame.orientation}
  number = catalogue.insert(
    database, "photographs", digest=digest, name=os.fsencode(name), was_indexed=False, **values
  )
  _enter_digest(database, number, digest, frame.orientation)
  return photographs.record(database, number)


def settle(database: Database, numbers: Iterable[int]) -> None:
  """Chooses the main file of photographs whose files have changed, and turns them as it does."""
  for number in numbers:
    if not is_there(database, number):
      continue
    found = photographs.record(database, number)
    main = database.execute(
      "SELECT number, name, digest, orientation FROM files WHERE photograph = ? "
      "ORDER BY is_twin, root, length(name), name",
      [number],
    ).fetchone()
    if not main:
      catalogue.update(database, "photographs", number, file=None)
      continue
    file, name, digest, orientation = main
    catalogue.update(
      database, "photographs", number, file=file, name=name, digest=digest, was_indexed=True
    )
    if orientation:
      if photographs.orientation_of(database, number, digest, catalogue.now()) != orientation:
        _enter_digest(database, number, digest, orientation)
      _reframe(database, found, found.frame.turned(orientation))


def _guessed(own: Frame, shown: Frame, former: int | None) -> Frame:
  """Marks that do not say how their photograph was turned saw it as it is, if its shape agrees."""
  if orientation := own.orientation or former:
    return Frame(own.size, orientation)
  as_it_is = Frame(own.size, shown.orientation)
  return as_it_is if as_it_is.has_shape_of(shown) else Frame(own.size, 1)


def _absorb(database: Database, other: Record, found: Record) -> None:
  mark_table.move_photograph(database, other.number, other.frame, found.number, found.frame)
  answers.move_photograph(database, other.number, found.number)
  for table in ("files", "former_files"):
    database.execute(
      f"UPDATE {table} SET photograph = ? WHERE photograph = ?", [found.number, other.number]
    )
  database.execute("DELETE FROM photographs WHERE number = ?", [other.number])


def _reframe(database: Database, found: Record, frame: Frame) -> None:
  if frame != found.frame and frame.size:
    mark_table.move_photograph(database, found.number, found.frame, found.number, frame)
    vectors.drop(database, found.number)
    width, height = frame.size
    values = {"width": width, "height": height, "orientation": frame.orientation}
    catalogue.update(database, "photographs", found.number, **values)


def _enter_digest(database: Database, number: int, digest: bytes, orientation: int | None) -> None:
  values = {"digest": digest, "orientation": orientation, "since": catalogue.now()}
  catalogue.insert(database, "digests", photograph=number, **values)


def is_there(database: Database, number: int) -> bool:
  return bool(database.execute("SELECT 1 FROM photographs WHERE number = ?", [number]).fetchone())
