"""An index's SQLite catalogue, and the backup from which it is restored if it is damaged.

The backup is a second database with the same rows. Each transaction is repeated on it.
"""

import contextlib
import itertools
import json
import os
import sqlite3
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import filelock

from comparative_sim import databases, progress
from comparative_sim.errors import InputError
from comparative_sim.index import checksums, schema

DATABASE, BACKUP = "catalogue.sqlite", "backup.sqlite"
# These two settings get a new value with every transaction, and with every one that changes what
# can be searched.
REVISION, CONTENTS = "revision", "contents"

Database: TypeAlias = sqlite3.Connection

_PATIENCE = 120  # Seconds to wait for another writer.
_SMALL_BYTES = 2**22  # A catalogue up to this size is checked whole whenever it is opened.
_OF_THE_MACHINE = {
  sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR,
  sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM,
}  # fmt: skip


class Catalogue:
  """Each transaction opens its own connection, so threads and processes can share one index."""

  def __init__(self, folder: Path, stand_in: Path | None = None):
    """A `stand_in` is read in place of the folder's catalogue, and nothing can then be written."""
    self.folder = folder
    self._path, self._backup = stand_in or folder / DATABASE, folder / BACKUP
    is_small = self._path.is_file() and self._path.stat().st_size <= _SMALL_BYTES
    if _damage(self._path, is_small):
      self._restore()

  @contextlib.contextmanager
  def reading(self) -> Iterator[Database]:
    """Yields the catalogue as it is at one moment. Writers wait for the block to end."""
    with self._explained(), connected(self._path) as database:
      database.execute("BEGIN")
      yield database

  @contextlib.contextmanager
  def writing(self) -> Iterator[Database]:
    """A transaction, which is on the disk and in the backup when the block ends."""
    if self._path.parent != self.folder:
      raise InputError(f"Cannot change {self.folder}. Copy it to a folder where you may write.")
    with self._explained(), write_lock(self.folder):
      with _transaction(self._path) as database:
        revision = setting(database, REVISION)
        yield database
        if not (tables := checksums.changed_rows(database)):
          return
        if tables.keys() & schema.OF_CONTENTS:
          renew(database, CONTENTS)
        renew(database, REVISION)
        changes = _changes(database)
      self._back_up(revision, changes)

  def check(self) -> None:
    """Reads all of the catalogue, and restores it if it is damaged."""
    if _damage(self._path):
      self._restore()

  def check_backup(self) -> None:
    """Reads all of the backup, and makes it again if it is damaged or behind."""
    with write_lock(self.folder):
      if _damage(self._backup) or _revision(self._backup) != _revision(self._path):
        with translated(self._backup):
          copy(self._path, self._backup)

  def _back_up(self, revision: str, changes: Mapping[str, Mapping[int, Any]]) -> None:
    try:
      with contextlib.suppress(sqlite3.Error), _transaction(self._backup) as backup:
        if setting(backup, REVISION) == revision:
          for table, rows in changes.items():
            backup.executemany(f"DELETE FROM {table} WHERE number = ?", zip(rows))
            slots = ", ".join("?" for _ in schema.columns(table))
            backup.executemany(f"INSERT INTO {table} VALUES ({slots})", filter(None, rows.values()))
          return
      if cause := _damage(self._path):
        raise InputError(f"{self._path} is damaged: {cause}.")
      copy(self._path, self._backup)
    except (sqlite3.Error, OSError, InputError) as error:  # The change itself has been stored.
      progress.log.warning(f"The backup {self._backup} could not be brought up to date: {error}")

  def _restore(self) -> bool:
    """Replaces the catalogue by its backup, if it is damaged, and returns whether it was."""
    with write_lock(self.folder):
      if not (cause := _damage(self._path)):
        return False
      if _damage(self._backup):
        raise InputError(
          f"{self._path} is damaged ({cause}), and there is no sound {BACKUP} beside it. Copy the "
          "index again, or index into a new folder and give it your exported marks."
        )
      numbered = (self.folder / f"damaged-{number}.sqlite" for number in itertools.count(1))
      with translated(self._path):
        if self._path.exists():
          self._path.rename(next(path for path in numbered if not path.exists()))
        copy(self._backup, self._path)
    progress.log.warning(f"{self._path} was damaged ({cause}), and was restored from its backup.")
    return True

  @contextlib.contextmanager
  def _explained(self) -> Iterator[None]:
    """Any fault but the user's or the machine's may come from damage that has not been seen yet."""
    try:
      with translated(self._path):
        yield
    except InputError:
      raise
    except Exception as error:
      if not self._restore():
        raise
      raise InputError(
        f"{self._path} was damaged, and has been restored from its backup. Try again."
      ) from error


def exists(folder: Path) -> bool:
  return (folder / DATABASE).is_file() or version(folder / BACKUP) is not None


def version(path: Path) -> int | None:
  """Returns the format of a catalogue, or None if the file is not recognisable as one."""
  if not path.is_file():
    return None
  with contextlib.suppress(sqlite3.Error), translated(path), connected(path) as database:
    if database.execute("PRAGMA application_id").fetchone() == (schema.APPLICATION,):
      return int(database.execute("PRAGMA user_version").fetchone()[0])
  return None


@contextlib.contextmanager
def creating(folder: Path) -> Iterator[Database]:
  """Yields an empty catalogue, which takes the place of any other when the block ends."""
  with translated(folder / DATABASE), write_lock(folder):
    with _draft_of(folder / DATABASE) as draft:
      with connected(draft) as database:
        database.executescript(f"BEGIN; {schema.script()}; COMMIT")
      with _transaction(draft) as database:
        yield database
        renew(database, REVISION)
        renew(database, CONTENTS)
    copy(folder / DATABASE, folder / BACKUP)


@contextlib.contextmanager
def indexing(folder: Path, patience: float = 0) -> Iterator[None]:
  """Holds the right to add photographs. Searches and marks go on meanwhile."""
  with translated(folder):
    folder.mkdir(parents=True, exist_ok=True)
    try:
      held = filelock.FileLock(folder / ".indexing.lock").acquire(patience)
    except filelock.Timeout as error:
      raise InputError(
        f"{folder} is being indexed already. Wait for that to end, or search it without --data."
      ) from error
  with held:
    yield


def setting(database: Database, key: str) -> Any:
  found = database.execute("SELECT value FROM settings WHERE key = ?", [key]).fetchone()
  return found and json.loads(found[0])


def store_setting(database: Database, key: str, value: Any) -> None:
  database.execute("REPLACE INTO settings (key, value) VALUES (?, ?)", [key, json.dumps(value)])


def renew(database: Database, key: str) -> None:
  store_setting(database, key, uuid.uuid4().hex)


def insert(database: Database, table: str, **values: Any) -> int:
  """Adds a row, in place of any with the same key, and returns its number."""
  slots = ", ".join("?" for _ in values)
  statement = f"REPLACE INTO {table} ({', '.join(values)}) VALUES ({slots})"
  return database.execute(statement, list(values.values())).lastrowid or 0


def update(database: Database, table: str, number: int, **values: Any) -> None:
  """Changes a row, if it differs."""
  slots = [f"{column} = :{column}" for column in values]
  differs = " OR ".join(f"{column} IS NOT :{column}" for column in values)
  database.execute(
    f"UPDATE {table} SET {', '.join(slots)} WHERE number = :number AND ({differs})",
    {"number": number, **values},
  )


def now() -> int:
  """Returns the milliseconds since 1970."""
  return time.time_ns() // 10**6


@contextlib.contextmanager
def connected(path: Path) -> Iterator[Database]:
  # That mode does not create a file that has gone.
  with contextlib.closing(databases.connect(path, "mode=rw", _PATIENCE)) as database:
    database.isolation_level = None
    yield database


@contextlib.contextmanager
def translated(path: Path) -> Iterator[None]:
  """Turns a fault of the disk, or a want of rights, into a message."""
  try:
    yield
  except (sqlite3.Error, OSError) as error:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if isinstance(error, sqlite3.Error) and code not in _OF_THE_MACHINE:
      raise
    raise InputError(
      f"Cannot use {path}: {error}. Check the disk's free space and your right to write there."
    ) from error


def flush_folder(folder: Path) -> None:
  """Makes a new name survive a power cut. Windows and some shares cannot, and need not."""
  with contextlib.suppress(OSError):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
      os.fsync(descriptor)
    finally:
      os.close(descriptor)


@contextlib.contextmanager
def write_lock(folder: Path) -> Iterator[None]:
  """Keeps the transactions on the backup in the order of those on the catalogue."""
  with translated(folder):
    held = filelock.FileLock(folder / ".writing.lock").acquire(_PATIENCE, 0.002)
  with held:
    yield


@contextlib.contextmanager
def _transaction(path: Path) -> Iterator[Database]:
  with connected(path) as database:
    database.execute("PRAGMA synchronous = EXTRA")  # Else a power cut can undo the last commit.
    checksums.track(database)
    database.execute("BEGIN IMMEDIATE")
    yield database
    checksums.update(database)
    database.execute("COMMIT")


def _changes(database: Database) -> dict[str, dict[int, Any]]:
  """Returns the changed rows by table and number, with None for a deleted one."""
  return {
    table: {
      number: database.execute(f"SELECT * FROM {table} WHERE number = ?", [number]).fetchone()
      for number in numbers
    }
    for table, numbers in checksums.changed_rows(database).items()
  }


def _revision(path: Path) -> str:
  with translated(path), connected(path) as database:
    return str(setting(database, REVISION))


def _damage(path: Path, is_thorough: bool = True) -> str | None:
  """Returns what is wrong with a catalogue, or None."""
  if version(path) != schema.FORMAT_VERSION:
    return "it is missing, or is no catalogue"
  try:
    with translated(path), connected(path) as database:
      database.execute("BEGIN")
      if is_thorough and database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        return "its structure is broken"
      table = checksums.first_wrong(database, schema.TABLES if is_thorough else schema.ESSENTIAL)
      return table and f"its {table} are not as they were written"
  except (sqlite3.Error, UnicodeError, MemoryError) as error:
    return str(error) or "it cannot be read"


def copy(source: Path, target: Path) -> None:
  with _draft_of(target) as draft, connected(source) as original, connected(draft) as other:
    original.backup(other)


@contextlib.contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
  """Yields an empty file, which replaces `path` when the block ends."""
  draft = path.with_name(f".{path.name}.draft")
  draft.write_bytes(b"")
  yield draft
  Path(f"{path}-journal").unlink(missing_ok=True)  # SQLite would apply it to the new file.
  draft.replace(path)
  flush_folder(path.parent)
