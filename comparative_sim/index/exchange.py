"""Takes a marks file into an index, whole or not at all, and gives an index's marks as one."""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from comparative_sim.errors import InputError
from comparative_sim.index import (
  catalogue,
  categories,
  crops,
  frames,
  identities,
  judgements,
  marks,
  photographs,
)
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.categories import Category
from comparative_sim.index.frames import Frame
from comparative_sim.index.judgements import Judgement
from comparative_sim.index.marks import Entry, Mark
from comparative_sim.index.photographs import Record
from comparative_sim.index.pictures import Source
from comparative_sim.index.roots import Roots

_TICK = 5  # Milliseconds by which a file's date may lag behind the clock.
_COPYING = 3600 * 1000  # So much later than its marks, a photograph may have been copied with them.


def take(stored: Catalogue, roots: Roots, path: Path) -> list[Mark]:
  """Merges a file's marks and words into the index. Returns the marks that have no picture."""
  document = marks.read_document(path)
  # A mark without a date is as old as its file, at least.
  saved = min(path.stat().st_mtime_ns // 10**6 + _TICK, catalogue.now())
  opened = functools.lru_cache(1)(Source)
  entries = {}
  for number, entry in enumerate(document.entries, 1):
    with _named(path, number):
      _check(entry)
      if not entry.mark.digest:
        # Version 1 is older than any index, so it means the first picture that had the name.
        seen = 0 if document.version == 1 else entry.mark.changed or saved
        digest = _digest_by_name(stored, roots, entry.mark, seen, saved)
        entry = entry._replace(mark=dataclasses.replace(entry.mark, digest=digest))
      entries[number] = _completed(stored, entry, opened)
  try:
    standing = set(map(id, marks.latest(entry.mark for entry in entries.values())))
  except InputError as error:
    raise InputError(f"{path}: {error}") from error

  lost = []
  with stored.writing() as database:
    for query in document.queries:
      number, known = _category(database, query.category)
      if known.is_bare:
        categories.store(database, number, dataclasses.replace(query, category=known.category))
    for number, entry in entries.items():
      if id(entry.mark) in standing:
        with _named(path, number):
          is_found = _merge(database, entry, saved)
        if not is_found and entry.mark.verdict != marks.WITHDRAWN:
          lost.append(document.entries[number - 1].mark)
  return lost


def give(stored: Catalogue, roots: Roots, path: Path, wanted: Sequence[Category]) -> int:
  """Writes the categories' words and marks, and what was taken back. Returns how many stand."""
  numbers = {each.number for each in wanted}
  with stored.reading() as database:
    rows = [row for row in judgements.select(database) if row.category in numbers]
    found = judgements.as_marks(database, roots, rows)
    records = [photographs.record(database, row.photograph) for row in rows]

  def entries() -> Iterator[Entry]:
    for row, mark, record in zip(rows, found, records, strict=True):
      with stored.reading() as database:
        crop = crops.stored(database, row.photograph, row.box) if row.stands else None
      named = mark if mark.path else dataclasses.replace(mark, image=record.name)
      yield Entry(
        named, record.pixels.hex() if record.pixels else None, record.frame.orientation, crop
      )

  with catalogue.translated(path):
    marks.write_document(path, entries(), [each.query for each in wanted])
  return sum(row.stands for row in rows)


def _check(entry: Entry) -> None:
  if entry.mark.size:
    _check_inside(entry.mark, entry.mark.size)
  if entry.crop:
    crops.check(entry.crop)
    if not (entry.mark.size and crops.shows(entry.crop, entry.mark.box)):
      raise InputError('its "crop" does not show its box. Correct it, or take the crop out.')


def _check_inside(mark: Mark, size: tuple[int, int]) -> None:
  x, y, width, height = mark.box
  if x + width > size[0] or y + height > size[1]:
    raise InputError(
      f"the box {list(mark.box)} is not inside {mark.image or 'its picture'}, which is "
      f"{size[0]} x {size[1]}. Correct it, or take it out."
    )


def _digest_by_name(
  stored: Catalogue, roots: Roots, mark: Mark, seen: int, saved: int
) -> str | None:
  """Finds the photograph of a mark that has only a name and a path, as of the moment `seen`."""
  has_file = bool(mark.path and _is_file(mark.path))
  with stored.reading() as database:
    history = []
    for number, root in roots.items():
      if mark.path and mark.path.resolve().is_relative_to(root.path.resolve()):
        name = mark.path.resolve().relative_to(root.path.resolve()).as_posix()
        history += _history(database, number, name)
    for number, root in () if history or has_file else roots.items():
      if mark.image.startswith(root.prefix):
        history += _history(database, number, mark.image.removeprefix(root.prefix))
    if history:
      since, photograph, modified = max((h for h in history if h[0] <= seen), default=min(history))
      record = photographs.record(database, photograph)
      is_newer = since > saved and (modified or 0) // 10**6 > saved + _COPYING
      return None if is_newer or not _fits(mark, record.frame, has_file) else record.digest.hex()
  if mark.path and has_file and mark.path.stat().st_mtime_ns // 10**6 <= saved + _COPYING:
    return marks.digest(mark.path)
  return None


def _fits(mark: Mark, frame: Frame, may_be_resized: bool) -> bool:
  """Tells whether the mark's frame can be that of the photograph, turned or not."""
  if not (mark.size and frame.size):
    return True
  own, other = sorted(mark.size), sorted(frame.size)
  is_alike = math.isclose(own[0] * other[1], own[1] * other[0], rel_tol=0.02)
  return own == other or (may_be_resized and is_alike)


def _history(database: Database, root: int, name: str) -> list[tuple[int, int, int]]:
  """Returns since when each photograph had that name, and the date of the file that is there."""
  return database.execute(
    "SELECT since, photograph, mtime_ns FROM files WHERE root = :root AND name = :name "
    "AND photograph UNION SELECT since, photograph, 0 FROM former_files "
    "WHERE root = :root AND name = :name",
    {"root": root, "name": os.fsencode(name)},
  ).fetchall()


def _completed(stored: Catalogue, entry: Entry, opened: Callable[[Path], Source]) -> Entry:
  """Adds what its file can say to a mark on a photograph that the index has never seen."""
  mark = entry.mark
  if entry.crop or not mark.digest or not (mark.path and _is_file(mark.path)):
    return entry
  with stored.reading() as database:
    if (known := photographs.find(database, mark.digest)) and known.was_indexed:
      return entry
  try:
    if (source := opened(mark.path)).digest.hex() != mark.digest:
      return entry
    pixels, frame, *_ = source.identity()
  except InputError:
    return entry
  given = Frame(mark.size, entry.orientation or (frame.orientation if mark.upright else 1))
  if not (frame.size and given.has_shape_of(frame)):
    return entry
  _check_inside(mark, mark.size or frame.turned(given.orientation).size or frame.size)
  box = frames.moved(mark.box, given, frame)
  crop = None if mark.verdict == marks.WITHDRAWN else crops.cut(source, frame.size, box)
  mark = dataclasses.replace(mark, box=box, size=frame.size, upright=True)
  return Entry(mark, pixels.hex(), frame.orientation, crop)


def _merge(database: Database, entry: Entry, saved: int) -> bool:
  """Returns whether the mark's picture is at hand."""
  mark = entry.mark
  if not mark.digest:
    return False
  digest, moment = bytes.fromhex(mark.digest), mark.changed or saved
  frame = Frame(mark.size, entry.orientation or (None if mark.upright else 1))
  record = _photograph(database, entry, digest, frame)
  if not frame.orientation:
    frame = Frame(mark.size, photographs.orientation_of(database, record.number, digest, moment))
    if not frame.has_shape_of(record.frame):  # It may be from before sidecars were heeded.
      frame = Frame(mark.size, 1)
  if not frame.has_shape_of(record.frame):
    return False
  if size := frame.size or record.frame.turned(frame.orientation).size:
    _check_inside(mark, size)

  category, box = _category(database, mark.category), frames.moved(mark.box, frame, record.frame)
  new = Judgement(None, category.number, record.number, box, mark.verdict, moment, mark.category)
  if mark.changed or not judgements.was_given(database, new):
    if categories.find(database, mark.category) and mark.category != category.query.category:
      for row in judgements.rivals(database, new):
        if row.changed <= moment:
          marks.refuse_other_spelling(mark, row.spelling, row.verdict)
    judgements.merge(database, new, wins_ties=not mark.changed)
  has_crop = bool(crops.stored(database, record.number, box))
  if entry.crop and not has_crop:
    crops.store(database, record.number, box, crops.moved(entry.crop, frame, record.frame))
  return bool(record.file or entry.crop or has_crop)


def _photograph(database: Database, entry: Entry, digest: bytes, frame: Frame) -> Record:
  if not (entry.pixels and frame.size and frame.orientation):
    return identities.awaited(database, digest, frame, entry.mark.image)
  pixels = bytes.fromhex(entry.pixels)
  # Only a photograph's own file may say what its pixels and its size are.
  for each in photographs.with_digest(database, digest):
    if each.was_indexed:
      return each
  if (found := photographs.with_pixels(database, pixels)) and found.was_indexed:
    frame = found.frame.turned(frame.orientation)
  return photographs.record(
    database, identities.identify(database, digest, pixels, frame, entry.mark.image)
  )


def _is_file(path: Path) -> bool:
  return os.path.isfile(path)  # noqa: PTH113 (`Path.is_file` raises for some names)


def _category(database: Database, name: str) -> Category:
  return categories.once_called(database, name) or categories.enter(database, name)


@contextlib.contextmanager
def _named(path: Path, number: int) -> Iterator[None]:
  try:
    yield
  except InputError as error:
    raise InputError(f"{path}, mark {number}: {error} No mark of this file was stored.") from error
