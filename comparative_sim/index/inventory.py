"""Keeps the catalogue's files in step with a folder, and accounts for those that do not show."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from comparative_sim.index import catalogue, identities, migration, roots
from comparative_sim.index.catalogue import Database
from comparative_sim.index.describing import Result, Task
from comparative_sim.index.frames import Frame
from comparative_sim.index.pictures import Identity, printable
from comparative_sim.index.snapshot import SEARCHABLE
from comparative_sim.photos.files import Listed, Listing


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


def tasks(database: Database, scan: Scan) -> list[Task]:
  """Returns the files that are new or have changed, or that only format 1 has read."""
  rows = database.execute(
    "SELECT files.name, size, mtime_ns, ctime_ns, sidecar, coalesce(files.orientation, fault), "
    "files.digest, signature FROM files LEFT JOIN photographs ON photograph = photographs.number "
    "WHERE root = ?",
    [scan.root],
  )
  known, found = {name: rest for name, *rest in rows}, []
  for each in scan.listing.photographs:
    *stamp, is_read, digest, signature = known.get(scan.stored(each.name), (None,) * 3)
    if not is_read or tuple(stamp) != each[1:]:
      is_twin, former = each.name in scan.listing.twins, signature and (digest, signature)
      found.append(
        Task(each, scan.path / each.name, None, {}, not is_twin, bool(each.sidecar), former)
      )
  return found


def known_identities(database: Database) -> dict[bytes, Identity]:
  """Returns what a file with one of these digests shows, so that a moved one is not decoded."""
  rows = database.execute(
    "SELECT files.digest, pixels, width, height, photographs.orientation, files.orientation, time, "
    "camera FROM files JOIN photographs ON photograph = photographs.number "
    "WHERE files.orientation AND NOT sidecar"
  )
  return {
    digest: Identity(pixels, Frame((width, height), shown).turned(own), time, camera)
    for digest, pixels, width, height, shown, own, time, camera in rows
  }


def format_1_size(database: Database) -> tuple[int, int]:
  return tuple(catalogue.setting(database, migration.DECODED_AT) or ())


def record(database: Database, scan: Scan, result: Result) -> int | None:
  """Enters a file that was read, and returns its photograph. A fault must be a lasting one."""
  listed: Listed = result.key
  name, number = scan.stored(listed.name), None
  values = listed._asdict() | {"root": scan.root, "name": name, "since": catalogue.now()}
  if result.identity:
    pixels, frame, time, camera = result.identity
    old = _file(database, scan.root, name)
    former = (old[1], result.former_orientation) if old and result.former_orientation else None
    number = identities.identify(database, result.digest, pixels, frame, listed.name, former)
    values |= {"digest": result.digest, "photograph": number, "orientation": frame.orientation}
    values |= {"time": time, "camera": camera, "is_twin": listed.name in scan.listing.twins}
  else:
    values["fault"] = printable(result.fault)
  if old := _file(database, scan.root, name):  # `identify` may have changed its photograph.
    values["since"] = old[2] if old[1] == number else values["since"]
    _remove(database, old[0], is_remembered=old[1] != number)
  catalogue.insert(database, "files", **values)
  identities.settle(database, filter(None, {number, old and old[1]}))
  return number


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
  """A RAW file and a picture of the same stem are one shot, unless their times say otherwise."""
  twins = {scan.stored(raw): scan.stored(other) for raw, other in scan.listing.twins.items()}
  rows = database.execute(
    "SELECT name, number, photograph, time, is_twin FROM files WHERE root = ? AND photograph",
    [scan.root],
  )
  files = {name: rest for name, *rest in rows if name.startswith(scan.stored(""))}
  for name, (number, photograph, time, was_twin) in files.items():
    other = files.get(twins.get(name))
    is_twin = bool(other and (time == other[2] or None in (time, other[2])))
    if is_twin != was_twin:
      catalogue.update(database, "files", number, is_twin=is_twin)
      identities.settle(database, [photograph])


def faults(database: Database, scan: Scan) -> dict[str, str]:
  """Returns why files of the folder cannot be decoded, by their names in it."""
  rows = database.execute(
    "SELECT name, fault FROM files WHERE root = ? AND fault NOT NULL", [scan.root]
  )
  start = scan.stored("")
  return {os.fsdecode(name[len(start) :]): fault for name, fault in rows if name.startswith(start)}


def omissions(
  database: Database, index: Path, scan: Scan, passing: Mapping[str, str]
) -> Iterator[Omission]:
  """Yields what does not show, and why. `passing` has the faults that are not stored."""
  folders = roots.load(database, index)
  for root, name, fault, main_root, main in database.execute(
    "SELECT own.root, own.name, own.fault, main.root, main.name FROM files AS own "
    "LEFT JOIN photographs ON own.photograph = photographs.number "
    "LEFT JOIN files AS main ON main.number = file AND main.number != own.number "
    f"WHERE own.number NOT IN (SELECT files.number {SEARCHABLE}) ORDER BY 1, 2"
  ):
    reason = fault or "It is the RAW file of a picture beside it, which is shown in its place."
    if main:
      reason = f"It is a copy of {folders[main_root].path / os.fsdecode(main)}."
    yield Omission(folders[root].path / os.fsdecode(name), reason)
  listing = scan.listing
  others: Iterable[tuple[str, str]] = (
    *passing.items(),
    *((name, f"It is {reason}.") for name, reason in listing.left_out.items()),
    *(
      (f"*{suffix}", f"Files of this kind are not photographs. There are {count:,}.")
      for suffix, count in sorted(listing.passed_over.items())
    ),
  )
  yield from (Omission(scan.path / name, reason) for name, reason in others)


def _file(database: Database, root: int, name: bytes) -> tuple[int, int, int] | None:
  return database.execute(
    "SELECT number, photograph, since FROM files WHERE root = ? AND name = ?", [root, name]
  ).fetchone()


def _remove_all(database: Database, files: Mapping[int, int | None]) -> int:
  """`files` has each one's photograph."""
  for number in files:
    _remove(database, number, is_remembered=True)
  identities.settle(database, set(filter(None, files.values())))
  return len(files)


def _remove(database: Database, number: int, is_remembered: bool) -> None:
  if is_remembered:
    database.execute(
      "INSERT INTO former_files (root, name, photograph, since) "
      "SELECT root, name, photograph, since FROM files WHERE number = ? AND photograph",
      [number],
    )
  database.execute("DELETE FROM files WHERE number = ?", [number])
