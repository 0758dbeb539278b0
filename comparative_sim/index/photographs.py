"""Looks photographs up. Each has a lasting number, to which its files and its marks point."""

import datetime
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.index.catalogue import Database
from comparative_sim.index.frames import Frame
from comparative_sim.index.roots import Root, Roots
from comparative_sim.photos.regions import Photo


class Photograph(NamedTuple):
  """A photograph that can be searched."""

  number: int
  digest: str  # Of its main file, which is the copy with the shortest name.
  photo: Photo
  time: datetime.datetime | None  # By the camera's clock, with its station's shift.
  camera: str
  event: int  # The lowest number among the photographs of its event.
  copies: tuple[str, ...]  # The ids of its other files.
  station: str


class File(NamedTuple):
  """A file of an indexed folder."""

  root: Root
  name: str  # Its path within that folder.
  photographs: tuple[int, ...]  # A still has one, a clip has several, and an undecodable file none.
  size: int
  mtime_ns: int

  @property
  def path(self) -> Path:
    return self.root.path / self.name

  def is_unchanged(self) -> bool:
    """Tells whether it still has the size and date with which it was indexed."""
    try:
      status = self.path.stat()
    except OSError:
      return False
    return (status.st_size, status.st_mtime_ns) == (self.size, self.mtime_ns)


class Record(NamedTuple):
  """A photograph that the catalogue knows of, though perhaps only from a mark."""

  number: int
  pixels: bytes | None
  digest: bytes
  frame: Frame
  file: int | None
  name: str
  was_indexed: bool

  @property
  def label(self) -> str:
    """What stands for its id if it has no file."""
    return self.name and f"({'gone' if self.was_indexed else 'not indexed'}: {self.name})"


def record(database: Database, number: int) -> Record:
  pixels, digest, width, height, orientation, file, name, was_indexed = database.execute(
    "SELECT pixels, digest, width, height, orientation, file, name, was_indexed "
    "FROM photographs WHERE number = ?",
    [number],
  ).fetchone()
  frame = Frame.of(width, height, orientation)
  return Record(number, pixels, digest, frame, file, os.fsdecode(name), bool(was_indexed))


def with_digest(database: Database, digest: bytes) -> list[Record]:
  """Returns what ever had a file with that digest. Only marks that wait can leave several."""
  rows = database.execute("SELECT DISTINCT photograph FROM digests WHERE digest = ?", [digest])
  return [record(database, number) for (number,) in rows.fetchall()]


def find(database: Database, digest: str | None) -> Record | None:
  """As `with_digest`, for a digest that a user gives."""
  try:
    content = bytes.fromhex(digest or "")
  except (TypeError, ValueError):
    return None
  return next(iter(with_digest(database, content)), None)


def with_pixels(database: Database, pixels: bytes | None) -> Record | None:
  row = database.execute("SELECT number FROM photographs WHERE pixels = ?", [pixels]).fetchone()
  return row and record(database, row[0])


def orientation_of(database: Database, photograph: int, digest: bytes, moment: int) -> int | None:
  """Returns how the file with that digest was shown at some moment. A sidecar may change that."""
  rows = database.execute(
    "SELECT orientation, since FROM digests WHERE photograph = ? AND digest = ? ORDER BY number",
    [photograph, digest],
  ).fetchall()
  return next(
    (each for each, since in reversed(rows) if since <= moment), rows[0][0] if rows else None
  )


def photo(database: Database, roots: Roots, found: Record) -> Photo | None:
  """Returns the photograph under its main file's name, or a copy's if only that is still there."""
  if not found.file or not found.frame.size:
    return None
  files = database.execute(
    "SELECT root, name, frame, frame_rate FROM files "
    "WHERE photograph = ? AND coalesce(orientation = ?, 1) "
    "ORDER BY number = ? DESC, length(name), name",
    [found.number, found.frame.orientation, found.file],
  )
  frame = *found.frame.size, found.frame.orientation
  return first_present([located(roots, root, name, *frame, *rest) for root, name, *rest in files])


def located(
  roots: Roots,
  root: int,
  name: bytes,
  width: int,
  height: int,
  orientation: int | None,
  frame: int | None,
  frame_rate: float | None,
) -> Photo:
  """The orientation is unknown for what format 1 read, which did not heed sidecars."""
  (path, prefix), text = roots[root], os.fsdecode(name)
  return Photo(
    prefix + text, path / text, width, height, sidecar=orientation is not None,
    frame=frame, frame_rate=frame_rate,
  )  # fmt: skip


def first_present(copies: list[Photo]) -> Photo:
  if len(copies) == 1:
    return copies[0]
  return next((each for each in copies if os.path.isfile(each.path or "")), copies[0])  # noqa: PTH113


def every_file(database: Database, roots: Roots) -> list[File]:
  rows = database.execute(
    "SELECT root, name, json_group_array(photograph), size, mtime_ns FROM files "
    "GROUP BY root, name ORDER BY root, name"
  )
  return [
    File(roots[root], os.fsdecode(name), tuple(filter(None, json.loads(numbers))), *status)
    for root, name, numbers, *status in rows
  ]


def by_name(
  database: Database, roots: Roots, offset: int, limit: int, contains: str
) -> Iterable[tuple[str, Photo]]:
  """Yields the digest and photograph of some files, of those whose id `contains` some text."""
  wanted = names.fold(contains)
  fold = names.fold.__wrapped__  # So many names would flush its cache.
  database.create_function(
    "is_wanted", 2, lambda root, name: wanted in fold(roots[root].prefix + os.fsdecode(name))
  )
  rows = database.execute(
    "SELECT photographs.digest, root, files.name, width, height, photographs.orientation, "
    "frame, frame_rate FROM files JOIN photographs ON photograph = photographs.number "
    "WHERE coalesce(files.orientation = photographs.orientation, 1) "
    "AND (? OR is_wanted(root, files.name)) "
    "ORDER BY root, files.name, frame LIMIT ?, ?",
    [not wanted, offset, limit],
  )
  return ((digest.hex(), located(roots, *rest)) for digest, *rest in rows)
