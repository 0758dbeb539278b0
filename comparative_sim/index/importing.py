"""Takes a marks file into an index, whole or not at all, and tells what that changed."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from comparative_sim.errors import InputError
from comparative_sim.index import (
  answers,
  catalogue,
  categories,
  crops,
  exporting,
  frames,
  identities,
  mark_table,
  marks,
  photographs,
  whereabouts,
)
from comparative_sim.index.answers import FULL, Statement, StoredAnswer, undated
from comparative_sim.index.catalogue import Catalogue, Database
from comparative_sim.index.categories import Category
from comparative_sim.index.frames import Frame
from comparative_sim.index.mark_table import StoredMark
from comparative_sim.index.marks import RIGHT, WITHDRAWN, Answer, AnswerEntry, Entry, Mark
from comparative_sim.index.photographs import Record
from comparative_sim.index.pictures import Source
from comparative_sim.index.roots import Roots

OVERRULED = "overruled"  # The index's folder for what imports have overruled.

_TICK = 5  # Milliseconds by which a file's date may lag behind the clock.
_AHEAD = 1000  # By less than this, a date may lead the clock only to follow another.
_COPYING = 3600 * 1000  # So much later than its marks, a photograph may have been copied with them.


class Imported(list[Mark]):
  """The marks whose pictures are not to be found, with an account of the whole import."""

  def __init__(self) -> None:
    super().__init__()
    self.new: list[Mark | Answer] = []  # Of the file, and now in the index.
    self.repeated = 0  # Of the file, and in the index already.
    self.ignored: list[Mark | Answer] = []  # Of the file, and older than what the index says.
    self.overruled: list[Mark | Answer] = []  # Of the index, and older than what the file says.
    self.kept: Path | None = None  # A marks file that brings those back.
    self.edited = self.ahead = 0  # Changed by hand, and dated in the future.
    self.waiting = 0  # Answers about photographs that are not indexed.
    self.disputed: list[Mark] = []  # New finds, on objects that are right for another category.

  def sentences(self) -> list[str]:
    lines = [
      f"Read the marks and answers: {len(self.new):,} new, {self.repeated:,} known already, "
      f"{len(self.ignored):,} ignored. They overruled {len(self.overruled):,}."
    ]
    groups: dict[str, Sequence[Mark | Answer]] = {
      "Ignored, as the index has a later judgement": self.ignored,
      "Overruled in the index": self.overruled,
      "Now right for two categories": self.disputed,
      "Marks whose photographs are not indexed": self,
    }
    for words, some in groups.items():
      lines += [f"{words}: {len(some):,}, such as {some[0].title}."] if some else []
    for words, count in {
      "Answers whose photographs are not indexed": self.waiting,
      "Edited by hand, and so taken to be as old as the file": self.edited,
      "Dated in the future, and so taken to be as old as the file": self.ahead,
    }.items():
      lines += [f"{words}: {count:,}."] if count else []
    return lines


def take(stored: Catalogue, roots: Roots, path: Path) -> Imported:
  """Merges a file's words, marks and answers into the index."""
  document = marks.read_document(path)
  # A mark without a date is as old as its file, at least.
  saved = min(path.stat().st_mtime_ns // 10**6 + _TICK, catalogue.now())
  opened = functools.lru_cache(1)(Source)
  entries = {}
  for number, entry in enumerate(document.entries, 1):
    with _named(path, f"mark {number}"):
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

  with stored.writing() as database:
    for query in document.queries:
      number, known = _category(database, query.category)
      if known.is_bare:
        categories.store(database, number, dataclasses.replace(query, category=known.category))
    merging = _Merging(database, saved, document)
    for number, entry in entries.items():
      if id(entry.mark) in standing:
        given = document.entries[number - 1].mark
        with _named(path, f"mark {number}"):
          if not merging.mark(entry, given) and given.verdict != WITHDRAWN:
            merging.done.append(given)
    for number, answer in enumerate(document.answers, 1):
      with _named(path, f"answer {number}"):
        merging.answer(answer)
    return merging.finish(roots, stored.folder / OVERRULED)


class _Merging:
  """One import, within its transaction."""

  def __init__(self, database: Database, saved: int, document: marks.Document):
    self.done = Imported()
    self._database, self._saved = database, saved
    self._before: dict[int, list[Statement]] = {}  # What stood on each photograph.
    self._arrivals: list[tuple[Mark | Answer, Statement]] = []
    dates = {each.changed or 0 for each in document.statements}
    ahead = sorted(date for date in dates if date > catalogue.now() + _AHEAD)
    # They keep their order, and are as late as they can have been made.
    last = min(max([saved, *dates.difference(ahead)]), catalogue.now())
    self._ahead = dict(zip(ahead, itertools.count(last - len(ahead) + 1), strict=False))

  def mark(self, entry: Entry, given: Mark) -> bool:
    """Returns whether the mark's picture is at hand."""
    database, mark = self._database, entry.mark
    if not mark.digest:
      return False
    digest, moment = bytes.fromhex(mark.digest), mark.changed or self._saved
    frame = Frame(mark.size, entry.orientation or (None if mark.upright else 1))
    record = self._photograph(digest, entry.pixels, frame, mark.image)
    if not frame.orientation:
      frame = Frame(mark.size, photographs.orientation_of(database, record.number, digest, moment))
      if not frame.has_shape_of(record.frame):  # It may be from before sidecars were heeded.
        frame = Frame(mark.size, 1)
    if not frame.has_shape_of(record.frame):
      return False
    if size := frame.size or record.frame.turned(frame.orientation).size:
      _check_inside(mark, size)

    category, box = _category(database, mark.category), frames.moved(mark.box, frame, record.frame)
    new = StoredMark(None, category.number, record.number, box, mark.verdict, moment, mark.category)
    is_edited = entry.seal != marks.seal(given) if entry.seal else self._was_flipped(mark, new)
    new = new._replace(changed=self._date(given, is_edited) if mark.changed else moment)
    if is_edited:
      self._take_back_original(entry, new)
    if mark.changed or not mark_table.was_given(database, new):
      if categories.find(database, mark.category) and mark.category != category.query.category:
        for row in mark_table.rivals(database, new):
          if row.changed <= new.changed:
            marks.refuse_other_spelling(mark, row.spelling, row.verdict)
      mark_table.merge(database, new, wins_ties=not mark.changed)
    self._arrivals.append((given, new))
    has_crop = bool(crops.stored(database, record.number, box))
    if entry.crop and not has_crop:
      crops.store(database, record.number, box, crops.moved(entry.crop(), frame, record.frame))
    return bool(record.file or entry.crop or has_crop)

  def answer(self, entry: AnswerEntry) -> None:
    database, given = self._database, entry.answer
    frame = Frame(entry.size, entry.orientation)
    record = self._photograph(bytes.fromhex(given.digest), entry.pixels, frame, given.image)
    about = FULL if given.about is None else _category(database, given.about).number
    holds = None
    if given.categories is not None:
      named = answers.without_empty(given.categories)
      holds = tuple(sorted({_category(database, name).number for name in named}))
      if about != FULL and set(holds) - {about}:
        raise InputError(f"an answer about {given.about!r} cannot name another category.")
    is_edited = bool(entry.seal) and entry.seal != marks.seal(given)
    new = StoredAnswer(record.number, about, holds, self._date(given, is_edited))
    answers.merge(database, new)
    self._arrivals.append((given, new))
    self.done.waiting += new.stands and not record.file

  def finish(self, roots: Roots, folder: Path) -> Imported:
    database, done = self._database, self.done
    before, after = {}, {}
    for number, rows in self._before.items():
      answers.settle(database, number)
      before[number], after[number] = rows, answers.statements(database, number)
    for given, row in self._arrivals:
      if not _agrees(row, after[row.photograph]):
        done.ignored.append(given)
      elif _agrees(row, before[row.photograph]):
        done.repeated += 1
      else:
        done.new.append(given)
        if isinstance(given, Mark) and isinstance(row, StoredMark) and row.verdict == RIGHT:
          done.disputed += [given] * bool(mark_table.of_other_categories(database, row))
    # A stand-in for an awaited photograph may have handed its marks on to the real one.
    lasting = (number for number in before if identities.is_there(database, number))
    gone = [row for n in lasting for row in before[n] if not _agrees(row, after[n])]
    if gone:
      done.overruled = exporting.as_given(database, roots, gone)
      files = (folder / f"marks-{number}.json" for number in itertools.count(1))
      done.kept = next(file for file in files if not file.exists())
      folder.mkdir(exist_ok=True)
      exporting.write(database, roots, done.kept, self._renewed(gone))
    return done

  def _renewed(self, rows: Sequence[Statement]) -> list[Statement]:
    """Dates them just after this import. So they overrule it, and none of the later work."""
    renewed = []
    for number, group in itertools.groupby(rows, lambda row: row.photograph):
      first = mark_table.next_moment(self._database, number) + 1
      renewed += [row._replace(changed=moment) for moment, row in enumerate(group, first)]
    return renewed

  def _date(self, given: Mark | Answer, is_edited: bool) -> int:
    """A date that the import had to choose is stored, as the same file may come again."""
    database, key = self._database, f"{given.digest or given.image!a} {marks.seal(given)}"
    if found := database.execute("SELECT changed FROM dates WHERE key = ?", [key]).fetchone():
      return int(found[0])
    if given.changed in self._ahead:
      moment = self._ahead[given.changed]
      self.done.ahead += 1
    elif is_edited or not given.changed:
      moment = max(self._saved, (given.changed or 0) + 1)
      self.done.edited += is_edited
    else:
      return given.changed
    catalogue.insert(database, "dates", key=key, changed=moment)
    return moment

  def _was_flipped(self, mark: Mark, new: StoredMark) -> bool:
    """Without a seal, an edit shows only as another verdict on the same box at the same moment."""
    rows = mark_table.on_object(self._database, new) if mark.changed else []
    return any(
      (row.box, row.changed) == (new.box, new.changed)
      and row.verdict != new.verdict
      and ((row.stands and new.stands) or not mark_table.was_given(self._database, new))
      for row in rows
    )

  def _take_back_original(self, entry: Entry, new: StoredMark) -> None:
    """An edit may have given a mark another category or place, and then it is not on its object."""
    named = categories.names_by_number(self._database)
    for row in mark_table.select(self._database, photograph=new.photograph):
      original = Mark(named[row.category], "", None, row.box, row.verdict, changed=row.changed)
      is_elsewhere = (row.category, row.box) != (new.category, new.box)
      if is_elsewhere and marks.seal(original) == entry.seal:
        mark_table.store(self._database, row._replace(verdict=WITHDRAWN, changed=new.changed))

  def _photograph(self, digest: bytes, pixels: str | None, frame: Frame, name: str) -> Record:
    record = _photograph(self._database, digest, pixels, frame, name)
    if record.number not in self._before:
      self._before[record.number] = answers.statements(self._database, record.number)
    return record


def _agrees(row: Statement, standing: Sequence[Statement]) -> bool:
  """Tells whether the statements that stand on a photograph say what this one does."""
  if isinstance(row, StoredMark):
    same = (each for each in standing if isinstance(each, StoredMark))
    verdicts = [r.verdict for r in same if (r.category, r.box) == (row.category, row.box)]
    return verdicts == [row.verdict] * row.stands
  given = [each for each in standing if isinstance(each, StoredAnswer)]
  if not row.stands:
    return all(each.about != row.about for each in given)
  if row.about == FULL:
    return undated(row) in map(undated, given)
  said = [each.says(row.about) for each in given if each.says(row.about) is not None]
  return said[-1:] == [row.says(row.about)]


def _check(entry: Entry) -> None:
  if entry.mark.size:
    _check_inside(entry.mark, entry.mark.size)
  if entry.crop:
    crops.check(crop := entry.crop())
    if not (entry.mark.size and crops.shows(crop, entry.mark.box)):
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
        history += _history(database, number, name, mark.frame)
    for number, root in () if history or has_file else roots.items():
      if mark.image.startswith(root.prefix):
        history += _history(database, number, mark.image.removeprefix(root.prefix), mark.frame)
    if history:
      since, photograph, modified = max((h for h in history if h[0] <= seen), default=min(history))
      record = photographs.record(database, photograph)
      is_newer = since > saved and (modified or 0) // 10**6 > saved + _COPYING
      return None if is_newer or not _fits(mark, record.frame, has_file) else record.digest.hex()
  if mark.path and has_file and mark.path.stat().st_mtime_ns // 10**6 <= saved + _COPYING:
    return marks.digest(mark.path, mark.frame)
  return None


def _fits(mark: Mark, frame: Frame, may_be_resized: bool) -> bool:
  """Tells whether the mark's frame can be that of the photograph, turned or not."""
  if not (mark.size and frame.size):
    return True
  own, other = sorted(mark.size), sorted(frame.size)
  is_alike = math.isclose(own[0] * other[1], own[1] * other[0], rel_tol=0.02)
  return own == other or (may_be_resized and is_alike)


def _history(
  database: Database, root: int, name: str, frame: int | None
) -> list[tuple[int, int, int]]:
  """Returns since when each photograph had that name, and the date of the file that is there."""
  return database.execute(
    "SELECT since, photograph, mtime_ns FROM files WHERE root = :root AND name = :name "
    "AND photograph AND frame IS :frame UNION SELECT since, photograph, 0 FROM former_files "
    "WHERE root = :root AND name = :name AND :frame IS NULL",
    {"root": root, "name": os.fsencode(name), "frame": frame},
  ).fetchall()


def _completed(stored: Catalogue, entry: Entry, opened: Callable[..., Source]) -> Entry:
  """Adds what its file can say to a mark on a photograph that the index has never seen."""
  mark = entry.mark
  if entry.crop or not mark.digest:
    return entry
  with stored.reading() as database:
    if (known := photographs.find(database, mark.digest)) and known.was_indexed:
      return entry
  if not (path := mark.path or whereabouts.find(mark.digest)) or not _is_file(path):
    return entry
  try:
    if (source := opened(path, frame=mark.frame)).digest.hex() != mark.digest:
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
  kept = functools.partial(marks.Crop, *crop) if crop else None
  return Entry(mark, pixels.hex(), frame.orientation, kept, entry.seal)


def _photograph(
  database: Database, digest: bytes, identity: str | None, frame: Frame, name: str
) -> Record:
  if not (identity and frame.size and frame.orientation):
    return identities.awaited(database, digest, frame, name)
  pixels = bytes.fromhex(identity)
  # Only a photograph's own file may say what its pixels and its size are.
  for each in photographs.with_digest(database, digest):
    if each.was_indexed:
      return each
  if (found := photographs.with_pixels(database, pixels)) and found.was_indexed:
    frame = found.frame.turned(frame.orientation)
  return photographs.record(database, identities.identify(database, digest, pixels, frame, name))


def _is_file(path: Path) -> bool:
  return os.path.isfile(path)  # noqa: PTH113 (`Path.is_file` raises for some names)


def _category(database: Database, name: str) -> Category:
  return categories.once_called(database, name) or categories.enter(database, name)


@contextlib.contextmanager
def _named(path: Path, place: str) -> Iterator[None]:
  try:
    yield
  except InputError as error:
    raise InputError(f"{path}, {place}: {error} Nothing of this file was stored.") from error
