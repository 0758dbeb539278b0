"""Keeps the catalogue's files in step with a folder, and accounts for those that do not show."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from comparative_sim.index import catalogue, identities, migration, roots
from comparative_sim.index.catalogue import Database
from comparative_sim.index.describing import Result, Task
from comparative_sim.index.frames import Frame
from comparative_sim.index.pictures import Identity, printable
from comparative_sim.index.snapshot import SEARCHABLE
from comparative_sim.photos import videos
from comparative_sim.photos.files import Listed, Listing

READING = 1  # Raise it when a file may give another time, camera or fault. All are then read again.

_LIVE_SECONDS = 4  # A Live Photo's clip lasts about three.
_ZONE_STEP, _LAST_ZONE = 15 * 60, 14 * 3600


class Scan(NamedTuple):
  """A folder that is being indexed, which is a root or lies in one."""

  path: Path
  listing: Listing
  root: int
  start: str  # Of its files' names in the root: "" or "a/b/".

  def stored(self, name: str) -> bytes:
    return os.fsencode(self.start + name)


class Omission(NamedTuple):
  """A file or folder that a search does not show under its own name."""

  path: Path
  reason: str


class FileEntry(NamedTuple):
  """A photograph that was found in a file. A clip has several."""

  digest: bytes
  identity: Identity
  columns: Mapping[str, Any]  # What else its row of `files` has.
  former_orientation: int | None = None  # As in `Result`.


def tasks(database: Database, scan: Scan) -> list[Task]:
  """Returns the stills that are new or have changed, or that only an earlier release has read."""
  twins = scan.listing.twins
  return [
    Task(each, scan.path / each.name, None, {}, each.name not in twins, bool(each.sidecar), former)
    for each, former in _changed(database, scan)
    if not videos.is_clip(each.name)
  ]


def changed_clips(database: Database, scan: Scan) -> list[Listed]:
  """Returns those too that an imported mark names, since it may be on a frame of its own."""
  rows = database.execute("SELECT name FROM photographs WHERE NOT was_indexed")
  awaited = {each for (name,) in rows for each in (name, name.partition(b"/")[2])}  # Or no prefix.
  if not (clips := [each for each in scan.listing.photographs if videos.is_clip(each.name)]):
    return []
  changed = {each for each, _ in _changed(database, scan)}
  return [each for each in clips if each in changed or scan.stored(each.name) in awaited]


def known_identities(database: Database) -> dict[bytes, Identity]:
  """Returns what a file with one of these digests shows, so that a moved one is not decoded."""
  rows = database.execute(
    "SELECT files.digest, pixels, width, height, photographs.orientation, files.orientation, time, "
    "camera, coalesce(damage, '') FROM files JOIN photographs ON photograph = photographs.number "
    f"WHERE reading = {READING} AND NOT sidecar AND frame IS NULL"
  )
  return {
    digest: Identity(pixels, Frame((width, height), shown).turned(own), *about)
    for digest, pixels, width, height, shown, own, *about in rows
  }


def format_1_size(database: Database) -> tuple[int, int]:
  return tuple(catalogue.setting(database, migration.DECODED_AT) or ())


def record(database: Database, scan: Scan, result: Result) -> int | None:
  """Enters a still that was read, and returns its photograph. A fault must be a lasting one."""
  found = result.identity and FileEntry(
    result.digest, result.identity, {}, result.former_orientation
  )
  return next(iter(enter(database, scan, result.key, [found] if found else [], result.fault)), None)


def enter(
  database: Database, scan: Scan, listed: Listed, entries: Sequence[FileEntry], fault: str
) -> list[int]:
  """Replaces a file's rows, and returns its photographs. One without entries has the `fault`."""
  name = scan.stored(listed.name)
  rows: dict[int | None, dict[str, Any]] = {} if entries else {None: {"fault": printable(fault)}}
  for digest, (pixels, frame, time, camera, damage), columns, turn in entries:
    former = next(((old[1], turn) for old in _rows(database, scan.root, name) if turn), None)
    number = identities.identify(database, digest, pixels, frame, listed.name, former)
    rows[number] = {"digest": digest, "orientation": frame.orientation, "damage": damage or None}
    rows[number] |= {"time": time, "camera": camera, "is_twin": listed.name in scan.listing.twins}
    rows[number] |= columns
  since: dict[int | None, int] = {}
  for row, number, moment in _rows(database, scan.root, name):  # `identify` may have changed them.
    since[number] = moment
    _remove(database, row, is_remembered=number not in rows)
  for found, values in rows.items():
    values |= {"root": scan.root, "name": name, "since": since.get(found, catalogue.now())}
    catalogue.insert(
      database, "files", photograph=found, reading=READING, **listed._asdict() | values
    )
  identities.settle(database, filter(None, {*rows, *since}))
  return list(filter(None, rows))


def remove_gone(database: Database, index: Path, scan: Scan) -> int:
  """Forgets the files that are no longer there, and returns how many those were."""
  present = {scan.stored(each.name) for each in scan.listing.photographs}
  hidden = tuple(scan.stored(f"{name}/") for name in scan.listing.unreadable)  # They may come back.
  rows = database.execute("SELECT number, name, photograph FROM files WHERE root = ?", [scan.root])
  start = scan.stored("")
  gone = {
    number: photograph
    for number, name, photograph in rows.fetchall()
    if name.startswith(start) and name not in present and not (name + b"/").startswith(hidden)
  }
  # A folder that is not there may be an unplugged drive. But what has turned up here has moved.
  for number, root in roots.load(database, index).items():
    if not root.is_connected():
      gone |= database.execute(
        "SELECT number, photograph FROM files WHERE root = ? AND photograph IN "
        "(SELECT photograph FROM files WHERE root = ?)",
        [number, scan.root],
      )
  return _remove_all(database, gone)


def remove_root(database: Database, root: int) -> int:
  """Forgets all files of a root, and returns how many those were."""
  rows = database.execute("SELECT number, photograph FROM files WHERE root = ?", [root])
  return _remove_all(database, dict(rows))


def pair_twins(database: Database, scan: Scan) -> None:
  """Finds the RAW files and Live Photos' clips that are one shot with the picture beside them."""
  twins = {scan.stored(own): scan.stored(other) for own, other in scan.listing.twins.items()}
  rows = database.execute(
    "SELECT name, time, seconds, number, photograph, is_twin FROM files "
    "WHERE root = ? AND photograph",
    [scan.root],
  )
  files = [row for row in rows if row[0].startswith(scan.stored(""))]
  times = {name: time for name, time, *_ in files}
  for name, time, seconds, number, photograph, was_twin in files:
    is_twin = twins.get(name) in times and _is_one_shot(time, times[twins[name]], seconds)
    if is_twin != was_twin:
      catalogue.update(database, "files", number, is_twin=is_twin)
      identities.settle(database, [photograph])


def faults(database: Database, scan: Scan, column: str = "fault") -> dict[str, str]:
  """Returns why files of the folder cannot be decoded, or their "damage", by their names in it."""
  rows = database.execute(
    f"SELECT name, {column} FROM files WHERE root = ? AND {column} NOT NULL ORDER BY name",
    [scan.root],
  )
  start = scan.stored("")
  return {os.fsdecode(name[len(start) :]): fault for name, fault in rows if name.startswith(start)}


def omissions(
  database: Database, index: Path, scan: Scan, passing: Mapping[str, str]
) -> Iterator[Omission]:
  """Yields what does not show, and why. `passing` has the faults that are not stored."""
  folders = roots.load(database, index)
  for root, name, fault, main_root, main in database.execute(
    "SELECT DISTINCT own.root, own.name, own.fault, main.root, main.name FROM files AS own "
    "LEFT JOIN photographs ON own.photograph = photographs.number "
    "LEFT JOIN files AS main ON main.number = file AND main.number != own.number "
    f"WHERE own.number NOT IN (SELECT files.number {SEARCHABLE}) ORDER BY 1, 2"
  ):
    kind = "Live Photo clip" if videos.is_clip(os.fsdecode(name)) else "RAW file"
    reason = fault or f"It is the {kind} of a picture beside it, which is shown in its place."
    if main:
      reason = f"It is a copy of {folders[main_root].path / os.fsdecode(main)}."
    yield Omission(folders[root].path / os.fsdecode(name), reason)
  listing = scan.listing
  others: Iterable[tuple[str, str]] = (
    *passing.items(),
    *faults(database, scan, "damage").items(),
    *((name, f"It is {reason}.") for name, reason in listing.left_out.items()),
    *(
      (f"*{suffix}", f"Files of this kind are not photographs. There are {count:,}.")
      for suffix, count in sorted(listing.passed_over.items())
    ),
  )
  yield from (Omission(scan.path / name, reason) for name, reason in others)


def _changed(database: Database, scan: Scan) -> Iterator[tuple[Listed, tuple[bytes, bytes] | None]]:
  """Yields the files to read, each with the digest and signature that format 1 had there."""
  rows = database.execute(
    "SELECT files.name, size, mtime_ns, ctime_ns, sidecar, reading = ?, "
    "files.digest, signature FROM files LEFT JOIN photographs ON photograph = photographs.number "
    "WHERE root = ?",
    [READING, scan.root],
  )
  known = {name: rest for name, *rest in rows}
  for each in scan.listing.photographs:
    *stamp, is_read, digest, signature = known.get(scan.stored(each.name), (None,) * 3)
    if not is_read or tuple(stamp) != each[1:]:
      yield each, signature and (digest, signature)


def _is_one_shot(time: int | None, other: int | None, seconds: float | None) -> bool:
  """Compares the times of twins. `seconds` is the length of one that is a clip."""
  gap = 0 if time is None or other is None else abs(time - other)
  if seconds is None:
    return not gap
  # A phone's clip may have UTC, where its still has the local time.
  is_zone = gap <= _LAST_ZONE and (gap + _LIVE_SECONDS) % _ZONE_STEP <= 2 * _LIVE_SECONDS
  return is_zone and seconds <= _LIVE_SECONDS


def _rows(database: Database, root: int, name: bytes) -> list[tuple[int, int, int]]:
  return database.execute(
    "SELECT number, photograph, since FROM files WHERE root = ? AND name = ?", [root, name]
  ).fetchall()


def _remove_all(database: Database, files: Mapping[int, int | None]) -> int:
  """`files` has each row's photograph. Returns how many files the rows were of."""
  names: set[tuple[int, bytes]] = set()
  for number in files:
    names.update(database.execute("SELECT root, name FROM files WHERE number = ?", [number]))
    _remove(database, number, is_remembered=True)
  identities.settle(database, set(filter(None, files.values())))
  return len(names)


def _remove(database: Database, number: int, is_remembered: bool) -> None:
  if is_remembered:
    database.execute(
      "INSERT INTO former_files (root, name, photograph, since) "
      "SELECT root, name, photograph, since FROM files WHERE number = ? AND photograph",
      [number],
    )
  database.execute("DELETE FROM files WHERE number = ?", [number])
