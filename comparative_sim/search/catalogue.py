"""An index's folder: a SQLite catalogue, and one growing file of rows that readers map.

A photograph is known by the SHA-256 of its file. Its rows are appended and flushed before the
catalogue names them, so a reader never sees half of one, and a killed writer loses nothing else.
"""

import contextlib
import io
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from comparative_sim.data.files import Listed
from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError

FORMAT_VERSION = 1
DATABASE, ROWS = "catalogue.sqlite", "rows.bin"

_LOCK = ".indexing.lock"
_APPLICATION = 0x4353494D  # "CSIM", in SQLite's header.
_SCHEMA = """
CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);
CREATE TABLE files (name BLOB PRIMARY KEY, size INT, mtime_ns INT, ctime_ns INT, digest TEXT);
CREATE INDEX files_by_digest ON files (digest);
CREATE TABLE photographs (
  number INTEGER PRIMARY KEY, digest TEXT UNIQUE, width INT, height INT,
  start INT, stop INT, signature BLOB, fault TEXT
);
CREATE TABLE queries (key TEXT PRIMARY KEY, query TEXT);
CREATE TABLE marks (
  id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT REFERENCES queries ON DELETE CASCADE,
  digest TEXT, box TEXT, size TEXT, verdict TEXT, row BLOB, thumbnail BLOB,
  UNIQUE (key, digest, box)
);
"""
_ENTRIES = """
SELECT number, digest, width, height, start, stop, signature, name, size
FROM photographs JOIN files USING (digest) WHERE fault IS NULL AND
"""


class Described(NamedTuple):
  """One photograph, ready to be stored. With a `fault`, it could not be decoded."""

  digest: str
  size: tuple[int, int]  # Upright width and height.
  rows: np.ndarray
  signature: bytes
  fault: str | None = None


class Entry(NamedTuple):
  """One photograph of the index, under one of its names."""

  number: int
  digest: str
  photo: Photo
  rows: slice
  signature: bytes
  file_size: int


class Catalogue:
  """Each call opens its own connection, so threads and processes can share one index."""

  def __init__(self, folder: Path):
    self.folder = Path(folder).absolute()
    if not exists(folder):
      raise InputError(
        f"There is no index at {folder}. Check the path, or make one with `index --data=PHOTOS`."
      )
    with self.connected() as database:
      (application,) = database.execute("PRAGMA application_id").fetchone()
      (version,) = database.execute("PRAGMA user_version").fetchone()
    if application != _APPLICATION:
      raise InputError(f"{self.folder / DATABASE} is another program's. Choose another --index.")
    if version != FORMAT_VERSION:
      raise InputError(
        f"The index {folder} has format version {version}, and this release reads "
        f"{FORMAT_VERSION}. Upgrade comparative-sim."
      )

  @classmethod
  def create(cls, folder: Path, settings: Mapping[str, Any]) -> "Catalogue":
    """Writes an empty index, whole or not at all. The caller holds `writing`."""
    draft = folder / f".{DATABASE}.draft"
    draft.unlink(missing_ok=True)
    with _connected(draft) as database:
      database.executescript(
        f"PRAGMA journal_mode = OFF; PRAGMA application_id = {_APPLICATION};"
        f"PRAGMA user_version = {FORMAT_VERSION}; {_SCHEMA}"
      )
      _store(database, settings)
    draft.replace(folder / DATABASE)
    return cls(folder)

  def connected(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
    """A transaction, which is on the disk when the block ends."""
    return _connected(self.folder / DATABASE)

  def setting(self, key: str) -> Any:
    """Returns a JSON value or a dictionary of arrays; None if it was never set."""
    with self.connected() as database:
      found = database.execute("SELECT value FROM settings WHERE key = ?", [key]).fetchone()
    if found and isinstance(found[0], bytes):
      return dict(np.load(io.BytesIO(found[0])))
    return found and json.loads(found[0])

  def set(self, **settings: Any) -> None:
    with self.connected() as database:
      _store(database, settings)

  @property
  def root(self) -> Path:
    """The indexed folder: where it was, or else where it is if it moved along with the index."""
    absolute, relative = self.setting("root")
    beside = Path(os.path.normpath(self.folder / relative))
    return beside if not Path(absolute).exists() and beside.exists() else Path(absolute)

  def rows(self, dtype: np.dtype) -> np.ndarray:
    """Maps the rows of every photograph that was ever stored, deleted ones included."""
    with self.connected() as database:
      count = _row_count(database)
    try:
      return np.asarray(np.memmap(self.folder / ROWS, dtype, "r", shape=count))
    except (OSError, ValueError) as error:
      if not count:
        return np.empty(0, dtype)
      raise _damaged(self.folder / ROWS, error) from error

  def scattered_rows(self, dtype: np.dtype, numbers: np.ndarray) -> np.ndarray:
    """Reads some of `rows`. Through a map, each would pull in a large stretch of the disk."""
    found = np.empty(len(numbers), dtype)
    with (self.folder / ROWS).open("rb", buffering=0) as file:
      for number, row in zip(numbers.tolist(), found[:, None].view(np.uint8), strict=True):
        file.seek(number * dtype.itemsize)
        file.readinto(row)
    return found

  def append(self, photographs: Iterable[Described]) -> None:
    """Stores photographs. The caller holds `writing`."""
    (self.folder / ROWS).touch()
    with self.connected() as database, (self.folder / ROWS).open("r+b") as file:
      start = _row_count(database)
      (last,) = database.execute("SELECT coalesce(max(number), 0) FROM photographs").fetchone()
      records = []
      for number, (digest, size, rows, signature, fault) in enumerate(photographs, last + 1):
        if start * rows.itemsize > file.seek(0, os.SEEK_END):
          raise _damaged(self.folder / ROWS, "it is too short")
        rows = rows.copy()
        rows["photograph"] = number
        file.seek(start * rows.itemsize)  # Over whatever a killed writer left.
        file.write(rows.tobytes())
        records.append((number, digest, *size, start, start + len(rows), signature, fault))
        start += len(rows)
      file.flush()
      os.fsync(file.fileno())
      database.executemany("INSERT INTO photographs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", records)

  def files(self) -> dict[Listed, str]:
    """Returns each file's digest."""
    with self.connected() as database:
      found = database.execute("SELECT * FROM files")
      return {Listed(os.fsdecode(name), *stamp): digest for name, *stamp, digest in found}

  def record_files(self, digests: Mapping[Listed, str], gone: Iterable[str] = ()) -> None:
    records = ((os.fsencode(each.name), *each[1:4], digest) for each, digest in digests.items())
    with self.connected() as database:
      database.executemany("DELETE FROM files WHERE name = ?", ([os.fsencode(n)] for n in gone))
      database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", records)

  def faults(self) -> dict[str, str | None]:
    """Returns every stored digest, with the reason if its file could not be decoded."""
    with self.connected() as database:
      return dict(database.execute("SELECT digest, fault FROM photographs"))

  def spans(self) -> np.ndarray:
    """Returns [P, (number, start, stop)] of the photographs that have a file, by digest."""
    with self.connected() as database:
      found = database.execute(
        "SELECT number, start, stop FROM photographs "
        "WHERE fault IS NULL AND digest IN (SELECT digest FROM files) ORDER BY digest"
      )
      return np.array(found.fetchall(), np.int64).reshape(-1, 3)

  def entries(self, column: str, values: Sequence[Any]) -> dict[Any, list[Entry]]:
    """Looks photographs up by "number" or "digest".

    Each has an entry for each copy. The shortest name comes first, as the likeliest original.
    """
    found: dict[Any, list[Entry]] = {}
    among = f"{column} IN (SELECT value FROM json_each(?)) ORDER BY length(name), name"
    for entry in self._entries(among, [json.dumps(list(values))]):
      found.setdefault(getattr(entry, column), []).append(entry)
    return found

  def page(self, offset: int, limit: int, contains: str) -> list[Entry]:
    """Returns some photographs in order of name, of those whose name `contains` some text."""
    clause = "instr(lower(CAST(name AS TEXT)), lower(CAST(? AS TEXT))) ORDER BY name LIMIT ?, ?"
    return self._entries(clause, [contains.encode(errors="replace"), offset, limit])

  def _entries(self, clause: str, values: Sequence[Any]) -> list[Entry]:
    root = self.root
    with self.connected() as database:
      records = database.execute(f"{_ENTRIES} {clause}", values).fetchall()
    entries = []
    for number, digest, width, height, start, stop, signature, name, size in records:
      photo = Photo(os.fsdecode(name), root / os.fsdecode(name), width, height)
      entries.append(Entry(number, digest, photo, slice(start, stop), signature, size))
    return entries


def exists(folder: Path) -> bool:
  return Path(folder, DATABASE).is_file()


def root_setting(folder: Path, root: Path) -> list[str]:
  """Returns the setting from which `Catalogue.root` finds the photographs."""
  same_drive = folder.absolute().drive == root.drive
  return [str(root), os.path.relpath(root, folder) if same_drive else str(root)]


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
  """Holds the right to add photographs. Searches and marks go on meanwhile."""
  if folder.exists() and not exists(folder):
    is_empty = folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())
    if not is_empty:
      raise InputError(f"{folder} is there already, and is no index. Name a new or empty folder.")
  folder.mkdir(parents=True, exist_ok=True)
  try:
    held = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
  except filelock.Timeout as error:
    raise InputError(
      f"{folder} is being indexed already. Wait for that to end, or search it without --data."
    ) from error
  with held:
    yield


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
  try:
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
      database.execute("PRAGMA foreign_keys = ON")
      yield database
  except sqlite3.OperationalError as error:
    raise InputError(
      f"Cannot use {path}: {error}. Check the disk's free space and your right to write there."
    ) from error
  except sqlite3.DatabaseError as error:
    raise _damaged(path, error) from error


def _store(database: sqlite3.Connection, settings: Mapping[str, Any]) -> None:
  for key, value in settings.items():
    if isinstance(value, dict) and any(isinstance(each, np.ndarray) for each in value.values()):
      np.savez(stream := io.BytesIO(), **value)
      stored: str | bytes = stream.getvalue()
    else:
      stored = json.dumps(value)
    database.execute("REPLACE INTO settings VALUES (?, ?)", [key, stored])


def _row_count(database: sqlite3.Connection) -> int:
  last = database.execute("SELECT stop FROM photographs ORDER BY number DESC LIMIT 1").fetchone()
  return last[0] if last else 0


def _damaged(path: Path, cause: object) -> InputError:
  return InputError(
    f"{path} is damaged ({cause}). Copy the index again, or index into a new folder."
  )
